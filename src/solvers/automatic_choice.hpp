// What the method and the preconditioner "auto" stand for.
#pragma once

#include <string_view>

#include "sparsa/linalg/linear_operator.hpp"

namespace sparsa::detail::solvers {

/// Returns "cg" for a Hermitian matrix, "bicgstab" for any other square operator, and otherwise "cgnr".
/// It multiplies with vectors of `type` on `device`, and is collective.
std::string_view choose_method(const LinearOperator& a, Type type, const Device& device);

/// Returns the preconditioner for the square operator that a method iterates on.
std::string_view choose_preconditioner(const LinearOperator& a);

}  // namespace sparsa::detail::solvers
