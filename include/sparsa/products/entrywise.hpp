// Operations on the stored entries of matrices, with user-defined operators. A pattern's entries are the integer 1.
//
// A matrix stores a bool result as int32 and a uint32 result as int64; a uint64 result throws InvalidArgument. If all
// operands are patterns and the operator returns 1, the result is a pattern.
#pragma once

#include "sparsa/formats/convert.hpp"
#include "sparsa/formats/vector.hpp"
#include "sparsa/operators/function.hpp"

namespace sparsa {

/// Returns a matrix with the structure of `a` and the values f(value) or f(value, row, column).
/// @throws InvalidArgument if `f` does not take 1 or 3 arguments.
Matrix map(const Function& f, const Matrix& a);

/// Returns the entries for which where(value) or where(value, row, column) holds.
/// @throws InvalidArgument if `where` does not take 1 or 3 arguments.
Matrix filter(const Matrix& a, const Function& where, Ids = Ids::keep);

/// Returns op(a_ij, b_ij) where both matrices have an entry, and otherwise the entry that exists, as sorted CSR.
/// Duplicates are summed first, as by `merged`; those of a pattern count once.
/// @throws InvalidArgument if the shapes or devices differ.
Matrix union_of(const Matrix& a, const Matrix& b, const Function& op);

/// Returns op(a_ij, b_ij) where both matrices have an entry, as sorted CSR. Duplicates are summed as in `union_of`.
/// @throws InvalidArgument if the shapes or devices differ.
Matrix intersection_of(const Matrix& a, const Matrix& b, const Function& op);

/// Reduces all entries, or those of each row or column, with `add`. An empty reduction gives the monoid's zero.
/// Integers are added and multiplied in 64 bits.
Scalar reduce(const Matrix& a, const Monoid& add);
Vector reduce_rows(const Matrix& a, const Monoid& add);
inline Vector reduce_columns(const Matrix& a, const Monoid& add) { return reduce_rows(transposed(a), add); }

/// Returns a row or a column as a sparse vector with the fill value `fill`. Duplicates are summed. For a pattern the
/// vector is bool.
/// @throws InvalidArgument if the index is out of range.
Vector row_of(const Matrix& a, std::int64_t row, Scalar fill = 0);
Vector column_of(const Matrix& a, std::int64_t column, Scalar fill = 0);

/// Returns the Kronecker product as CSR, with `op` applied to each pair of an entry of `a` and an entry of `b`.
/// @throws InvalidArgument if the devices differ, or the result's shape or entry count overflows int64.
Matrix kronecker(const Matrix& a, const Matrix& b, const Function& op = ops::times);

}  // namespace sparsa
