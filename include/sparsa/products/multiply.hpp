#pragma once

#include <cstdint>

#include "sparsa/core/scalar.hpp"
#include "sparsa/device/array.hpp"
#include "sparsa/formats/matrix.hpp"
#include "sparsa/products/plan.hpp"

namespace sparsa {

/// How a product without a plan distributes its work over threads.
enum class Method : std::uint8_t {
  balanced,      ///< Each thread gets the same number of nonzeros, regardless of the row lengths.
  warp_per_row,  ///< Bell and Garland's vector kernel, as a baseline. The CPU treats it as `balanced`.
};

/// Computes y = alpha A x + beta y, queued on y's stream.
///
/// Integer arithmetic wraps around. The first call may compile kernels and allocate memory; later calls neither
/// allocate nor synchronize.
///
/// @param alpha, beta Scalars that are representable in the type of y. With beta = 0, y is not read.
/// @param a The matrix or plan, whose value type must promote to the type of y.
/// @param x, y Vectors of the same type on the device of `a`. They may be strided.
/// @throws InvalidArgument If the sizes, types or devices do not match, or if y is read-only or overlaps x or `a`.
void multiply(Scalar alpha, const Matrix& a, const Array& x, Scalar beta, const Array& y, Method = Method::balanced);
void multiply(Scalar alpha, const Plan& a, const Array& x, Scalar beta, const Array& y);

/// Computes y = A x, with the requirements of the general form.
inline void multiply(const Matrix& a, const Array& x, const Array& y) { multiply(1, a, x, 0, y); }
inline void multiply(const Plan& a, const Array& x, const Array& y) { multiply(1, a, x, 0, y); }

}  // namespace sparsa
