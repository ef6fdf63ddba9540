// Checks that name the cause of a norm that is not finite, or is zero. They run only after such a norm has been seen.
#pragma once

#include "solvers/linear_system.hpp"

namespace sparsa::detail::solvers {

/// Locates interleaved columns within the caller's B or X, for error messages.
struct ColumnRange {
  int width = 1;
  std::optional<int64_t> first = {};  ///< Absent if the caller gave a vector.
};

/// Throws InvalidArgument if an element of `vector`, which the message calls `name`, is infinite or NaN.
void check_finite_vector(const LinearSystem& system, const Array& vector, std::string_view name,
                         ColumnRange columns = {});

/// Throws InvalidArgument if an entry of A, or an element of the damping, is infinite or NaN.
void check_finite_matrix(const LinearSystem& system);

/// Throws InvalidArgument if A'b is zero only because it underflows, which would make x = 0 pass for the solution.
void check_no_underflow(const LinearSystem& system, const Array& b);

}  // namespace sparsa::detail::solvers
