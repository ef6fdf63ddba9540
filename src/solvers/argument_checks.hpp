// Validation of a solver's arguments. `name` is the method's, and starts each message.
#pragma once

#include "sparsa/algorithms/solve.hpp"

namespace sparsa::detail::solvers {

/// Returns the name of the preconditioner that `options` ask for, which is "custom" for an operator.
std::string_view get_preconditioner_name(const solve::Options& options);

/// Throws InvalidArgument if an option is out of range, or does not fit the method or `a`.
void check_options(std::string_view name, bool is_normal, const LinearOperator& a, const solve::Options& options);

/// Throws InvalidArgument unless `b` and `x` fit `a` and each other.
void check_solve_operands(std::string_view name, const LinearOperator& a, const DenseMatrix& b, const DenseMatrix& x);

/// Throws InvalidArgument if this rank's call differs from rank 0's, so that the ranks would fall out of step.
void check_same_call(const Communicator& communicator, std::string_view name, const DenseMatrix& x, bool uses_guess,
                     const solve::Options& options);

}  // namespace sparsa::detail::solvers
