// The public semiring products of a matrix and a vector: argument checks, and the choice of a push or a pull.
#include "formats/derived_cache.hpp"
#include "products/masked/entry_values.hpp"
#include "products/semirings/direction.hpp"
#include "products/semirings/pull.hpp"
#include "sparsa/products/semiring.hpp"

namespace sparsa {
namespace detail::semiring_products {
namespace {

template <class MatrixOrPlan>
void check_spmspv_operands(const MatrixOrPlan& a, const Vector& x, const std::optional<Mask>& mask) {
  const auto [rows, columns] = a.shape();
  if (x.size() != columns)
    fail("multiply: a {} x {} matrix needs x of {} elements, got {}", rows, columns, columns, x.size());
  masked_operations::check_same_device("multiply", a.device(), x.device());
  if (mask) {
    if (mask->vector.size() != rows)
      fail("multiply: mask has {} elements, but the matrix has {} rows", mask->vector.size(), rows);
    masked_operations::check_same_device("multiply", a.device(), mask->vector.device());
  }
}

/// Whether `mask` selects row `item()`.
Expression build_row_selector(const Mask& mask) { return mask.where(load(mask.vector.storage().elements(), item())); }

/// Computes all rows, then overwrites those that `mask` does not select with the zero.
template <class MatrixOrPlan>
Vector pull_then_apply_mask(const TypedSemiring& typed_semiring, const MatrixOrPlan& a, const Vector& x,
                            const std::optional<Mask>& mask) {
  const Array y = Array::uninitialized(typed_semiring.type(), a.shape().rows, x.device());
  pull_all(typed_semiring, a, x.storage().elements(), y);
  if (mask)
    Loop()
        .store(y, item(), typed_semiring.monoid().zero_constant(), !build_row_selector(*mask))
        .run(y.device(), y.size());
  return Vector(y, typed_semiring.monoid().zero());
}

/// A masked pull has no load balancing, so it pays off only if rows exit early, or if few rows are selected and none is
/// very long.
bool prefers_masked_pull(const TypedSemiring& typed_semiring, const direct_products::DirectProduct& rows,
                         const Mask& mask) {
  if (mask.vector.size() == 0 || mask.vector.size() > INT32_MAX) return false;
  return typed_semiring.can_exit_early() ||
         (rows.max_row_length() <= 1 << 15 && count(mask.vector, mask.where) <= mask.vector.size() / 4);
}

template <class MatrixOrPlan>
void multiply_arrays(const MatrixOrPlan& a, const Array& x, const Array& y, const Semiring& semiring) {
  check_operands(a.shape(), a.device(), x, y);
  const TypedSemiring typed_semiring(semiring, a.type(), x.type());
  if (y.type() != typed_semiring.type())
    fail("multiply: the product is {}, but y is {}", name_of(typed_semiring.type()), name_of(y.type()));
  pull_all(typed_semiring, a, x, y);
}

}  // namespace
}  // namespace detail::semiring_products

Vector multiply(const Matrix& a, const Vector& x, const Semiring& semiring, const std::optional<Mask>& mask) {
  using namespace detail::semiring_products;
  check_spmspv_operands(a, x, mask);
  const auto descriptor = SpmspvDescriptor::get_or_create(a, x.type(), semiring, mask);
  const TypedSemiring& typed_semiring = descriptor->typed_semiring;
  if (auto frontier = select_push_frontier(typed_semiring, a, x.storage(), mask.has_value())) {
    return Vector(push(*descriptor, a, std::move(*frontier)));
  }
  const auto& rows = a.derived().get<detail::direct_products::DirectProduct>(a, x.device());
  if (!mask || !prefers_masked_pull(typed_semiring, rows, *mask))
    return pull_then_apply_mask(typed_semiring, a, x, mask);

  const detail::RowMajor& structure = rows.structure();
  const Expression entry = detail::parameter(0, Type::int64);
  const Expression operand = detail::load(x.storage().elements(), detail::load(structure.columns, entry));
  detail::VectorStorage y{a.shape().rows, typed_semiring.monoid().zero(),
                          Array::uninitialized(typed_semiring.type(), a.shape().rows, x.device())};
  y.count = pull_masked({typed_semiring, structure.offsets, build_row_selector(*mask),
                         typed_semiring.build_term(typed_semiring.load_value(structure, a.values(), entry), operand),
                         y.values});
  y.is_count_exact = true;
  return Vector(std::move(y));
}

Vector multiply(const Plan& a, const Vector& x, const Semiring& semiring, const std::optional<Mask>& mask) {
  using namespace detail::semiring_products;
  check_spmspv_operands(a, x, mask);
  return pull_then_apply_mask({semiring, a.type(), x.type()}, a, x, mask);
}

void multiply(const Matrix& a, const Array& x, const Array& y, const Semiring& semiring) {
  detail::check_no_overlap(y, a);
  detail::semiring_products::multiply_arrays(a, x, y, semiring);
}

void multiply(const Plan& a, const Array& x, const Array& y, const Semiring& semiring) {
  detail::semiring_products::multiply_arrays(a, x, y, semiring);
}

Type product_type(const Semiring& semiring, Type values, Type x) {
  return detail::semiring_products::TypedSemiring(semiring, values, x).type();
}

}  // namespace sparsa
