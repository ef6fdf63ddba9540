// GMRES and MINRES.
#include "solvers/solver_fixture.hpp"

namespace sparsa::test {
namespace {

/// Returns min |b - A x| / |b| over the Krylov subspaces of dimension 0 to `count`, by modified Gram-Schmidt on A b, A²
/// b and so on in extended precision.
std::vector<double> compute_minimal_residuals(const Triplets& a, const Numbers& b, int count) {
  const auto project_out = [](const Numbers& unit, Numbers& vector) {
    Number overlap = 0;
    for (std::size_t i = 0; i < unit.size(); ++i) overlap += std::conj(unit[i]) * vector[i];
    for (std::size_t i = 0; i < unit.size(); ++i) vector[i] -= overlap * unit[i];
  };
  const auto compute_norm = [](const Numbers& vector) {
    long double sum = 0;
    for (const Number element : vector) sum += std::norm(element);
    return std::sqrt(sum);
  };
  std::vector<Numbers> basis;
  std::vector<double> residuals = {1};
  Numbers residual = b;
  while (std::ssize(basis) < count) {
    Numbers next = multiply_reference(a, basis.empty() ? b : basis.back());
    for (const Numbers& unit : basis) project_out(unit, next);
    const long double norm = compute_norm(next);
    for (Number& element : next) element /= norm;
    project_out(basis.emplace_back(next), residual);
    residuals.push_back(static_cast<double>(compute_norm(residual) / compute_norm(b)));
  }
  return residuals;
}

class MinimalResidual : public SolverFixture {
 protected:
  /// The diagonal has both signs.
  static Triplets make_indefinite(int64_t size, Number below, Number above) {
    Triplets a = make_tridiagonal(size, below, above);
    for (Entry& entry : a.entries) entry.value *= entry.row == entry.column && entry.row % 5 == 0 ? -1 : 1;
    return a;
  }

  void expect_minimal_history(decltype(&solve::cg) method, Triplets entries, Type type) {
    constexpr int count = 11;  // The basis then spans two tiles of a GPU's kernel.
    Random random(3);
    const Matrix a = to_matrix(entries, {type}, device);
    const Numbers b = generate_numbers(entries.shape.rows, type, random);
    x = Array::uninitialized(type, entries.shape.rows, device);
    const solve::Result result =
        method(a, to_array(b, type, device), x, {.max_iterations = count, .preconditioner = "none"});
    const std::vector<double> expected = compute_minimal_residuals(entries, b, count);
    EXPECT_THAT(result.history, testing::Pointwise(testing::DoubleNear(1e-9), expected));
    EXPECT_NEAR(compute_relative_distance(multiply_reference(entries, to_numbers(x)), b), expected.back(), 1e-9);
  }

  int64_t size = is_quick() ? 23 : 4999;
};
TEST_ON_EACH_DEVICE(MinimalResidual);

TEST_LABELS(kernel_sample);
TEST_P(MinimalResidual, RealResidualsAreMinimalOverKrylovSubspace) {
  expect_minimal_history(solve::gmres, make_indefinite(size, -2, 0.5), Type::float64);
  expect_minimal_history(solve::minres, make_indefinite(size, -1, -1), Type::float64);
}

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(MinimalResidual, ComplexResidualsAreMinimalOverKrylovSubspace) {
  expect_minimal_history(solve::gmres, make_indefinite(size, {1, 1}, {0.5, 1}), Type::complex128);
  expect_minimal_history(solve::minres, make_indefinite(size, {1, 1}, {1, -1}), Type::complex128);
}

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(MinimalResidual, GmresRestartsWithEachPreconditioner) {
  Triplets entries = make_tridiagonal(size, -2, 0.5);
  const Matrix a = to_matrix(entries, {}, device);
  const auto count_iterations = [&](decltype(&solve::cg) method, const solve::Options& options) {
    return solve_and_check(method, a, entries, Type::float64, options).iterations;
  };
  const int64_t restarted = count_iterations(solve::gmres, {.restart = 4});
  EXPECT_GT(restarted, 4);
  EXPECT_LE(count_iterations(solve::gmres, {}), restarted);
  EXPECT_EQ(count_iterations(solve::fgmres, {.restart = 4}), restarted);
  EXPECT_LT(count_iterations(solve::gmres, {.block_size = 7, .restart = 4}), restarted);
}

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(MinimalResidual, GmresAcceptsInnerSolveAsPreconditioner) {
  Triplets entries = make_tridiagonal(size, -2, 0.5);
  const Matrix a = to_matrix(entries, {}, device);
  solve::Solver inner(a, "gmres", {.max_iterations = 3});
  const solve::Functions inverse{a.shape(), [&](const Array& r, const Array& z) { std::ignore = inner.solve(r, z); }};
  const int64_t outer_iterations =
      solve_and_check(solve::gmres, a, entries, Type::float64, {.preconditioner = inverse}).iterations;
  EXPECT_LT(2 * outer_iterations, solve_and_check(solve::gmres, a, entries, Type::float64).iterations);
}

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(MinimalResidual, MinresSolvesIndefiniteSystemWithJacobi) {
  Triplets entries = make_indefinite(size, -1, -1);
  const Matrix a = to_matrix(entries, {}, device);
  EXPECT_LT(solve_and_check(solve::minres, a, entries, Type::float64).iterations,
            solve_and_check(solve::minres, a, entries, Type::float64, {.preconditioner = "none"}).iterations);
  x = array<double>({0, 0});
  const Matrix indefinite = make_matrix(2, {1, 0, 0, -1});
  EXPECT_EQ(solve::minres(indefinite, array<double>({1, 2}), x, {.preconditioner = indefinite}).reason,
            Reason::breakdown);
}

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(MinimalResidual, DegenerateSystemsEndWithTheRightReason) {
  const Matrix penalized = make_matrix(3, {1 + 1e20, -1, 0, -1, 2, -1, 0, -1, 1 + 1e20});
  for (const auto method : {solve::gmres, solve::minres}) {
    EXPECT_TRUE(method(penalized, array<double>({0, 0, 1e20}), x = array<double>({0, 0, 0}), {}).converged());
    EXPECT_THAT(x.to_vector<double>(), testing::Pointwise(testing::DoubleNear(1e-5), {0.0, 0.5, 1.0}));
    EXPECT_EQ(method(make_matrix(2, {2, 0, 0, 4}), array<double>({2, 0}), x = array<double>({7, 7}), {}).iterations, 1);
    EXPECT_THAT(x.to_vector<double>(), testing::Pointwise(testing::DoubleNear(1e-15), {1.0, 0.0}));
    const solve::Result inconsistent = method(make_matrix(2, {1, 1, 1, 1}), array<double>({1, 2}), x, {});
    EXPECT_FALSE(inconsistent.converged());
    EXPECT_LE(inconsistent.residual, 1);
  }
  // For a cyclic shift, the residual does not fall before the last iteration.
  const Matrix shift = make_matrix(3, {0, 0, 1, 1, 0, 0, 0, 1, 0});
  x = array<double>({0, 0, 0});
  EXPECT_EQ(solve::gmres(shift, array<double>({1, 0, 0}), x, {.restart = 2}).reason, Reason::stagnation);
  EXPECT_EQ(solve::gmres(shift, array<double>({1, 0, 0}), x).iterations, 3);
}

}  // namespace
}  // namespace sparsa::test
