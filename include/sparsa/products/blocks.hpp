// Products with a BlockMatrix. They read its values in place, and their results are bitwise reproducible.
// The first product with a structure builds a schedule, which takes as long as a few hundred products.
#pragma once

#include <cstdint>

#include "sparsa/core/scalar.hpp"
#include "sparsa/formats/block_matrix.hpp"

namespace sparsa {

/// Computes y = alpha J x + beta y. If the vectors have a wider type than `j`, each call converts a copy of its values.
/// @param x, y Vectors of one type on the device of `j`, as in the product with a Matrix.
/// @throws InvalidArgument if the sizes, types or devices do not match, or if `y` overlaps the values of `j`.
void multiply(Scalar alpha, const BlockMatrix& j, const Array& x, Scalar beta, const Array& y);
inline void multiply(const BlockMatrix& j, const Array& x, const Array& y) { multiply(1, j, x, 0, y); }

/// Computes y = (J'J + D²) x in one pass over the values, where J' is the conjugate transpose.
/// @param damping The diagonal of D: contiguous, with the type and device of the vectors. `Array()` means D = 0.
/// @throws InvalidArgument if `j` is a transposed or conjugated view, if the sizes, types or devices do not match, or
///   if `y` overlaps `damping` or the values of `j`.
void multiply_normal(const BlockMatrix& j, const Array& damping, const Array& x, const Array& y);

/// Returns the diagonal of J'J, in the type of `j`.
/// @throws InvalidArgument if `j` is a transposed or conjugated view.
Array squared_column_norms(const BlockMatrix& j);

/// Returns the diagonal blocks of J'J + D², one per column block of `j`.
/// @param damping The diagonal of D, with one element per column. `Array()` means D = 0.
/// @throws InvalidArgument if `j` is a transposed or conjugated view, or if `damping` has the wrong size or a type that
///   does not promote to that of `j`.
BlockMatrix normal_block_diagonal(const BlockMatrix& j, const Array& damping = {});

/// Returns the main diagonal of `a`, for any block sizes. Elements outside the cells are zero.
Array diagonal(const BlockMatrix& a);

/// Returns the diagonal blocks of `a`.
/// @throws InvalidArgument if the row blocks and the column blocks have different sizes.
BlockMatrix block_diagonal(const BlockMatrix& a);

/// Returns the diagonal blocks of `a`, in float64 unless its values are floating-point.
/// @param block_size The number of rows of each block. The last block may be smaller.
/// @throws InvalidArgument if `a` is not square or has 2^31 - 1 rows or more, or if `block_size` < 1.
BlockMatrix block_diagonal(const Matrix& a, std::int64_t block_size);

/// The maximum number of rows of a block that `inverse_block_diagonal` accepts.
inline constexpr std::int64_t max_inverted_block_size = 256;

/// Returns the inverse of `block_diagonal(a)`.
/// @throws InvalidArgument as `block_diagonal` does, or if a block is not finite, has a pivot of exactly zero, or has
///   more than `max_inverted_block_size` rows.
BlockMatrix inverse_block_diagonal(const BlockMatrix& a);

}  // namespace sparsa
