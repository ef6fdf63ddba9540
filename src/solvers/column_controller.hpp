#pragma once

#include "solvers/linear_system.hpp"
#include "solvers/run_monitor.hpp"
#include "sparsa/algorithms/solve.hpp"

namespace sparsa::detail::solvers {

/// A norm as scale * norm, where the scale is a power of two that keeps the squares within range.
struct ScaledNorm {
  double scale = 1;
  double norm = 0;

  double operator/(const ScaledNorm& other) const { return scale / other.scale * (norm / other.norm); }
};

/// The norms of the true residual r = b - A x of an iterate.
struct Residual {
  ScaledNorm norm;
  double relative = 0;  ///< |r| / |b|

  // These two are 0 unless row scaling is enabled. D is the diagonal of the row norms.
  ScaledNorm row_scaled_norm = {};  ///< |D⁻¹ r| divided by the scale of `norm`.
  double row_scaled = 0;            ///< |D⁻¹ r| / |D⁻¹ b|
};

/// The stopping criteria and the restart policy for one right-hand side. It holds no vectors: the driver does what it
/// asks.
///
/// Only the true residual decides. A run goes on until its estimate reaches the goal, or it breaks down or diverges.
/// The method is then restarted from the true residual, for as long as that helps.
class ColumnController {
 public:
  /// A right-hand side of zero is finished at once.
  ColumnController(const LinearSystem& system, const solve::Options& options, ScaledNorm b_norm);

  /// Records the residual of the initial x.
  void begin(const Residual& residual);

  /// Records the residual of the current x.
  void set_residual(const Residual& residual) { residual_ = filter(residual); }

  /// Returns true once, when the plain residual first meets its tolerance. From then on the row-scaled one counts too.
  bool begins_row_scaling();

  void finish_if_converged();

  /// Returns whether an iterate with this residual is the best so far, which the driver must then save.
  bool record_if_best(const Residual& residual);

  /// Returns whether the run's checkpoint may be better than x, and must be evaluated.
  [[nodiscard]] bool needs_checkpoint() const;

  /// Returns whether the run broke down or diverged, and the solve can go on.
  [[nodiscard]] bool has_failed() const;

  /// Returns whether x has overflowed, and must be replaced by the best iterate. Otherwise a restart continues from x,
  /// because a badly scaled system may pass through a large residual on its way.
  [[nodiscard]] bool has_overflowed() const { return !std::isfinite(residual_.relative); }

  /// Ends the solve if it has used up its iterations, or if the last few runs have made no progress.
  void finish_if_exhausted();

  /// Sets this column's part of `parameters`, so that the next run brings both residuals within their tolerances.
  void begin_run(RunParameters& parameters, int column, double max_growth);

  /// Takes the row that an iteration has logged.
  void observe(RunStatus status, double squared_residual, double tested_norm);

  /// Returns how many more iterations of the current run may be queued, which is 0 once it has ended.
  [[nodiscard]] int64_t count_allowed_iterations() const;

  [[nodiscard]] bool is_finished() const { return is_finished_; }

  /// Returns whether the solve has ended with the best iterate as its result, instead of x.
  [[nodiscard]] bool returns_best() const { return returns_best_; }

  [[nodiscard]] solve::Result& result() { return result_; }

 private:
  [[nodiscard]] Residual filter(const Residual& residual) const;
  [[nodiscard]] double compute_error(const Residual& residual) const;
  [[nodiscard]] bool is_at_limit() const;
  void finish(solve::Reason reason, bool returns_best);

  ScaledNorm b_norm_;
  double epsilon_;
  int64_t max_iterations_;
  double tolerance_ = 0;
  double row_scaled_tolerance_ = 0;
  bool uses_row_scaling_ = false;
  Residual residual_;

  RunStatus status_ = RunStatus::running;
  RunMonitor monitor_;
  int run_count_ = 0;
  int failure_count_ = 0;
  int unproductive_run_count_ = 0;

  double best_error_ = INFINITY;
  double best_error_before_run_ = INFINITY;
  std::optional<double> best_relative_residual_;

  bool is_finished_ = false;
  bool returns_best_ = false;
  solve::Result result_;
};

}  // namespace sparsa::detail::solvers
