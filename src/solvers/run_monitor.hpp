#pragma once

#include <algorithm>
#include <cmath>

#include "solvers/run_parameters.hpp"

namespace sparsa::detail::solvers {

/// Decides from a run's log whether the run must end before it reaches its goal.
///
/// The host reads the log in batches whose sizes depend on timing. Each decision takes effect `max_batch_size` or more
/// iterations after its cause, so results are deterministic.
class RunMonitor {
 public:
  RunMonitor() = default;

  /// @param max_growth the growth of the squared norm over its minimum that indicates divergence.
  /// @param sufficient_norm once the squared norm is at most this at iteration i, the run ends by iteration
  ///     i + max(i, max_batch_size), even if it has not reached its goal. 0 disables that.
  RunMonitor(double max_growth, double sufficient_norm) : max_growth_(max_growth), sufficient_norm_(sufficient_norm) {}

  /// Returns how many more iterations may be queued.
  [[nodiscard]] int64_t count_allowed() const { return std::min(divergence_deadline_, goal_deadline_) - iteration_; }

  /// Takes the squared residual norm of the next iteration, and returns the status of the run after it.
  RunStatus observe(double squared_norm) {
    ++iteration_;
    min_norm_ = std::min(min_norm_, squared_norm);
    // A few very large eigenvalues cause short peaks, which are not divergence.
    if (squared_norm < std::sqrt(max_growth_) * min_norm_) divergence_deadline_ = INT64_MAX;
    if (squared_norm > max_growth_ * min_norm_) {
      divergence_deadline_ = std::min(divergence_deadline_, iteration_ + max_batch_size);
    }
    if (squared_norm <= sufficient_norm_) {
      goal_deadline_ = std::min(goal_deadline_, iteration_ + std::max(iteration_, max_batch_size));
    }
    return iteration_ == divergence_deadline_ ? RunStatus::divergence
           : iteration_ == goal_deadline_     ? RunStatus::finished
                                              : RunStatus::running;
  }

 private:
  double max_growth_ = INFINITY;
  double sufficient_norm_ = 0;
  double min_norm_ = INFINITY;
  int64_t iteration_ = 0;
  int64_t divergence_deadline_ = INT64_MAX;
  int64_t goal_deadline_ = INT64_MAX;
};

}  // namespace sparsa::detail::solvers
