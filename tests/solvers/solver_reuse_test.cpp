// Solver, reusable preconditioners, several right-hand sides and LinearOperator.
#include "device/context.hpp"
#include "solvers/solver_fixture.hpp"

namespace sparsa::test {
namespace {

class SolverReuse : public SolverFixture {
 protected:
  void expect_solution(const Triplets& a, const Numbers& b, const Array& solution) {
    EXPECT_LE(compute_relative_distance(multiply_reference(a, to_numbers(solution)), b), 1.01e-8);
  }

  /// Solves for `column_count` right-hand sides in column-major order, of which the second is zero and the third tiny.
  void expect_columns_solved(std::string_view method, Triplets entries, Type type, int64_t column_count) {
    solve::Solver solver(to_matrix(entries, {type}, device), method, {.restart = 5});
    const Shape shape{size, column_count};
    Numbers b = generate_numbers(size * column_count, type, random);
    for (int64_t i = size; i < 3 * size; ++i) b[i] *= i < 2 * size ? 0 : 0x1p-600L;
    const Array all_b = to_array(b, type, device);
    const Array all_x = to_array(Numbers(b.size(), NAN), type, device);
    const auto results = solver.solve(DenseMatrix::column_major(all_b, shape), DenseMatrix::column_major(all_x, shape));
    ASSERT_EQ(std::ssize(results), column_count);
    x = Array::uninitialized(type, size, device);
    for (int64_t column = 0; column < column_count; ++column) {
      const solve::Result single = solver.solve(all_b.slice(column * size, size), x);
      EXPECT_TRUE(results[column].converged()) << method << " " << column;
      EXPECT_LE(std::abs(results[column].iterations - single.iterations), 1) << method << " " << column;
      const Array solution = all_x.slice(column * size, size);
      if (column == 1) {
        EXPECT_EQ(to_numbers(solution), Numbers(size));
      } else {
        expect_solution(entries, Numbers(b.begin() + column * size, b.begin() + (column + 1) * size), solution);
      }
    }
  }

  Random random{1};
  int64_t size = is_quick() ? 11 : 1001;
};
TEST_ON_EACH_DEVICE(SolverReuse);

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(SolverReuse, SecondSolveAllocatesNothingAndRepeatsFirst) {
  Triplets entries = make_tridiagonal(size, -1, -1);
  const Matrix a = to_matrix(entries, {}, device);
  const Array b = to_array(generate_numbers(size, Type::float64, random), Type::float64, device);
  x = Array::uninitialized(Type::float64, size, device);
  const auto count_allocations = [&] {
    return device.context().pool().allocation_count() + Device().context().pool().allocation_count();
  };
  for (const std::string_view method : solve::list_methods()) {
    solve::Solver solver(a, method);
    const solve::Result first = solver.solve(b, x);
    const int64_t allocation_count = count_allocations();
    EXPECT_EQ(solver.solve(b, x).history, first.history) << method;
    EXPECT_EQ(count_allocations(), allocation_count) << method;
    EXPECT_TRUE(first.converged() && first.method == method && first.preconditioner == "jacobi") << method;
    EXPECT_EQ(solve::solve_system(a, b, x, method).history, first.history) << method;
  }
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(SolverReuse, SolverKeepsSnapshotUntilValuesAreUpdated) {
  Triplets entries = make_tridiagonal(size, -1, -1);
  const Matrix a = to_matrix(entries, {}, device);
  solve::Solver solver(a);
  preconditioners::Jacobi jacobi(a);
  const Numbers b = generate_numbers(size, Type::float64, random);
  const Array device_b = to_array(b, Type::float64, device);
  x = Array::uninitialized(Type::float64, size, device);

  Triplets nonsymmetric = make_tridiagonal(size, -2, 0.5, 3);
  const Matrix updated = to_matrix(nonsymmetric, {}, device);
  a.values().assign(Array::zeros(Type::float64, a.nnz()));
  EXPECT_EQ(solver.solve(device_b, x).method, "cg");
  expect_solution(entries, b, x);

  EXPECT_THROWS_WITH(InvalidArgument, solver.update_values(device_b), "update_values: expected");
  solver.update_values(updated.values());
  jacobi.update_values(updated.values());
  const solve::Result result = solver.solve(device_b, x);
  EXPECT_EQ(result.method, "bicgstab");
  expect_solution(nonsymmetric, b, x);
  EXPECT_EQ(solve::bicgstab(updated, device_b, x, {.preconditioner = jacobi}).history, result.history);
}

TEST_LABELS(kernel_sample);
TEST_P(SolverReuse, CgSolvesSeveralRightHandSides) {
  expect_columns_solved("cg", make_tridiagonal(size, -1, -1), Type::float64, is_quick() ? 3 : 9);
}

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(SolverReuse, OtherMethodsSolveSeveralRightHandSides) {
  expect_columns_solved("minres", make_tridiagonal(size, -1, -1), Type::float64, 3);
  expect_columns_solved("bicgstab", make_tridiagonal(size, -2, 0.5), Type::float64, 3);
  expect_columns_solved("gmres", make_tridiagonal(size, {1, 1}, {0.5, 1}), Type::complex128, 5);
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(SolverReuse, CustomOperatorNeedsOnlyItsProduct) {
  struct Squared final : LinearOperator::Implementation {
    explicit Squared(const LinearOperator& factor)
        : Implementation({.shape = factor.shape(), .type = factor.type(), .device = factor.properties().device}),
          factor(factor) {}

    void multiply(const Array& in, const Array& out) const override {
      const Array product = Array::uninitialized(out.type(), out.size(), out.device());
      factor.apply(in, product);
      factor.apply(product, out);
    }

    LinearOperator factor;
  };
  const LinearOperator a(std::make_shared<Squared>(make_matrix(2, {2, 1, 0, 3})));
  const Array y = array<double>({1, 0, 2, 0});
  a.apply(2, array<double>({1, 1}), 10, y.slice(0, 2, 2));
  EXPECT_THAT(y.to_vector<double>(), ElementsAre(28, 0, 38, 0));
  EXPECT_EQ(solve::Solver(a).solve(array<double>({9, 9}), x = array<double>({0, 0})).preconditioner, "none");
  EXPECT_THAT(x.to_vector<double>(), testing::Each(testing::DoubleNear(1, 1e-7)));
  EXPECT_THROWS_WITH(InvalidArgument, adjoint(a), "no function for its adjoint");
  EXPECT_THROWS_WITH(InvalidArgument, preconditioners::Jacobi{a}, "needs a matrix");
}

}  // namespace
}  // namespace sparsa::test
