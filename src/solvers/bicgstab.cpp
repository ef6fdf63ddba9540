// BiCGStab (van der Vorst, 1992), preconditioned from the right. An iteration takes two products and five passes.
// Between its two half steps, r holds the vector that the paper calls s.
#include <cmath>

#include "device/primitives/primitives.hpp"
#include "solvers/krylov_method.hpp"

namespace sparsa::detail::solvers {

struct BiCgStab final : KrylovMethod {
  using KrylovMethod::KrylovMethod;

  /// Returns the statements that compute the omega which minimizes |s - omega t|.
  ///
  /// Where t is orthogonal to s, as for every skew-symmetric A, that omega is zero and ends the recurrence. After a
  /// failure, omega is therefore set from the lengths of s and t if their angle is nearly right, as Sleijpen and van
  /// der Vorst propose. The length of the previous residual stands in for that of s.
  auto compute_omega() {
    const double min_cosine = parameters.failure_count == 0 ? 0 : std::sqrt(system.epsilon());
    const auto length_ratio = sqrt(real(rr) / real(tt));
    return group(omega = ts / tt, omega = where(abs1(omega) < min_cosine * length_ratio, 0.7 * length_ratio, omega),
                 omega = where(tt, omega, 0));  // If t is zero, the first half step has found the solution.
  }

  void start() override {
    // A breakdown depends on the shadow residual, so the same one would repeat it.
    parameters.failure_count == 0 ? convert(r.array(), shadow.array())
                                  : fill_pseudorandom(shadow.array(), -parameters.failure_count, system.communicator());
    run(rho = dot(shadow, r), rr = squared_norm(r));
    measure_weighted_residual();
    run(begin_history(rr), p = r, mp = m * p);
  }

  // clang-format off
  void iterate() override {
    multiply(mp, q);
    run(projection = dot(shadow, q));
    run(alpha = rho / projection,
        require(isfinite(projection) && isfinite(alpha)),
        r -= alpha * q,
        ms = m * r);
    multiply(ms, t);
    run(ts = dot(t, r),
        tt = squared_norm(t));
    run(compute_omega(),
        require(isfinite(tt) && isfinite(omega)),
        save_checkpoint_if(improves_on_checkpoint()),
        x += scale * alpha * mp + scale * omega * ms,
        r -= omega * t,
        next_rho = dot(shadow, r),
        rr = squared_norm(r));
    measure_weighted_residual();
    run(beta = (next_rho / rho) * (alpha / omega),
        rho = next_rho,
        test_convergence(rr),
        require(isfinite(beta) && rho != 0),
        p = r + (beta * p - beta * omega * q),
        mp = m * p);
  }
  // clang-format on

  /// The residual may peak and still converge. After a peak of 1 / epsilon, no digit of the earlier progress is left.
  [[nodiscard]] double get_max_growth() const override { return std::pow(system.epsilon(), -2); }

  DeviceVector shadow = space.make_vector();
  DeviceVector p = space.make_vector();
  DeviceVector t = space.make_vector();
  DeviceVector mp = m.make_result_vector();
  DeviceVector ms = m.make_result_vector();
  DeviceScalar alpha = space.make_scalar();
  DeviceScalar beta = space.make_scalar();
  DeviceScalar omega = space.make_scalar();
  DeviceScalar rho = space.make_scalar();
  DeviceScalar next_rho = space.make_scalar();
  DeviceScalar projection = space.make_scalar();
  DeviceScalar ts = space.make_scalar();
  DeviceScalar tt = space.make_scalar();
  DeviceScalar rr = space.make_scalar();
};

template std::unique_ptr<KrylovMethod> make_method<BiCgStab>(const MethodContext&);

}  // namespace sparsa::detail::solvers
