#pragma once

#include "sparsa/core/scalar.hpp"
#include "sparsa/formats/operator_matrix.hpp"

namespace sparsa {

/// Computes y = alpha A x + beta y. If the vectors have a wider type than `a`, each call converts a copy of its values.
/// @param x, y Vectors of float or double on the device of `a`, as in the product with a Matrix.
/// @throws InvalidArgument if the sizes, types or devices do not match, or if `y` overlaps the values of `a`.
void multiply(Scalar alpha, const OperatorMatrix& a, const Array& x, Scalar beta, const Array& y);
inline void multiply(const OperatorMatrix& a, const Array& x, const Array& y) { multiply(1, a, x, 0, y); }

}  // namespace sparsa
