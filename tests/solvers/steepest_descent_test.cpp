// The smallest complete Krylov method, which docs/extending.md refers to.
#include "solvers/solver_fixture.hpp"
#include "solvers/solver_setup.hpp"

namespace sparsa::detail::solvers {

/// Preconditioned steepest descent, for a Hermitian definite A.
struct SteepestDescent final : KrylovMethod {
  using KrylovMethod::KrylovMethod;

  void start() override {
    run(z = m * r, rho = dot(r, z), rr = squared_norm(r));
    measure_weighted_residual();
    run(begin_history(rr));
  }

  void iterate() override {
    multiply(z, q);
    run(curvature = dot(z, q));
    run(alpha = rho / curvature, require(isfinite(alpha)), x += scale * alpha * z, r -= alpha * q, z = m * r,
        rho = dot(r, z), rr = squared_norm(r));
    measure_weighted_residual();
    run(test_convergence(rr));
  }

  DeviceVector z = m.make_result_vector();
  DeviceScalar alpha = space.make_scalar();
  DeviceScalar rho = space.make_scalar();
  DeviceScalar curvature = space.make_scalar();
  DeviceScalar rr = space.make_scalar();
};

template std::unique_ptr<KrylovMethod> make_method<SteepestDescent>(const MethodContext&);

}  // namespace sparsa::detail::solvers

namespace sparsa::test {
namespace {

TEST(CustomMethod, SolvesThroughDriver) {
  using namespace detail::solvers;
  const MethodEntry entry{"steepest_descent", make_method<SteepestDescent>};
  const Matrix a = from_dense({2, 2}, Array::copy_of({3.0, -1.0, -1.0, 2.0}));
  std::vector<double> b{1, 3};
  std::vector<double> x(2);
  const solve::Options options;
  SolverSetup setup(entry, a, options, Type::float64, Device(), false);
  EXPECT_TRUE(setup.solve(DenseMatrix::column(b), DenseMatrix::column(x), false, true).front().converged());
  EXPECT_THAT(x, testing::Pointwise(testing::DoubleNear(1e-7), {1.0, 2.0}));
}

}  // namespace
}  // namespace sparsa::test
