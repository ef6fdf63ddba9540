// Pull products: y = A x over a semiring, computed row by row from a dense x.
#pragma once

#include "expressions/loop.hpp"
#include "products/direct/direct_product.hpp"
#include "products/semirings/typed_semiring.hpp"

namespace sparsa::detail::semiring_products {

/// Computes every row of y = A x. On a GPU it runs the kernels of the conventional product, specialized for `semiring`.
void pull_all(const TypedSemiring& semiring, const Matrix& a, const Array& x, const Array& y);
void pull_all(const TypedSemiring& semiring, const Plan& a, const Array& x, const Array& y);

/// The arguments of a masked pull, which reads only the selected rows and exits early where the semiring allows.
struct MaskedPullArguments {
  const TypedSemiring& semiring;
  const Array& offsets;    ///< The CSR row offsets.
  Expression is_selected;  ///< The mask, as an expression of the row index `item()`.
  Expression term;         ///< The term, as an expression of the entry index (parameter 0, int64).
  const Array& y;          ///< Contiguous. Rows that are not selected get the zero.
};

/// Runs a masked pull, and returns the number of elements of y that differ from the zero.
DeferredCount pull_masked(const MaskedPullArguments& arguments);

/// The CPU implementations of pull_all and pull_masked. `y` must be contiguous.
void pull_all_on_cpu(const TypedSemiring& semiring, const direct_products::DirectProduct& rows, const Array& values,
                     const Array& x, const Array& y);
int64_t pull_masked_on_cpu(const MaskedPullArguments& arguments);

}  // namespace sparsa::detail::semiring_products
