#include <omp.h>

#include "solvers/solver_fixture.hpp"

namespace sparsa::test {
namespace {

class Solvers : public SolverFixture {};
TEST_ON_EACH_DEVICE(Solvers);

TEST_P(Solvers, CgConvergesFasterWithEachPreconditioner) {
  Triplets entries = make_tridiagonal(n, -1.5, -1.5);
  const Matrix a = to_matrix(entries, {}, device);
  const auto iterations = [&](const solve::Operator& op, const solve::Options& options) {
    return solve_and_check(solve::cg, op, entries, Type::float64, options).iterations;
  };
  const int64_t jacobi = iterations(a, {});
  const int64_t blocks = iterations(a, {.block_size = 7});
  EXPECT_LT(jacobi, iterations(a, {.preconditioner = Preconditioner::none}));
  EXPECT_LT(blocks, jacobi);
  if (is_quick()) return;
  EXPECT_EQ(iterations(plan(a), {}), jacobi);
  const BlockMatrix inverse = inverse_block_diagonal(block_diagonal(a, 7));
  const solve::Functions functions{a.shape(), [&](const Array& in, const Array& out) { multiply(a, in, out); }};
  EXPECT_EQ(iterations(functions, {.preconditioner = inverse}), blocks);
}

TEST_P(Solvers, BiCgStabSolvesNonsymmetricSystems) {
  Triplets entries = make_tridiagonal(n, -2, 0.5);
  const Matrix a = to_matrix(entries, {}, device);
  solve_and_check(solve::bicgstab, a, entries, Type::float64,
                  {.preconditioner = Preconditioner::block_jacobi, .block_size = 3});
  solve_and_check(solve::bicgstab, transposed(a), entries.transposed(), Type::float64);
  if (is_quick()) return;
  solve_and_check(solve::bicgstab, a, entries, Type::float64, {.preconditioner = Preconditioner::none});
  solve_and_check(solve::bicgstab, a, entries, Type::float64,
                  {.preconditioner = inverse_block_diagonal(block_diagonal(a, 7))});
}

TEST_LABELS(slow_on_pocl);
TEST_P(Solvers, SolveComplexSystems) {
  if (is_quick()) GTEST_SKIP() << "the kernels are the same";
  Triplets hermitian = make_tridiagonal(n, {1, 1}, {1, -1});
  solve_and_check(solve::cg, to_matrix(hermitian, {Type::complex128}, device), hermitian, Type::complex128);
  Triplets general = make_tridiagonal(n / 10, {1, 1}, {0.5, 1});
  const Matrix a = to_matrix(general, {Type::complex128}, device);
  solve_and_check(solve::bicgstab, adjoint(a), general.transposed(true), Type::complex128);
  solve_and_check(solve::cgnr, a, general, Type::complex128);
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Solvers, CgnrSolvesDampedLeastSquares) {
  Random random(2);
  const BlockList list = BlockList::generate_bundle(is_quick() ? 6 : 2500, is_quick() ? 3 : 11, Type::float64, random);
  const BlockMatrix j = list.to_block_matrix(device);
  const solve::Options options{.damping = array(std::vector<double>(j.shape().columns, 0.5))};
  const int64_t with_blocks = solve_and_check(solve::cgnr, j, list.to_triplets(), list.type, options).iterations;
  if (is_quick()) return;
  EXPECT_LT(with_blocks, solve_and_check(solve::cgnr, to_csr(j), list.to_triplets(), list.type, options).iterations);
}

TEST_P(Solvers, IterationCountIsIndependentOfRightHandSideScale) {
  if (is_quick()) GTEST_SKIP() << "the kernels are the same";
  Triplets entries = make_tridiagonal(100, -1, -1);
  const Matrix a = to_matrix(entries, {Type::float32}, device);
  const int64_t unscaled = solve_and_check(solve::cg, a, entries, Type::float32).iterations;
  for (const long double scale : {0x1p-90L, 0x1p90L}) {
    EXPECT_EQ(solve_and_check(solve::cg, a, entries, Type::float32, {}, scale).iterations, unscaled);
  }
}

TEST_P(Solvers, ResultsAreBitwiseEqualForAnyThreadCount) {
  if (is_quick()) GTEST_SKIP() << "it needs several parts";
  Triplets entries = make_tridiagonal(n, -1, -1);
  const Matrix a = to_matrix(entries, {}, device);
  const solve::Result first = solve_and_check(solve::cg, a, entries, Type::float64);
  const std::vector<double> solution = x.to_vector<double>();
  const int threads = omp_get_max_threads();
  omp_set_num_threads(threads + 1);
  EXPECT_EQ(solve_and_check(solve::cg, a, entries, Type::float64).history, first.history);
  omp_set_num_threads(threads);
  EXPECT_TRUE(x.to_vector<double>() == solution);
}

TEST_P(Solvers, ExactSolutionIsNotReportedAsBreakdown) {
  for (const auto method : {solve::cg, solve::cgnr, solve::bicgstab}) {
    x = array<double>({7, 7, 7, 7});
    const Matrix a = make_matrix(2, {2, 0, 0, 4});
    EXPECT_EQ(method(a, array<double>({2, 8}), x.slice(0, 2, 2), {}).iterations, 1);
    EXPECT_THAT(x.to_vector<double>(), ElementsAre(1, 7, 2, 7));
    EXPECT_EQ(method(a, array<double>({2, 8}), x.slice(0, 2, 2), {.uses_guess = true}).iterations, 0);
    EXPECT_TRUE(method(a, array<double>({0, 0}), x.slice(0, 2), {.uses_guess = true}).converged());
    EXPECT_THAT(x.to_vector<double>(), ElementsAre(0, 0, 2, 7));
  }
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(Solvers, FailureIsNeverReportedAsSuccess) {
  x = array<double>({0, 0});
  for (const auto method : {solve::cg, solve::bicgstab}) {
    EXPECT_FALSE(method(make_matrix(2, {1, 1, 1, 1}), array<double>({1, 2}), x, {.max_iterations = 8}).converged());
  }
  EXPECT_THROWS_WITH(InvalidArgument, std::ignore = solve::cgnr(make_matrix(1, {1e-170, 0}), array({1e-170}), x),
                     "A'b underflows");
  EXPECT_TRUE(solve::cgnr(make_matrix(2, {1, 1, 1, 1}), array({0.1, -0.1}), x).converged());
  const solve::Result indefinite = solve::cg(make_matrix(2, {0, 1, -1, 0}), array<double>({1, 0}), x);
  EXPECT_EQ(std::pair(indefinite.reason, indefinite.residual), std::pair(Reason::breakdown, 1.0));
  Triplets entries = make_tridiagonal(20, -1.9, -1.9);
  const Matrix a = to_matrix(entries, {}, device);
  const Array b = array(std::vector<double>(20, 0.1));
  const solve::Result truncated = solve::cg(a, b, x = Array::zeros(b.type(), 20, device), {.max_iterations = 3});
  EXPECT_EQ(std::pair(truncated.reason, truncated.iterations), std::pair(Reason::iteration_limit, int64_t{3}));
  EXPECT_NEAR(truncated.residual, compute_relative_distance(multiply_reference(entries, to_numbers(x)), to_numbers(b)),
              1e-12);
  if (!is_quick()) {
    EXPECT_EQ(solve::cg(a, b, x, {.rtol = 1e-19, .max_iterations = 5000}).reason, Reason::stagnation);
  }
}

TEST_LABELS(kernel_sample);
TEST_P(Solvers, PenaltyRowDoesNotMaskOtherResiduals) {
  const Matrix a = make_matrix(3, {1 + 1e10, -1, 0, -1, 2, -1, 0, -1, 1 + 1e10});
  for (const auto method : {solve::cg, solve::bicgstab, solve::cgnr}) {
    EXPECT_TRUE(method(a, array<double>({0, 0, 1e10}), x = array<double>({0, 0, 0}), {}).converged());
    EXPECT_THAT(x.to_vector<double>(), testing::Pointwise(testing::DoubleNear(1e-5), {0.0, 0.5, 1.0}));
  }
}

TEST_P(Solvers, BiCgStabRecoversFromInitialBreakdown) {
  for (const double corner : {1, 0}) {
    const Matrix a = make_matrix(2, {corner, 1, 2 * corner - 1, 0});  // The second is skew-symmetric.
    EXPECT_TRUE(solve::bicgstab(a, array<double>({0, 1}), x = array<double>({0, 0})).converged());
    EXPECT_THAT(x.to_vector<double>(), testing::Pointwise(testing::DoubleNear(1e-7), {2 * corner - 1, -corner}));
  }
}

TEST_P(Solvers, ResultIsNeverWorseThanInitialGuess) {
  const Matrix a = make_matrix(3, {1, 9, 0, -9, 1, 5, 0, -5, 1});
  const solve::Result result =
      solve::bicgstab(a, array<double>({1, 0, 0}), x = array<double>({0, 0, 0}), {.max_iterations = 1});
  EXPECT_LE(result.residual, 1);
  EXPECT_NEAR(compute_relative_distance(multiply_reference(to_triplets(a), to_numbers(x)), {1, 0, 0}), result.residual,
              1e-12);
}

TEST_P(Solvers, DivergenceReturnsNearBestIterate) {
  if (is_quick()) GTEST_SKIP() << "it takes hundreds of iterations";
  constexpr int64_t side = 20;
  Triplets laplacian{{side * side, side * side}};
  Numbers b(side * side, 1e-6);
  Random random(1);
  for (int64_t i = 0; i < side * side; ++i) {
    for (const int64_t j : {i % side > 0 ? i - 1 : -1, i - side}) {
      if (j < 0) continue;
      laplacian.entries.insert(laplacian.entries.end(), {{i, i, 1}, {j, j, 1}, {i, j, -1}, {j, i, -1}});
      const auto flow = static_cast<long double>(random() % 2000) / 1000 - 1;
      b[i] += flow;
      b[j] -= flow;
    }
  }
  x = Array::zeros(Type::float64, side * side, device);
  const solve::Result result = solve::cg(to_matrix(laplacian, {}, device), to_array(b, Type::float64, device), x);
  EXPECT_EQ(result.reason, Reason::divergence);
  EXPECT_LE(compute_relative_distance(multiply_reference(laplacian, to_numbers(x)), b),
            5e-6);  // The mean of b alone leaves 1e-6.
}

TEST_P(Solvers, ErrorNamesNonFiniteInput) {
  const Matrix a = make_matrix(2, {1, 0, NAN, 1});
  const Matrix identity = make_matrix(2, {1, 0, 0, 1});
  const Array b = array<double>({1, 1});
  const solve::Functions callback{a.shape(), [&](const Array& in, const Array& out) { multiply(a, in, out); }};
  x = array<double>({0, 0});
  for (const auto method : {solve::cg, solve::bicgstab, solve::cgnr}) {
    EXPECT_THROWS_WITH(InvalidArgument, std::ignore = method(a, b, x, {}), "A[1, 0] = nan");
    EXPECT_THROWS_WITH(InvalidArgument, std::ignore = method(identity, array<double>({1, INFINITY}), x, {}),
                       "b[1] = inf");
  }
  EXPECT_THROWS_WITH(InvalidArgument, std::ignore = solve::cg(callback, b, x), "in row 1");
  EXPECT_THROWS_WITH(InvalidArgument,
                     std::ignore = solve::cg(identity, b, array<double>({NAN, 0}), {.uses_guess = true}),
                     "x0[0] = nan");
}

TEST_P(Solvers, InvalidArgumentsAreRejected) {
  const Matrix a = make_matrix(2, {1, 0, 0, 1});
  const Array b = array<double>({1, 1});
  x = array<double>({0, 0});
  const auto cg = [](const solve::Operator& op, const Array& rhs, const Array& out,
                     const solve::Options& options = {}) { return solve::cg(op, rhs, out, options).reason; };
  EXPECT_THROWS_WITH(InvalidArgument, cg(make_matrix(1, {1, 1}), b, x), "must be square, not 1 x 2");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, b.slice(0, 1), x), "needs b of 2");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, b, b), "x overlaps b");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, array<float>({1, 1}), array<float>({1, 1})), "need vectors of float64");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, array<double>({1, INFINITY}), x), "b has an element that is infinite");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, b, x, {.rtol = NAN}), "rtol must be >= 0, got nan");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, b, x, {.restart = 0}), "restart must be from 1 to 10000, got 0");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, b, x, {.preconditioner = "ssor"}), "one of auto, none, jacobi");
  EXPECT_THROWS_WITH(InvalidArgument, solve::Solver(a, "qmr"), "method must be one of auto, cg");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, b, x, {.damping = b}), "only cgnr takes damping");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, b, x, {.preconditioner = make_matrix(1, {1})}), "preconditioner is 1 x 1");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, b, x, {.preconditioner = Preconditioner::block_jacobi}), "block_size");
  EXPECT_THROWS_WITH(InvalidArgument, cg(a, b, x, {.preconditioner = a, .block_size = 2}), "only for block Jacobi");
}

}  // namespace
}  // namespace sparsa::test
