// Direction optimization: the choice between a push (SpMSpV along columns) and a pull (SpMV along rows).
#pragma once

#include "products/semirings/push.hpp"

namespace sparsa::detail::semiring_products {

/// Returns the frontier of x if a push is estimated to be cheaper than a pull, and nullopt otherwise.
///
/// If the monoid is not idempotent, the two directions add in different orders and may round differently. The choice
/// then depends only on the elements of x, never on their storage or on earlier calls, so that results are
/// reproducible.
std::optional<Frontier> select_push_frontier(const TypedSemiring& semiring, const Matrix& a, const VectorStorage& x,
                                             bool is_masked);

}  // namespace sparsa::detail::semiring_products
