// Matrix conversions. Each runs on the matrix's device and stream, does not modify its input, and shares the unchanged
// arrays with it. Unless stated otherwise, it preserves the format, the entry order, duplicates and explicit zeros.
#pragma once

#include <cstdint>

#include "sparsa/formats/matrix.hpp"

namespace sparsa {

/// The id policy of a conversion. With `keep`, each entry keeps its id, so a matrix without explicit ids gains them if
/// entries are moved or removed. With `drop` the result has none, which saves the time and memory of one index array.
enum class Ids : std::uint8_t { keep, drop };

/// An order of entries. `row` and `column` are stable sorts. In `id` order the entry with the k-th smallest id comes
/// k-th, and the result stores no ids. `stored` is the current order.
enum class EntryOrder : std::uint8_t { row, column, id, stored };

/// Converts `a` to CSR, CSC or COO. `to_csr(transposed(a))` computes an explicit transpose.
Matrix to_csr(const Matrix& a, Ids = Ids::keep);
Matrix to_csc(const Matrix& a, Ids = Ids::keep);
Matrix to_coo(const Matrix& a, EntryOrder = EntryOrder::row, Ids = Ids::keep);

/// Sorts stably by (row, column), or in CSC by (column, row).
Matrix sorted(const Matrix& a, Ids = Ids::keep);

/// Sorts, and merges duplicates into one entry with the sum of their values and the first id. A pattern stays a
/// pattern.
Matrix merged(const Matrix& a, Ids = Ids::keep);

/// Removes explicit zeros.
Matrix without_zeros(const Matrix& a, Ids = Ids::keep);

/// Returns the entries with column - row <= k (lower) or column - row >= k (upper).
Matrix lower_triangle(const Matrix& a, std::int64_t k = 0, Ids = Ids::keep);
Matrix upper_triangle(const Matrix& a, std::int64_t k = 0, Ids = Ids::keep);

/// Gathers rows into a CSR matrix.
/// @param rows Row indices, in any order and possibly repeated.
/// @throws InvalidArgument If an index is out of range.
Matrix take_rows(const Matrix& a, const Array& rows, Ids = Ids::keep);

/// Returns the matrix whose element (i, j) is a(row_order[i], column_order[j]).
/// @param row_order, column_order Permutations. An array without a type is the identity.
/// @throws InvalidArgument If either is not a permutation of its dimension.
Matrix permuted(const Matrix& a, const Array& row_order, const Array& column_order, Ids = Ids::keep);

/// Converts the values to `type`, rounding floating-point ones. `Type::none` gives the pattern, and a pattern converts
/// to ones.
/// @throws InvalidArgument If `type` cannot represent a value: one that is out of range, a fraction for an integer
///     type, or one with an imaginary part for a real type.
Matrix with_value_type(const Matrix& a, Type type);

/// Converts a dense vector to `type`, with the rounding and the exceptions of the Matrix overload.
Array with_value_type(const Array& vector, Type type);

/// Converts new values for `a` to the representation of `a.values()`: its order and type, and conjugated if `a` is.
/// They stay on their device unless they must be reordered or conjugated.
/// @param order The order of `values`: `stored` or `id`.
/// @throws InvalidArgument If `values` has the wrong size, or `order` is another one.
Array arrange_values(const Matrix& a, const Array& values, EntryOrder order = EntryOrder::stored);

/// Applies a pending conjugation to the values, so that the result's `is_conjugated()` is false.
Matrix resolved(const Matrix& a);

/// Converts the index arrays to int32 or int64.
/// @param offset_type The type of the offsets and the ids. `Type::none` means `index_type`.
/// @throws InvalidArgument If an index, offset or id does not fit in its new type.
Matrix with_index_type(const Matrix& a, Type index_type, Type offset_type = Type::none);

/// Returns `a` as a row-major dense array. Duplicates are summed, and a pattern gives float64.
/// @throws OutOfMemory If the array cannot be allocated.
Array to_dense(const Matrix& a);

/// Returns the diagonal with column - row = k as a dense vector. Duplicates are summed, and a pattern gives float64.
Array diagonal(const Matrix& a, std::int64_t k = 0);

/// Returns the nonzeros of the row-major array `elements` as CSR.
/// @throws InvalidArgument If the size of `elements` does not match `shape`, or its type is not a matrix value type.
Matrix from_dense(Shape shape, const Array& elements);

}  // namespace sparsa
