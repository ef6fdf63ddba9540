#include "solvers/column_controller.hpp"

#include <algorithm>
#include <cmath>

namespace sparsa::detail::solvers {
namespace {

using solve::Reason;

constexpr int max_unproductive_runs = 3;

/// At the iteration limit, the last iterate is returned unless an earlier one has a residual this many times smaller.
constexpr double last_iterate_preference = 4;

/// The bound on the row-scaled residual exceeds `tolerance`, so that rows of similar scale never delay a solve. It is
/// as close to the single-precision default as a factor of 10 to 1000 allows, because a looser bound can hide an error
/// as large as x.
double compute_row_scaled_tolerance(double tolerance) {
  return std::clamp(solve::default_rtol(Type::float32), 10 * tolerance, 1000 * tolerance);
}

}  // namespace

ColumnController::ColumnController(const LinearSystem& system, const solve::Options& options, ScaledNorm b_norm)
    : b_norm_(b_norm),
      epsilon_(system.epsilon()),
      max_iterations_(options.max_iterations.value_or(std::max<int64_t>(10 * system.global_size(), 100))) {
  if (b_norm.norm == 0) {
    is_finished_ = true;
    result_.history = {0};
    return;
  }
  tolerance_ =
      std::max(options.rtol.value_or(solve::default_rtol(system.type())), options.atol / b_norm.scale / b_norm.norm);
  row_scaled_tolerance_ = tolerance_ < 1 ? compute_row_scaled_tolerance(std::max(tolerance_, epsilon_)) : INFINITY;
}

void ColumnController::begin(const Residual& residual) {
  set_residual(residual);
  result_.history.push_back(residual.relative);
}

/// Another column may have enabled row scaling earlier, which must not affect this one.
Residual ColumnController::filter(const Residual& residual) const {
  return uses_row_scaling_ ? residual : Residual{residual.norm, residual.relative};
}

bool ColumnController::begins_row_scaling() {
  if (uses_row_scaling_ || !(residual_.relative <= tolerance_)) return false;
  best_error_ = best_error_before_run_ = INFINITY;  // The errors of earlier iterates lack the row-scaled part.
  return uses_row_scaling_ = true;
}

void ColumnController::finish_if_converged() {
  if (residual_.relative <= tolerance_ && residual_.row_scaled <= row_scaled_tolerance_)
    finish(Reason::converged, false);
}

/// Combines both residuals on the scale of the plain one. It is infinite for an iterate that is worse than the initial
/// x.
double ColumnController::compute_error(const Residual& residual) const {
  if (!(residual.relative <= std::max(result_.history.front(), tolerance_))) return INFINITY;
  return std::max(residual.relative, residual.row_scaled * (tolerance_ / row_scaled_tolerance_));
}

bool ColumnController::record_if_best(const Residual& residual) {
  const double error = compute_error(filter(residual));
  if (best_relative_residual_ && !(error < best_error_)) return false;
  best_error_ = error;
  best_relative_residual_ = residual.relative;
  return true;
}

bool ColumnController::is_at_limit() const {
  return result_.iterations >= max_iterations_ && status_ != RunStatus::breakdown;
}

bool ColumnController::has_failed() const {
  return !is_at_limit() && (status_ == RunStatus::breakdown || status_ == RunStatus::divergence);
}

bool ColumnController::needs_checkpoint() const {
  if (!is_at_limit() || run_count_ == 0) return has_failed();
  return std::ranges::min(result_.history) * last_iterate_preference < residual_.relative ||
         !std::isfinite(compute_error(residual_));
}

void ColumnController::finish_if_exhausted() {
  if (is_at_limit())
    return finish(Reason::iteration_limit, !(compute_error(residual_) <= last_iterate_preference * best_error_));
  unproductive_run_count_ = best_error_ < 0.9 * best_error_before_run_ ? 0 : unproductive_run_count_ + 1;
  if (unproductive_run_count_ < max_unproductive_runs) return;
  finish(status_ == RunStatus::breakdown    ? Reason::breakdown
         : status_ == RunStatus::divergence ? Reason::divergence
                                            : Reason::stagnation,
         true);
}

void ColumnController::finish(Reason reason, bool returns_best) {
  is_finished_ = true;
  returns_best_ = returns_best;
  result_.reason = reason;
  result_.residual = returns_best ? *best_relative_residual_ : residual_.relative;
}

void ColumnController::begin_run(RunParameters& parameters, int column, double max_growth) {
  // After a run whose estimate was too optimistic, the next one aims lower.
  const double margin = status_ == RunStatus::running ? 1 : 0.5;
  failure_count_ += has_failed() ? 1 : 0;
  ++run_count_;
  status_ = RunStatus::running;
  best_error_before_run_ = best_error_;
  parameters.is_stopped.at(column) = 0;
  parameters.scale.at(column) = residual_.norm.scale;
  parameters.failure_count = std::max(parameters.failure_count, failure_count_);

  const double reduction = margin * tolerance_ / residual_.relative;
  if (residual_.row_scaled == 0) {
    parameters.goal.at(column) = std::pow(reduction * residual_.norm.norm, 2);
    monitor_ = {max_growth, 0};
    return;
  }
  // The further the row-scaled residual has missed its bound, the less the plain one says about x. So it should end as
  // far below the bound as it starts above it, down to the tolerance itself.
  const double miss = std::clamp(residual_.row_scaled / row_scaled_tolerance_, 1.0,
                                 std::max(1.0, row_scaled_tolerance_ / std::max(tolerance_, epsilon_)));
  const double row_scaled_reduction = margin * row_scaled_tolerance_ / miss / residual_.row_scaled;
  // The weighted norm starts near 1, and is at most `goal` only if both norms have fallen by their factors.
  const double goal = std::max(std::min(reduction, row_scaled_reduction), epsilon_);
  const ScaledNorm& row_scaled = residual_.row_scaled_norm;
  parameters.is_weighted = true;
  parameters.min_weight.at(column) = std::min(1.0, goal / reduction) / residual_.norm.norm;
  parameters.weight_factor.at(column) = std::min(1.0, goal / row_scaled_reduction) / row_scaled.scale / row_scaled.norm;
  parameters.goal.at(column) = goal * goal;
  monitor_ = {max_growth, std::pow(std::min(reduction, row_scaled_reduction * miss), 2)};
}

void ColumnController::observe(RunStatus status, double squared_residual, double tested_norm) {
  status_ = status;
  if (status == RunStatus::breakdown) return;
  ++result_.iterations;
  result_.history.push_back(ScaledNorm{residual_.norm.scale, std::sqrt(squared_residual)} / b_norm_);
  if (status == RunStatus::running) status_ = monitor_.observe(tested_norm);
}

int64_t ColumnController::count_allowed_iterations() const {
  if (is_finished_ || status_ != RunStatus::running) return 0;
  return std::min(max_iterations_ - result_.iterations, monitor_.count_allowed());
}

}  // namespace sparsa::detail::solvers
