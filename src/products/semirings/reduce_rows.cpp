// A row reduction is a pull product whose multiply returns the matrix value and ignores x.
#include "products/masked/entry_values.hpp"
#include "products/semirings/pull.hpp"
#include "sparsa/products/entrywise.hpp"

namespace sparsa {

Vector reduce_rows(const Matrix& a, const Monoid& add) {
  using namespace detail::semiring_products;
  const Type type = detail::TypedMonoid::widened(add, detail::masked_operations::get_entry_type(a)).type();
  const auto select_value = [&](const Expression& value, const Expression& /*operand*/) { return cast(value, type); };
  const TypedSemiring semiring({add, select_value}, a.type(), type);
  const Array y = Array::uninitialized(type, a.shape().rows, a.device());
  // x is never read, so it is one element with stride 0.
  pull_all(semiring, a, Array::zeros(type, 1, a.device()).slice(0, a.shape().columns, 0), y);
  return Vector(y, semiring.monoid().zero());
}

}  // namespace sparsa
