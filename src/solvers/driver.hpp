#pragma once

#include "solvers/input_checks.hpp"
#include "solvers/residual.hpp"

namespace sparsa::detail::solvers {

/// Runs a method on `width` right-hand sides at once, and owns all memory that this takes.
///
/// Each column has its own ColumnController. The columns that have not finished start each run together.
class Driver {
 public:
  /// @param plans_on_demand whether to plan the matrix once the iterations have cost as much as that does.
  Driver(const MethodEntry& method, LinearSystem& system, const std::optional<LinearOperator>& preconditioner,
         const solve::Options& options, int width, bool plans_on_demand);

  /// Solves for `b` and `x`, which are contiguous, on the system's stream, and have the layout [row][column].
  /// `first_column` is the index of their first column in the caller's matrices, or absent for vectors.
  std::vector<solve::Result> solve(const Array& b, const Array& x, bool uses_guess,
                                   std::optional<int64_t> first_column);

 private:
  void begin_solve(const Array& b, bool uses_guess, ColumnRange columns);

  /// Applies the stopping criteria to the current x. Afterwards r is the residual of each column that goes on.
  void evaluate_run();

  void run_method();
  void iterate_batch(int64_t count);

  /// Returns 1 for each unfinished column for which `predicate(controller, column)` holds, and 0 for the others.
  ColumnValues select_columns(const auto& predicate);

  void set_residuals(const ColumnResiduals& residuals);
  void copy_columns(const ColumnValues& is_selected, const DeviceVector& source, DeviceVector& target);

  LinearSystem& system_;
  const solve::Options& options_;
  bool plans_on_demand_;
  linalg::VectorSpace space_;
  std::unique_ptr<KrylovMethod> method_;
  ResidualEvaluator evaluator_{*method_};
  DeviceVector best_x_ = space_.make_vector();
  Array normal_right_side_ = system_.is_normal() ? space_.allocate_vector() : Array();  // A'b
  Array host_log_ = Array::uninitialized(space_.type(), method_->log.size());

  // The state of the current solve.
  std::vector<ColumnController> controllers_;
  ColumnResiduals residuals_;
  int64_t iteration_count_ = 0;  // The most that a column has done.
  bool has_checked_matrix_ = false;
};

}  // namespace sparsa::detail::solvers
