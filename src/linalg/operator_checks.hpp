#pragma once

#include <string_view>

#include "sparsa/core/promotion.hpp"
#include "sparsa/linalg/linear_operator.hpp"

namespace sparsa::detail::linalg {

/// Returns the type in which an operator with values of `type` computes by default: float64 for a pattern or integers.
constexpr Type get_default_vector_type(Type type) { return widen_to_floating_type(type).value_or(Type::float64); }

/// Throws InvalidArgument unless `a` accepts vectors of `type` on `device`.
/// The message starts with `operation`, and calls the operator by its `role`, such as "matrix".
void check_vector_compatibility(std::string_view operation, std::string_view role, const LinearOperator& a, Type type,
                                const Device& device);

}  // namespace sparsa::detail::linalg
