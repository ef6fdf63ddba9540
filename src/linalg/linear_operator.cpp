#include "sparsa/linalg/linear_operator.hpp"

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "linalg/normal_operator.hpp"
#include "linalg/operator_checks.hpp"
#include "products/product.hpp"
#include "sparsa/formats/convert.hpp"
#include "sparsa/products/blocks.hpp"

namespace sparsa {

void detail::linalg::check_vector_compatibility(std::string_view operation, std::string_view role,
                                                const LinearOperator& a, Type type, const Device& device) {
  if (const auto& location = a.properties().device; location && !location->shares_memory_with(device)) {
    fail("{}: the {} is on {}, but the vectors are on {}", operation, role, location->name(), device.name());
  }
  if (const Type required = promote(a.type(), type); required != type) {
    fail("{}: the {}'s {} values need vectors of {}, not {}", operation, role, name_of(a.type()), name_of(required),
         name_of(type));
  }
}

void LinearOperator::apply(Scalar alpha, const Array& x, Scalar beta, const Array& y) const {
  communicator().together([&] {
    detail::check_operands(shape(), y.device(), x, y);
    detail::check_vector_types(x, y);
    detail::linalg::check_vector_compatibility("apply", "operator", *this, y.type(), y.device());
    if (alpha == 1 && beta == 0 && x.stride() == 1 && y.stride() == 1) return implementation_->multiply(x, y);
    implementation_->multiply_add(alpha, x, beta, y);
  });
}

void LinearOperator::Implementation::multiply_add(Scalar alpha, const Array& x, Scalar beta, const Array& y) const {
  detail::check_scalars(alpha, beta, y.type());
  const Array product = Array::uninitialized(y.type(), y.size(), y.device());
  multiply(x.stride() == 1 ? x : detail::converted(x.to(y.device()), x.type()), product);
  detail::Program(y.device(), detail::kernels::vector_kernels, {{{"Scalar", y.type()}}})
      .for_each("scale_and_add", y.size(), detail::Argument(alpha, y.type()), product, detail::Argument(beta, y.type()),
                y, y.stride());
}

void LinearOperator::Implementation::multiply_dense(const DenseMatrix& /*x*/, const DenseMatrix& /*y*/) const {
  detail::fail("multiply_dense: the operator has no product with a dense matrix");
}

LinearOperator LinearOperator::Implementation::make_adjoint() const {
  detail::fail("adjoint: the operator has no function for its adjoint");
}

LinearOperator LinearOperator::Implementation::make_normal_operator(const Array& damping) const {
  return LinearOperator(std::make_shared<detail::linalg::NormalOperator>(LinearOperator(shared_from_this()), damping));
}

LinearOperator LinearOperator::Implementation::prepare(Type /*type*/, const Device& /*device*/) const {
  return LinearOperator(shared_from_this());
}

std::optional<Array> LinearOperator::Implementation::extract_diagonal() const {
  return assemble_csr().transform([](const Matrix& entries) { return diagonal(entries); });
}

std::optional<BlockMatrix> LinearOperator::Implementation::extract_block_diagonal(std::int64_t block_size) const {
  if (block_size < 1) return {};
  return assemble_csr().transform([&](const Matrix& entries) { return block_diagonal(entries, block_size); });
}

LinearOperator LinearOperator::Implementation::replace_values(const Array& /*values*/) const {
  detail::fail("update_values: the operator is not a matrix, so it has no values to replace");
}

}  // namespace sparsa
