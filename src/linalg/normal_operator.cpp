#include "linalg/normal_operator.hpp"

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "products/blocks/block_product.hpp"
#include "sparsa/formats/convert.hpp"
#include "sparsa/products/multiply.hpp"

namespace sparsa::detail::linalg {
namespace {

void add_squared_moduli(const Array& values, const Array& sums) {
  Program(sums.device(), kernels::vector_kernels, {{{"Scalar", sums.type()}}})
      .for_each("add_squared_moduli", values.size(), values, sums);
}

}  // namespace

NormalOperator::NormalOperator(LinearOperator a, Array damping, bool has_definite_blocks)
    : Implementation({.shape = {a.shape().columns, a.shape().columns},
                      .type = a.type(),
                      .device = a.properties().device,
                      .communicator = a.communicator(),
                      .has_adjoint = true,
                      .has_diagonal = a->get_local_block().properties().has_entries,
                      .has_definite_blocks = has_definite_blocks}),
      a_(std::move(a)),
      damping_(std::move(damping)) {}

void NormalOperator::multiply(const Array& x, const Array& y) const {
  if (product_.type() != y.type()) product_ = Array::uninitialized(y.type(), a_.shape().rows, y.device());
  a_->multiply(x, product_);
  adjoint_->multiply(product_, y);
  block_products::add_damping(damping_, x, y);
}

std::optional<Array> NormalOperator::extract_diagonal() const {
  std::optional<Array> diagonal = compute_squared_column_norms();
  if (diagonal) add_squared_moduli(damping_, *diagonal);
  return diagonal;
}

std::optional<Array> NormalOperator::compute_squared_column_norms() const {
  return a_->assemble_csr().transform([](const Matrix& entries) {
    const Matrix distinct = merged(entries, Ids::drop);
    const Array squares = Array::zeros(entries.type(), distinct.nnz(), entries.device());
    add_squared_moduli(distinct.values(), squares);
    const Array ones =
        converted(make_filled_array(Type::int8, entries.shape().rows, 1, entries.device()), entries.type());
    Array norms = Array::uninitialized(entries.type(), entries.shape().columns, entries.device());
    sparsa::multiply(transposed(distinct.with_values(squares)), ones, norms);
    return norms;
  });
}

}  // namespace sparsa::detail::linalg
