#include "solvers/krylov_method.hpp"

namespace sparsa::detail::solvers {

static_assert(static_cast<int>(RunStatus::running) == 0 && static_cast<int>(RunStatus::finished) == 1,
              "a status is tested as a condition, and set from one");

void KrylovMethod::begin_run(const RunParameters& new_parameters) {
  parameters = new_parameters;
  space.run(status = parameters.is_stopped, scale = parameters.scale, goal = parameters.goal,
            min_weight = parameters.min_weight, weight_factor = parameters.weight_factor, checkpoint = x);
  space.reset_direction();
  start();
}

void KrylovMethod::queue_iteration(int64_t new_log_row) {
  log_row = new_log_row;
  iterate();
}

void KrylovMethod::stop_columns(const ColumnValues& is_stopped) {
  space.run(set_status_if(is_stopped, RunStatus::finished));
}

void KrylovMethod::measure_weighted_residual() {
  if (parameters.is_weighted) run(weighted_rr = squared_norm(get_weights() * r));
}

}  // namespace sparsa::detail::solvers
