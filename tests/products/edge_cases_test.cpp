// Edge cases that sparse libraries have got wrong, each run with every direct method and with plans.
#include <omp.h>

#include <cstring>

#include "support/structures.hpp"

namespace sparsa::test {
namespace {

constexpr Number i(0, 1);
const Triplets m{{2, 2}, {{0, 0, 1}, {0, 1, 2}, {1, 1, 3}}};

enum class Op : std::uint8_t { none, transpose, adjoint };

using Multiply = std::function<void(Scalar alpha, const Array& x, Scalar beta, const Array& y)>;

class ProductCases : public OnEachDevice {
 protected:
  template <class Operator>
  static Operator apply(Op op, const Operator& a) {
    return op == Op::none ? a : op == Op::transpose ? transposed(a) : adjoint(a);
  }

  static void for_each_method(const Matrix& a, Op op, const std::function<void(const Multiply&)>& check) {
    const Matrix direct = apply(op, a);
    for (const Method method : {Method::balanced, Method::warp_per_row}) {
      SCOPED_TRACE(method == Method::balanced ? "balanced" : "warp per row");
      check([&](Scalar alpha, const Array& x, Scalar beta, const Array& y) {
        multiply(alpha, direct, x, beta, y, method);
      });
    }
    for (const Plan& packed : {plan(direct), apply(op, plan(a))}) {
      SCOPED_TRACE(packed.describe());
      check([&](Scalar alpha, const Array& x, Scalar beta, const Array& y) { multiply(alpha, packed, x, beta, y); });
    }
  }

  /// Expects op(A) x + beta old_y to equal `expected`, for x of all ones.
  void expect_product(const Matrix& a, Op op, const Numbers& old_y, int beta, const Numbers& expected) {
    const Type type = a.type() == Type::none ? Type::float64 : a.type();
    const Array ones = to_array(Numbers(apply(op, a).shape().columns, 1), type, device);
    for_each_method(a, op, [&](const Multiply& product) {
      const Array y = to_array(old_y, type, device);
      product(1, ones, beta, y);
      EXPECT_EQ(to_numbers(y), expected);
    });
  }

  void expect_product(const Matrix& a, const Numbers& expected, Op op = Op::none) {
    expect_product(a, op, Numbers(expected.size(), 7), 0, expected);
  }

  Matrix make_matrix(Triplets triplets, const Storage& storage = {}) { return to_matrix(triplets, storage, device); }
};
TEST_ON_EACH_DEVICE(ProductCases);

TEST_P(ProductCases, MultipliesSmallMatrixInEachFormat) {
  const Triplets a{{4, 4},
                   {{0, 0, 1}, {0, 1, 7}, {1, 1, 2}, {1, 2, 8}, {2, 0, 5}, {2, 2, 3}, {2, 3, 9}, {3, 1, 6}, {3, 3, 4}}};
  for (const Format format : {Format::csr, Format::csc, Format::coo}) {
    expect_product(make_matrix(a, {Type::float64, format}), {8, 10, 17, 10});
  }
}

TEST_P(ProductCases, BetaZeroOverwritesNanAndInfinity) {
  expect_product(make_matrix(m), Op::none, {NAN, INFINITY}, 0, {3, 3});
  expect_product(make_matrix(m), Op::transpose, {NAN, INFINITY}, 0, {1, 5});
  expect_product(make_matrix(m), Op::none, {1, 1}, 2, {5, 5});
}

TEST_P(ProductCases, MultipliesEmptyMatrices) {
  expect_product(make_matrix({{2, 0}}), {0, 0});
  expect_product(make_matrix({{0, 2}}), {0, 0}, Op::transpose);
  expect_product(make_matrix({{0, 0}}), {});
  const Array no_indices = Array::view(static_cast<const int*>(nullptr), 0, device);
  const Array no_values = Array::view(static_cast<const double*>(nullptr), 0, device);
  expect_product(Matrix::csr({2, 2}, array({0, 0, 0}), no_indices, no_values), {0, 0});
  expect_product(Matrix::coo({2, 2}, no_indices, no_indices, no_values), {0, 0});
}

TEST_P(ProductCases, MultipliesColumnOrderedCoo) {
  expect_product(make_matrix({{3, 3}, {{0, 0}, {1, 0}, {2, 0}, {1, 1}, {2, 1}, {2, 2}}}, {Type::none, Format::coo}),
                 {1, 2, 3});
}

TEST_P(ProductCases, SumsDuplicateEntries) {
  expect_product(make_matrix({{1, 3}, {{0, 1, 1}, {0, 1, 2}, {0, 1, 3}, {0, 1, 4}, {0, 1, 5}}}), {15});
}

TEST_P(ProductCases, AdjointConjugatesAndTransposeDoesNot) {
  const Matrix a = make_matrix({{2, 2}, {{0, 0, i}, {0, 1, 2}, {1, 1, 3.0L * i}}}, {Type::complex128});
  expect_product(a, {-i, 2.0L - 3.0L * i}, Op::adjoint);
  expect_product(a, {i, 2.0L + 3.0L * i}, Op::transpose);
  expect_product(adjoint(a), {2.0L + i, 3.0L * i}, Op::adjoint);
}

TEST_P(ProductCases, SupportsUnalignedArraysAndStridedVectors) {
  const Matrix a = Matrix::csr({2, 2}, array({9, 0, 2, 3}).slice(1, 3), array({9, 0, 1, 1}).slice(1, 3),
                               array({9.0, 1.0, 2.0, 3.0}).slice(1, 3));
  for_each_method(a, Op::none, [&](const Multiply& product) {
    const Array y = array(std::vector<double>(6, 7));
    product(1, array({9.0, 1.0, 1.0}).slice(1, 2), 0, y.slice(1, 2, 3));
    EXPECT_THAT(y.to_vector<double>(), ElementsAre(7, 3, 7, 7, 3, 7));
    product(1, array({10.0, 9.0, 1.0}).slice(2, 2, -2), 0, y.slice(5, 2, -1));
    EXPECT_THAT(y.to_vector<double>(), ElementsAre(7, 3, 7, 7, 30, 21));
  });
}

TEST_P(ProductCases, AlternatesBetweenMatrixAndTranspose) {
  const Array ones = array({1.0, 1.0});
  const Array y = array({0.0, 0.0});
  const auto alternate = [&](const auto& a) {
    for (int round = 0; round < (is_quick() ? 3 : 100); ++round) {
      multiply(a, ones, y);
      ASSERT_THAT(y.to_vector<double>(), ElementsAre(3, 3));
      multiply(transposed(a), ones, y);
      ASSERT_THAT(y.to_vector<double>(), ElementsAre(1, 5));
    }
  };
  alternate(make_matrix(m));
  alternate(plan(make_matrix(m)));
}

TEST_P(ProductCases, IntegersAreExact) {
  expect_product(make_matrix({{1, 1}, {{0, 0, 16777217}}}, {Type::int32}), {16777217});
  expect_product(make_matrix({{1, 1}, {{0, 0, 9007199254740993}}}, {Type::int64}), {9007199254740993});
}

TEST_P(ProductCases, MatrixAliasesValuesAndPlanCopiesThem) {
  const Array values = array({1.0, 2.0, 3.0});
  const Matrix a = Matrix::csr({2, 2}, array({0, 2, 3}), array({0, 1, 1}), values);
  const Plan p = plan(a);
  expect_product(a, {1, 5}, Op::transpose);
  values.assign(Array::copy_of({4.0, 5.0, 6.0}));
  expect_product(a, {4, 11}, Op::transpose);
  const Array y = array({0.0, 0.0});
  multiply(transposed(p), array({1.0, 1.0}), y);
  EXPECT_THAT(y.to_vector<double>(), ElementsAre(1, 5));
}

TEST_LABELS(slow_on_pocl);
TEST_P(ProductCases, MultipliesDiagonalMatrixWithDenseRow) {
  if (is_quick()) GTEST_SKIP() << "requires a large matrix";
  const int64_t n = 1'000'000;
  Triplets a{{n, n}};
  for (int64_t column = 0; column < n; ++column) a.entries.push_back({0, column});
  for (int64_t row = 1; row < n; ++row) a.entries.push_back({row, row});
  Numbers expected(n, 1);
  expected[0] = n;
  expect_product(make_matrix(a), expected);
}

TEST_P(ProductCases, ScattersTransposedProductInSeveralPartitions) {
  if (device.backend() != Backend::cpu) GTEST_SKIP() << "only the CPU scatters";
  Random random(3);
  for (const int64_t bandwidth : {20, 40'000, 200'000}) {  // The last has more partial sums than fit in the cache.
    Triplets triplets = generate_banded({30'000, std::max<int64_t>(bandwidth, 40'000)}, 20, bandwidth, random);
    add_long_row(triplets, 77, 100'000, random);
    randomize_values(triplets, Type::complex64, random);
    const Matrix a = to_matrix(triplets, {Type::complex64}, device);
    expect_products(adjoint(a), triplets.transposed(true), Type::complex128, random);
  }
}

TEST_LABELS(slow_on_pocl);
TEST_P(ProductCases, IsDeterministicForAnyThreadCount) {
  if (is_quick()) GTEST_SKIP() << "requires a large matrix and many runs";
  Random random(1);
  Triplets triplets = generate_banded({2000, 2000}, 4, 2000, random);
  add_long_row(triplets, 3, 1'000'000, random);
  randomize_values(triplets, Type::float32, random);
  const Matrix a = make_matrix(triplets, {Type::float32});
  const Array x = to_array(generate_numbers(2000, Type::float32, random), Type::float32, device);
  const Array y = x.copy(device);
  const int threads = omp_get_max_threads();
  for (const Op op : {Op::none, Op::transpose}) {
    // The second pass builds new plans with another thread count.
    std::vector<std::vector<float>> first_results;
    for (const int planning_threads : {1, 3}) {
      omp_set_num_threads(planning_threads);
      std::size_t method_index = 0;
      for_each_method(a, op, [&](const Multiply& product) {
        for (int run = 0; run < 25; ++run) {
          omp_set_num_threads(1 + run % 4);
          product(1, x, 0, y);
          if (first_results.size() == method_index) first_results.push_back(y.to_vector<float>());
          ASSERT_EQ(y.to_vector<float>(), first_results[method_index]);
        }
        ++method_index;
      });
    }
  }
  omp_set_num_threads(threads);
}

}  // namespace
}  // namespace sparsa::test
