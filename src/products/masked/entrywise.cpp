// Operations on the entries of one matrix. reduce_rows is a semiring product, so it is in products/semirings.
#include "sparsa/products/entrywise.hpp"

#include "device/primitives/primitives.hpp"
#include "expressions/typed_monoid.hpp"
#include "formats/entries.hpp"
#include "formats/vector_storage.hpp"
#include "products/masked/entry_values.hpp"

namespace sparsa {
namespace detail::masked_operations {
namespace {

/// Returns `f` applied to entry `item()` of `a`, in storage order.
Expression apply_to_entry(const Function& f, const Matrix& a, std::string_view operation) {
  if (f.arity() != 1 && f.arity() != 3) {
    fail("{}: the operator must take (value) or (value, row, column), but takes {} arguments", operation, f.arity());
  }
  const Expression value = f.uses(0) ? load_entry_value(a.values(), item()) : 1;
  if (f.arity() == 1) return resolve_literal(f(value));
  const Matrix coo = to_coo(a, EntryOrder::stored);
  return resolve_literal(f(value, cast<int64_t>(load(coo.rows(), item())), cast<int64_t>(load(coo.columns(), item()))));
}

/// Returns `row` of `a` as a sparse vector. `axis_name` is "row", or "column" if `a` is the caller's transpose.
Vector extract_matrix_row(const Matrix& a, int64_t row, Scalar fill, std::string_view axis_name) {
  if (row < 0 || row >= a.shape().rows) {
    fail("{} index must be in [0, {}), got {}", axis_name, a.shape().rows, row);
  }
  const auto is_in_row = [&](const Expression& /*value*/, const Expression& i, const Expression& /*j*/) {
    return i == row;
  };
  const Matrix row_entries =
      a.format() == Format::csr ? take_rows(a, Array::copy_of({row}), Ids::drop) : filter(a, is_in_row, Ids::drop);
  const Matrix merged_row = merged(to_coo(row_entries, EntryOrder::stored, Ids::drop), Ids::drop);
  const Array values = a.type() == Type::none ? tabulate(true, merged_row.nnz(), a.device()) : merged_row.values();
  return Vector::sparse(a.shape().columns, merged_row.columns(), values, fill);
}

}  // namespace
}  // namespace detail::masked_operations

Matrix map(const Function& f, const Matrix& a) {
  using namespace detail::masked_operations;
  const Expression value = apply_to_entry(f, a, "map");
  if (f.arity() == 1 && is_pattern_result(value, a)) return a;
  detail::MatrixParts parts = a.parts();
  parts.values = detail::tabulate(cast(value, get_matrix_value_type(value.type(), "map")), a.nnz(), a.device());
  parts.is_conjugated = false;
  return Matrix(std::move(parts));
}

Matrix filter(const Matrix& a, const Function& where, Ids policy) {
  const Expression flag = cast<std::int32_t>(cast<bool>(detail::masked_operations::apply_to_entry(where, a, "filter")));
  return detail::select_flagged_entries(a, detail::tabulate(flag, a.nnz(), a.device()), policy);
}

Scalar reduce(const Matrix& a, const Monoid& add) {
  using namespace detail::masked_operations;
  const detail::TypedMonoid monoid = detail::TypedMonoid::widened(add, get_entry_type(a));
  return fold(monoid, load_entry_value(a.values(), detail::item()), a.nnz(), a.device());
}

Vector row_of(const Matrix& a, std::int64_t row, Scalar fill) {
  return detail::masked_operations::extract_matrix_row(a, row, fill, "row");
}

Vector column_of(const Matrix& a, std::int64_t column, Scalar fill) {
  return detail::masked_operations::extract_matrix_row(transposed(a), column, fill, "column");
}

}  // namespace sparsa
