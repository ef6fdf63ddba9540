// Preconditioned MINRES (Paige and Saunders, 1975). An iteration takes one product and four passes.
//
// The Lanczos process builds vectors v and z = M v that reduce A to a tridiagonal matrix, with delta on its diagonal
// and gamma beside it. Givens rotations (c, s) factorize that matrix, and the directions w solve with its triangular
// factor. The method minimizes r'M r. It also updates r itself, because the tolerance applies to the Euclidean norm.
#include "solvers/krylov_method.hpp"

namespace sparsa::detail::solvers {

struct Minres final : KrylovMethod {
  using KrylovMethod::KrylovMethod;

  // clang-format off
  void start() override {
    run(v = r,
        mv = m * v,
        vmv = dot(v, mv),
        rr = squared_norm(r));
    measure_weighted_residual();
    run(begin_history(rr),
        gamma = sqrt(vmv),
        eta = gamma,
        previous_gamma = 1,
        c = 1, previous_c = 1, s = 0, previous_s = 0,
        z = mv / gamma,
        previous_v = 0, w = 0, previous_w = 0);
  }

  void iterate() override {
    // The Lanczos step. v has the norm gamma in the inner product of M, and z has been divided by gamma.
    DeviceVector& next_v = previous_v;
    multiply(z, q);
    run(next_v = q - gamma / previous_gamma * previous_v,
        delta = dot(z, next_v));
    run(delta = real(delta),
        next_v -= delta / gamma * v,
        mv = m * next_v,
        vmv = dot(next_v, mv));

    // The new column of the triangular factor is (upper, middle, pivot), and a new rotation eliminates next_gamma.
    DeviceVector& next_w = previous_w;
    run(next_gamma = sqrt(vmv),
        upper = previous_s * gamma,
        middle = s * delta + previous_c * c * gamma,
        delta = c * delta - previous_c * s * gamma,
        pivot = sqrt(delta * delta + vmv),
        previous_c = c, c = delta / pivot,
        previous_s = s, s = next_gamma / pivot,
        previous_gamma = gamma, gamma = next_gamma,
        step = c * eta,
        eta = -s * eta,
        require(isfinite(step) && isfinite(eta)),
        save_checkpoint_if(improves_on_checkpoint()),
        next_w = 1 / pivot * (z - upper * previous_w - middle * w),
        x += scale * step * next_w,
        r = s * s * r - step / pivot * next_v,
        z = 1 / gamma * mv,
        rr = squared_norm(r));
    measure_weighted_residual();
    run(test_convergence(rr));
    swap(v, next_v);
    swap(w, next_w);
  }
  // clang-format on

  DeviceVector v = space.make_vector();
  DeviceVector previous_v = space.make_vector();
  DeviceVector mv = m.make_result_vector();
  DeviceVector z = space.make_vector();
  DeviceVector w = space.make_vector();
  DeviceVector previous_w = space.make_vector();
  DeviceScalar vmv = space.make_scalar();
  DeviceScalar delta = space.make_scalar();
  DeviceScalar gamma = space.make_scalar();
  DeviceScalar next_gamma = space.make_scalar();
  DeviceScalar previous_gamma = space.make_scalar();
  DeviceScalar c = space.make_scalar();
  DeviceScalar s = space.make_scalar();
  DeviceScalar previous_c = space.make_scalar();
  DeviceScalar previous_s = space.make_scalar();
  DeviceScalar upper = space.make_scalar();
  DeviceScalar middle = space.make_scalar();
  DeviceScalar pivot = space.make_scalar();
  DeviceScalar eta = space.make_scalar();  ///< The last element of the rotated right-hand side.
  DeviceScalar step = space.make_scalar();
  DeviceScalar rr = space.make_scalar();
};

template std::unique_ptr<KrylovMethod> make_method<Minres>(const MethodContext&);

}  // namespace sparsa::detail::solvers
