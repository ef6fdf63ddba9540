// Products over any semiring. Every stored entry contributes a term, including duplicates and explicit zeros. "The
// zero" is the identity of the semiring's additive monoid.
//
// The zero annihilates: an element of x that equals it contributes no term, even if multiply would overflow or give
// NaN. If the form of multiply does not prove this property, as for abs(a - x), it is applied to every element.
//
// Each product throws InvalidArgument if its operands' shapes do not match or they are on different devices.
#pragma once

#include <optional>

#include "sparsa/products/masked.hpp"
#include "sparsa/products/plan.hpp"

namespace sparsa {

/// Returns A x at the rows that `mask` selects, and the zero elsewhere. The zero is also the result's fill value.
///
/// It either pushes from the entries of x along A's columns, or pulls along the selected rows, whichever is estimated
/// to be cheaper. For x' A, pass `transposed(a)`.
/// @param mask One element per row of `a`. Without a mask, all rows are selected.
Vector multiply(const Matrix& a, const Vector& x, const Semiring& semiring, const std::optional<Mask>& mask = {});

/// The masked product with a Plan, which always pulls.
Vector multiply(const Plan& a, const Vector& x, const Semiring& semiring, const std::optional<Mask>& mask = {});

/// y = A x on dense arrays. It always pulls, and is queued on y's stream without blocking.
/// @throws InvalidArgument if y's type is not the `product_type`.
void multiply(const Matrix& a, const Array& x, const Array& y, const Semiring& semiring);
void multiply(const Plan& a, const Array& x, const Array& y, const Semiring& semiring);

/// Returns the type of A x for a matrix of type `values` and a vector of type `x`.
Type product_type(const Semiring& semiring, Type values, Type x);

/// Returns A B as sorted CSR, with an entry wherever there is a term. Terms are added in the order of A's entries.
/// @throws InvalidArgument if a dimension is 2^31 or more, or the result type is uint64.
Matrix multiply(const Matrix& a, const Matrix& b, const Semiring& semiring = semirings::plus_times());

/// Returns A B only where `mask` stores an entry. `mask` has the shape of the product, and its values are ignored.
Matrix multiply(const Matrix& a, const Matrix& b, const Semiring& semiring, const Matrix& mask);

}  // namespace sparsa
