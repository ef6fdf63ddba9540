#include "solvers/driver.hpp"

#include <algorithm>
#include <chrono>
#include <ranges>

#include "core/dispatch.hpp"
#include "device/primitives/primitives.hpp"

namespace sparsa::detail::solvers {
namespace {

/// The time that a batch of iterations should take. Those past the end of a run cost their products, and change
/// nothing.
constexpr std::chrono::microseconds target_batch_time{1000};

/// A plan costs about as much as it saves in this many iterations.
constexpr int64_t iterations_before_planning = 64;

bool is_any_set(const ColumnValues& mask) { return std::ranges::contains(mask, 1.0); }

}  // namespace

Driver::Driver(const MethodEntry& method, LinearSystem& system, const std::optional<LinearOperator>& preconditioner,
               const solve::Options& options, int width, bool plans_on_demand)
    : system_(system),
      options_(options),
      plans_on_demand_(plans_on_demand && width == 1),  // A plan does not speed up a dense product.
      space_(system.type(), system.device(), system.local_size(), width, system.communicator()),
      method_(method.make({system, space_, preconditioner, options})) {}

ColumnValues Driver::select_columns(const auto& predicate) {
  ColumnValues mask = {};
  for (const auto [column, controller] : std::views::enumerate(controllers_)) {
    mask.at(column) = !controller.is_finished() && predicate(controller, column) ? 1 : 0;
  }
  return mask;
}

void Driver::set_residuals(const ColumnResiduals& residuals) {
  residuals_ = residuals;
  for (auto [controller, residual] : std::views::zip(controllers_, residuals_)) controller.set_residual(residual);
}

void Driver::copy_columns(const ColumnValues& is_selected, const DeviceVector& source, DeviceVector& target) {
  if (is_any_set(is_selected)) space_.run_if(is_selected, target = source);
}

std::vector<solve::Result> Driver::solve(const Array& b, const Array& x, bool uses_guess,
                                         std::optional<int64_t> first_column) {
  // The method must not keep the caller's vectors alive.
  const auto release_vectors = [](KrylovMethod* method) {
    method->b.reset({});
    method->x.reset({});
  };
  const std::unique_ptr<KrylovMethod, decltype(release_vectors)> guard(method_.get());
  method_->x.reset(x);
  begin_solve(b, uses_guess, {space_.width(), first_column});
  for (evaluate_run(); !std::ranges::all_of(controllers_, &ColumnController::is_finished); evaluate_run()) {
    run_method();
    set_residuals(evaluator_.evaluate(method_->x));
  }
  ColumnValues returns_best = {};
  std::ranges::transform(controllers_, returns_best.begin(), &ColumnController::returns_best);
  copy_columns(returns_best, best_x_, method_->x);
  return controllers_ | std::views::transform(&ColumnController::result) | std::views::as_rvalue |
         std::ranges::to<std::vector>();
}

void Driver::begin_solve(const Array& b, bool uses_guess, ColumnRange columns) {
  DeviceVector& x = method_->x;
  if (system_.is_normal()) adjoint(system_.matrix())->multiply(b, normal_right_side_);
  method_->b.reset(system_.is_normal() ? normal_right_side_ : b);
  residuals_ = evaluator_.reset();
  iteration_count_ = 0;
  has_checked_matrix_ = false;
  controllers_.clear();
  ColumnValues is_zero = {};
  for (int column = 0; column < space_.width(); ++column) {
    const ScaledNorm b_norm = residuals_.at(column).norm;
    if (!std::isfinite(b_norm.norm)) {
      check_finite_vector(system_, b, "b", columns);
      check_finite_matrix(system_);
      fail("{}: {} is too large to sum in {}; scale the system down", system_.name(), system_.is_normal() ? "A'b" : "b",
           name_of(system_.type()));
    }
    is_zero.at(column) = controllers_.emplace_back(system_, options_, b_norm).is_finished() ? 1 : 0;
  }

  if (!uses_guess) fill(x.array(), 0);
  if (is_any_set(is_zero)) {
    if (uses_guess) space_.run_if(is_zero, x = 0);
    if (system_.is_normal()) check_no_underflow(system_, b);
    // Callbacks that are distributed without a communicator fail in their first product, so every rank must make one,
    // although its part of b may be zero.
    if (system_.matrix().properties().may_vary) method_->multiply(x, method_->q);
  }
  if (std::ranges::all_of(controllers_, &ColumnController::is_finished)) return;

  if (uses_guess) residuals_ = evaluator_.evaluate(x);
  for (auto [controller, residual] : std::views::zip(controllers_, residuals_)) {
    if (controller.is_finished()) continue;
    if (!std::isfinite(residual.relative)) {
      check_finite_vector(system_, x.array(), "x0", columns);
      check_finite_matrix(system_);
      fail("{}: A x0 overflows in {}; start from a smaller x0", system_.name(), name_of(system_.type()));
    }
    controller.begin(residual);
  }
}

void Driver::evaluate_run() {
  DeviceVector& x = method_->x;
  const auto unfinished = [&] {
    return controllers_ | std::views::filter(std::not_fn(&ColumnController::is_finished));
  };
  if (is_any_set(select_columns([](auto& controller, int) { return controller.begins_row_scaling(); }))) {
    evaluator_.enable_row_scaling(x, residuals_);
    set_residuals(residuals_);
  }
  std::ranges::for_each(unfinished(), &ColumnController::finish_if_converged);
  const auto is_best = [&](auto& controller, int column) { return controller.record_if_best(residuals_.at(column)); };
  copy_columns(select_columns(is_best), x, best_x_);

  const ColumnValues needs_checkpoint =
      select_columns([](auto& controller, int) { return controller.needs_checkpoint(); });
  if (is_any_set(needs_checkpoint)) {
    if (std::ranges::any_of(unfinished(), &ColumnController::has_failed) && !std::exchange(has_checked_matrix_, true)) {
      check_finite_matrix(system_);
    }
    residuals_ = evaluator_.evaluate(method_->checkpoint);
    const auto is_better = [&](auto& controller, int column) {
      return needs_checkpoint.at(column) != 0 && is_best(controller, column);
    };
    copy_columns(select_columns(is_better), method_->checkpoint, best_x_);
  }
  std::ranges::for_each(unfinished(), &ColumnController::finish_if_exhausted);

  const ColumnValues has_overflowed = select_columns([](auto& controller, int) { return controller.has_overflowed(); });
  if (unfinished().empty() || (!is_any_set(needs_checkpoint) && !is_any_set(has_overflowed))) return;
  copy_columns(has_overflowed, best_x_, x);
  set_residuals(evaluator_.evaluate(x));
}

void Driver::run_method() {
  RunParameters parameters;
  for (ColumnValues* values : {&parameters.is_stopped, &parameters.scale, &parameters.min_weight}) values->fill(1);
  for (const auto [column, controller] : std::views::enumerate(controllers_)) {
    if (!controller.is_finished())
      controller.begin_run(parameters, static_cast<int>(column), method_->get_max_growth());
  }
  method_->begin_run(parameters);

  // With several ranks, each sum waits for the device anyway, and the ranks must not batch by their own clocks.
  const bool may_batch = system_.device().info().is_gpu && system_.communicator().size() == 1;
  auto last_report = std::chrono::steady_clock::now();
  for (int64_t batch_size = 1;;) {
    const auto start = std::chrono::steady_clock::now();
    int64_t count = batch_size;
    ColumnValues is_stopped = parameters.is_stopped;
    double max_residual = 0;
    for (const auto [column, controller] : std::views::enumerate(controllers_)) {
      const int64_t allowed = controller.count_allowed_iterations();
      is_stopped.at(column) = allowed == 0 ? 1 : 0;
      count = allowed == 0 ? count : std::min(count, allowed);
      if (allowed > 0) max_residual = std::max(max_residual, controller.result().history.back());
    }
    if (!std::ranges::contains(is_stopped, 0.0)) break;
    if (std::exchange(parameters.is_stopped, is_stopped) != is_stopped) method_->stop_columns(is_stopped);
    if (options_.progress && start - last_report >= target_batch_time) {
      options_.progress(iteration_count_, max_residual);
      last_report = start;
    }
    // A plan rounds differently, so it must take over at a fixed iteration, whatever the batches are.
    if (plans_on_demand_ && iteration_count_ >= iterations_before_planning) {
      plans_on_demand_ = false;
      system_.plan_matrix();
    }
    iterate_batch(plans_on_demand_ ? std::min(count, iterations_before_planning - iteration_count_) : count);
    if (may_batch && batch_size < max_batch_size && std::chrono::steady_clock::now() - start < target_batch_time)
      batch_size *= 2;
  }
  method_->finish();
}

void Driver::iterate_batch(int64_t count) {
  for (int64_t row = 0; row < count; ++row) method_->queue_iteration(row);
  const int64_t width = space_.width();
  const int64_t row_size = KrylovMethod::log_row_size * width;
  host_log_.slice(0, count * row_size).assign(method_->log.slice(0, count * row_size));
  dispatch(FloatingTypes{}, space_.type(), [&]<class T>() {
    for (const auto [column, controller] : std::views::enumerate(controllers_)) {
      const T* entry = host_log_.data<T>() + column;
      for (int64_t row = 0; row < count && controller.count_allowed_iterations() > 0; ++row, entry += row_size) {
        controller.observe(static_cast<RunStatus>(std::real(entry[0])), std::real(entry[width]),
                           std::real(entry[2 * width]));
      }
      iteration_count_ = std::max(iteration_count_, controller.result().iterations);
    }
  });
}

}  // namespace sparsa::detail::solvers
