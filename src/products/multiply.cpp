#include "sparsa/products/multiply.hpp"

#include <optional>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/derived_cache.hpp"
#include "products/blocks/block_product.hpp"
#include "products/direct/direct_product.hpp"
#include "products/direct/scatter_product.hpp"
#include "products/operator_blocks/operator_product.hpp"
#include "products/plan/plan_state.hpp"
#include "sparsa/products/blocks.hpp"
#include "sparsa/products/dense.hpp"
#include "sparsa/products/operator_blocks.hpp"

namespace sparsa {

void detail::check_operands(Shape shape, const Device& device, const Array& x, const Array& y) {
  const auto [rows, columns] = shape;
  if (x.size() != columns || y.size() != rows) {
    fail("multiply: a {} x {} matrix needs x of {} and y of {} elements, not {} and {}", rows, columns, columns, rows,
         x.size(), y.size());
  }
  if (!x.device().shares_memory_with(device) || !y.device().shares_memory_with(device)) {
    fail("multiply: the matrix is on {}, x on {} and y on {}; they must share one device and context", device.name(),
         x.device().name(), y.device().name());
  }
  if (y.read_only() || y.stride() == 0)
    fail("multiply: y is read-only{}", y.read_only() ? "" : ", because its stride is 0");
  if (y.overlaps(x)) fail("multiply: y overlaps x");
}

void detail::check_vector_types(const Array& x, const Array& y) {
  if (x.type() != y.type() || !is_value(y.type())) {
    fail("multiply: x and y must have the same signed type of 32 bits or more, not {} and {}", name_of(x.type()),
         name_of(y.type()));
  }
}

void detail::check_scalars(Scalar alpha, Scalar beta, Type type) {
  if (!alpha.fits(type) || !beta.fits(type)) {
    const auto value = (alpha.fits(type) ? beta : alpha).as<std::complex<double>>();
    fail("multiply: {} is not a value of the vectors' type {}, got {}", alpha.fits(type) ? "beta" : "alpha",
         name_of(type),
         value.imag() == 0 ? fmt::format("{}", value.real()) : fmt::format("{}{:+}i", value.real(), value.imag()));
  }
}

void detail::check_no_overlap(const Array& y, const Matrix& a) {
  if (a.overlaps(y)) fail("multiply: y overlaps the matrix's arrays");
}

namespace detail::products {
namespace {

/// Validates the vectors and scalars of `product` against `a`. `shape` overrides the shape of `a`, as J'J needs.
template <class AnyMatrix>
void check_product(const AnyMatrix& a, const Product& product, std::optional<Shape> shape = {}) {
  const auto& [alpha, x, beta, y, conjugates, semiring] = product;
  check_operands(shape.value_or(a.shape()), a.device(), x, y);
  check_vector_types(x, y);
  if (const Type result_type = promote(a.type(), y.type()); result_type != y.type()) {
    fail("multiply: {} values times {} vectors give {}: convert x and y to that type", name_of(a.type()),
         name_of(y.type()), name_of(result_type));
  }
  check_scalars(alpha, beta, y.type());
}

/// Multiplies 16-bit vectors through float32 copies. The conversions cost far less than the plan saves.
void multiply_widened(Scalar alpha, const Plan& a, const Array& x, Scalar beta, const Array& y) {
  check_operands(a.shape(), a.device(), x, y);
  if (y.size() == 0) return;
  const Workspace::Lease lease = a.state().widened_vectors().lease(y.device(), Type::float32, x.size() + y.size());
  const Array wide_x = lease.memory.to(y.device()).slice(0, x.size());
  const Array wide_y = lease.memory.to(y.device()).slice(x.size(), y.size());
  convert(x.to(y.device()), wide_x);
  if (beta != 0) convert(y, wide_y);
  multiply(alpha, a, wide_x, beta, wide_y);
  convert(wide_y, y);
}

void multiply_blocks(const BlockMatrix& j, const Product& product, block_products::BlockProductMode direction,
                     const Array& damping) {
  const Array& y = product.y;
  if (y.overlaps(j.values()) || y.overlaps(damping)) fail("multiply: y overlaps the matrix's values or the damping");
  if (y.size() == 0) return;
  const Array values = j.type() == y.type() ? j.values() : j.values().to(y.device()).converted(y.type());
  const auto multiply =
      product.on_cpu() ? block_products::multiply_blocks_on_cpu : block_products::multiply_blocks_on_gpu;
  multiply(j.structure(), {product, direction, values, damping});
}

}  // namespace
}  // namespace detail::products

void multiply(Scalar alpha, const Matrix& a, const Array& x, Scalar beta, const Array& y, Method method) {
  using namespace detail::direct_products;
  if (is_half(a.type()) || is_half(y.type())) {
    detail::check_operands(a.shape(), a.device(), x, y);
    return multiply(alpha, a, DenseMatrix::column(x), beta, DenseMatrix::column(y));
  }
  const detail::Product product{alpha, x, beta, y, a.is_conjugated()};
  detail::products::check_product(a, product);
  detail::check_no_overlap(y, a);
  if (y.size() == 0) return;
  if (product.on_cpu() && a.format() == Format::csc) return a.derived().get<ScatterProduct>(a).multiply(a, product);
  a.derived().get<DirectProduct>(a, y.device()).multiply(a.values(), product, method);
}

void multiply(Scalar alpha, const Plan& a, const Array& x, Scalar beta, const Array& y) {
  if (is_half(y.type()) && x.type() == y.type()) return detail::products::multiply_widened(alpha, a, x, beta, y);
  const detail::Product product{alpha, x, beta, y, a.is_conjugated()};
  detail::products::check_product(a, product);
  a.state().get_packed(a, y.device()).multiply(product);
}

void multiply(Scalar alpha, const BlockMatrix& j, const Array& x, Scalar beta, const Array& y) {
  using namespace detail::block_products;
  const detail::Product product{alpha, x, beta, y, j.is_conjugated()};
  detail::products::check_product(j, product);
  detail::products::multiply_blocks(j, product,
                                    j.is_transposed() ? BlockProductMode::transpose : BlockProductMode::forward, {});
}

void multiply(Scalar alpha, const OperatorMatrix& a, const Array& x, Scalar beta, const Array& y) {
  const detail::Product product{alpha, x, beta, y};
  detail::products::check_product(a, product);
  if (is_complex(y.type())) detail::fail("multiply: an OperatorMatrix takes real vectors, not {}", name_of(y.type()));
  detail::check_no_overlap(y, a.graph());
  if (y.overlaps(a.values())) detail::fail("multiply: y overlaps the matrix's values");
  if (y.size() > 0)
    detail::operator_products::multiply_operator_blocks(a, product,
                                                        y.device().context().limits().has_double_tensor_cores);
}

void multiply_normal(const BlockMatrix& j, const Array& damping, const Array& x, const Array& y) {
  detail::require_untransposed(j, "multiply_normal");
  const detail::Product product{1, x, 0, y, true};
  const std::int64_t size = j.shape().columns;
  detail::products::check_product(j, product, Shape{size, size});
  if (damping.type() != Type::none && (damping.size() != size || damping.type() != y.type() || damping.stride() != 1 ||
                                       !damping.device().shares_memory_with(j.device()))) {
    detail::fail(
        "multiply_normal: damping must be {} contiguous elements of {} on {}, got {} of {} with stride {} on {}", size,
        name_of(y.type()), j.device().name(), damping.size(), name_of(damping.type()), damping.stride(),
        damping.device().name());
  }
  detail::products::multiply_blocks(j, product, detail::block_products::BlockProductMode::normal, damping);
}

}  // namespace sparsa
