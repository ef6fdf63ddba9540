// Preconditioned conjugate gradients (Hestenes and Stiefel, 1952). An iteration takes one product and three passes.
#include "solvers/krylov_method.hpp"

namespace sparsa::detail::solvers {

struct ConjugateGradient final : KrylovMethod {
  explicit ConjugateGradient(const MethodContext& context)
      : KrylovMethod(context), may_be_truncated(context.options.max_iterations.has_value()) {}

  /// The residual may stay above its initial value for hundreds of iterations, while the error falls. In a solve that
  /// may be truncated, the checkpoint meanwhile holds the mean of the iterates with the weights 1 / rho, whose residual
  /// never rises. That is Zhou and Walker's minimal residual smoothing. It ends when an iterate improves on the
  /// checkpoint.
  auto update_smoothing_weight() {
    return group(smoothing_weight = where(smoothing_weight && !improves_on_checkpoint(), smoothing_weight + 1 / rho, 0),
                 smoothing_share = 1 / rho / smoothing_weight);
  }

  void start() override {
    run(z = m * r, rho = dot(r, z), rr = squared_norm(r));
    measure_weighted_residual();
    run(begin_history(rr), smoothing_weight = where(may_be_truncated, 1 / rho, 0), p = z);
  }

  // clang-format off
  void iterate() override {
    multiply(p, q);
    run(curvature = dot(p, q));
    update_residual();
    run(require(isfinite(rr)),
        beta = next_rho / rho,
        rho = next_rho,
        update_smoothing_weight(),
        save_checkpoint_if(improves_on_checkpoint() && tested_norm < get_tested_norm(rr)),  // Before r rises.
        test_convergence(rr),
        x += scale * alpha * p,
        p = z + beta * p,
        when(smoothing_weight, checkpoint += smoothing_share * (x - checkpoint)));
  }

  void update_residual() {
    const auto compute_alpha = group(alpha = rho / curvature,
                                     require(rho != 0 && isfinite(curvature) && isfinite(alpha)));
    if (m.find_diagonal() != nullptr && !parameters.is_weighted) {
      // With a diagonal M, r follows from z, so it need not be loaded or stored.
      const auto diagonal = linalg::per_row(*m.find_diagonal());
      const linalg::TemporaryVector residual;
      return run(compute_alpha,
                 z -= alpha * (diagonal * q),
                 residual = z / diagonal,
                 next_rho = dot(residual, z),
                 rr = squared_norm(residual));
    }
    run(compute_alpha,
        r -= alpha * q,
        z = m * r,
        next_rho = dot(r, z),
        rr = squared_norm(r));
    measure_weighted_residual();
  }
  // clang-format on

  DeviceVector z = m.make_result_vector();
  DeviceVector p = space.make_vector();
  DeviceScalar alpha = space.make_scalar();
  DeviceScalar beta = space.make_scalar();
  DeviceScalar rho = space.make_scalar();
  DeviceScalar next_rho = space.make_scalar();
  DeviceScalar curvature = space.make_scalar();
  DeviceScalar rr = space.make_scalar();
  DeviceScalar smoothing_weight = space.make_scalar();  ///< Zero once smoothing has ended.
  DeviceScalar smoothing_share = space.make_scalar();
  bool may_be_truncated;  ///< Whether the caller has set max_iterations, and so may use an x that has not converged.
};

template std::unique_ptr<KrylovMethod> make_method<ConjugateGradient>(const MethodContext&);

}  // namespace sparsa::detail::solvers
