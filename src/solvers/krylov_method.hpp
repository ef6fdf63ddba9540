// The base of the Krylov methods. docs/extending.md shows how to add one.
//
// A method only runs its recurrence. The driver computes true residuals, restarts the method, and decides when a solve
// has ended. The iterations from one start to the next are called a run.
#pragma once

#include "preconditioners/fused_preconditioner.hpp"
#include "solvers/linear_system.hpp"
#include "solvers/registry.hpp"
#include "solvers/run_parameters.hpp"
#include "sparsa/algorithms/solve.hpp"

namespace sparsa::detail::solvers {

using linalg::DeviceScalar;
using linalg::DeviceVector;
using linalg::group;

struct MethodContext {
  LinearSystem& system;
  linalg::VectorSpace& space;
  std::optional<LinearOperator> preconditioner;  ///< Absent for the identity.
  const solve::Options& options;
};

/// The variables that all methods have, and the statements with which they report to the driver.
///
/// On a GPU the driver queues many iterations before it reads their log. Once a column's status is not `running`, the
/// vector statements of `run` skip that column, so the surplus iterations change nothing.
struct KrylovMethod {
  /// The values that an iteration logs: the status, r'r, and the squared norm that is compared with the goal.
  static constexpr int64_t log_row_size = 3;

  explicit KrylovMethod(const MethodContext& context)
      : system(context.system), space(context.space), m(context.space, context.preconditioner) {}
  KrylovMethod(const KrylovMethod&) = delete;
  KrylovMethod& operator=(const KrylovMethod&) = delete;
  virtual ~KrylovMethod() = default;

  /// Starts the recurrence from x and its residual r.
  virtual void start() = 0;

  /// Queues one iteration, which must run `test_convergence` once.
  virtual void iterate() = 0;

  /// Ends a run. A method that does not update x in each iteration does so here.
  virtual void finish() {}

  /// Returns the growth of r'r over its minimum that indicates divergence.
  [[nodiscard]] virtual double get_max_growth() const { return 1 / system.epsilon(); }

  /// The driver calls these three.
  void begin_run(const RunParameters& new_parameters);
  void queue_iteration(int64_t new_log_row);
  void stop_columns(const ColumnValues& is_stopped);

  /// Runs statements as one pass, on the columns that are still running. One of them may be `z = m * r`.
  void run(const auto&... statements) { space.run_if(!status, statements...); }

  /// Computes `product = A vector`.
  void multiply(const DeviceVector& vector, const DeviceVector& product) {
    space.multiply(system.square_operator(), vector, product);
  }

  /// Returns the statement that ends the run if `condition` holds. The vector statements of the same pass still run.
  auto set_status_if(const auto& condition, RunStatus new_status) {
    return status = where(!status && condition, static_cast<int>(new_status), status);
  }

  /// Returns the statements that report a breakdown unless `condition` holds. The pass then updates no vector.
  auto require(const auto& condition) {
    return group(is_active = is_active && condition, set_status_if(!is_active, RunStatus::breakdown));
  }

  /// Returns the expression of the row weights, which is valid if the run is weighted.
  auto get_weights() {
    const auto scaled = weight_factor * linalg::per_row(system.get_row_scales());
    return where(min_weight < scaled, scaled, min_weight);
  }

  /// Computes the weighted norm of r, if the run is weighted. It must follow each update of r.
  void measure_weighted_residual();

  /// Returns the expression of the squared norm that is compared with the goal, where `rr` holds r'r.
  auto get_tested_norm(const DeviceScalar& rr) { return where(parameters.is_weighted, weighted_rr, rr); }

  /// Returns the statements that record the residual at the start of a run.
  auto begin_history(const DeviceScalar& rr) {
    return group(require(isfinite(rr)), tested_norm = get_tested_norm(rr), checkpoint_norm = tested_norm);
  }

  /// Returns the statements that log an iteration, and end the run if it has reached its goal.
  auto test_convergence(const auto& rr, const auto& norm) {
    const int64_t first = log_row * log_row_size;
    return group(tested_norm = norm, set_status_if(tested_norm <= goal, RunStatus::finished),
                 linalg::ArrayElement(log, first) = status, linalg::ArrayElement(log, first + 1) = rr,
                 linalg::ArrayElement(log, first + 2) = tested_norm);
  }

  auto test_convergence(const DeviceScalar& rr) { return test_convergence(rr, get_tested_norm(rr)); }

  /// Returns the condition that x has under half the residual norm of the checkpoint, as of the last convergence test.
  /// Saving only such iterates bounds the number of copies by the binary digits of the tolerance.
  auto improves_on_checkpoint() { return 4 * tested_norm < checkpoint_norm; }

  /// Returns the statements that copy x to the checkpoint if `condition` holds. They must precede the update of x.
  ///
  /// After a peak near the divergence threshold, rounding has separated r from the true residual, and may fall while
  /// that does not. The checkpoint is then kept for the rest of the run.
  auto save_checkpoint_if(const auto& condition) {
    const auto is_trustworthy = tested_norm <= get_max_growth() / 1000 * checkpoint_norm;
    return group(saves_checkpoint = condition,
                 checkpoint_norm = where(saves_checkpoint, tested_norm, where(is_trustworthy, checkpoint_norm, 0)),
                 when(saves_checkpoint, checkpoint = x));
  }

  LinearSystem& system;
  linalg::VectorSpace& space;
  preconditioning::FusedPreconditioner m;
  RunParameters parameters;

  DeviceVector b;
  DeviceVector x;
  DeviceVector r = space.make_vector();           ///< (b - A x) / scale.
  DeviceVector q = space.make_vector();           ///< For products. The driver overwrites it between runs.
  DeviceVector checkpoint = space.make_vector();  ///< An earlier iterate, which the driver uses if the run fails.

  /// A power of two that keeps the squares of r's elements from overflowing or underflowing.
  DeviceScalar scale = space.make_scalar();

  DeviceScalar status = space.make_scalar();
  const DeviceScalar& is_active = space.is_active();
  DeviceScalar goal = space.make_scalar();
  DeviceScalar min_weight = space.make_scalar();
  DeviceScalar weight_factor = space.make_scalar();
  DeviceScalar weighted_rr = space.make_scalar();
  DeviceScalar tested_norm = space.make_scalar();
  DeviceScalar checkpoint_norm = space.make_scalar();
  DeviceScalar saves_checkpoint = space.make_scalar();

  Array log = space.allocate_scalars(log_row_size * max_batch_size);
  int64_t log_row = 0;
};

template <class Method>
std::unique_ptr<KrylovMethod> make_method(const MethodContext& context) {
  return std::make_unique<Method>(context);
}

}  // namespace sparsa::detail::solvers
