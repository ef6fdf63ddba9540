#include <omp.h>

#include "products/operator_blocks/operator_product.hpp"
#include "support/structures.hpp"

namespace sparsa::test {
namespace {

class OperatorBlocks : public OnEachDevice {
 protected:
  /// An operator matrix, and its expansion with one scalar entry per tensor term.
  struct Case {
    OperatorMatrix matrix;
    Triplets terms;
  };

  Case make_case(Triplets graph, const blocks::Specification& block, Storage storage = {}) {
    const Type type = std::exchange(storage.values, Type::none);
    const Matrix pattern = to_matrix(graph, storage, device);
    const Numbers values = generate_numbers(pattern.nnz() * block.value_count(), type, random);
    const auto [height, width] = block.shape();
    Triplets terms{{graph.shape.rows * height, graph.shape.columns * width}};
    const std::vector<blocks::Term> tensor = block.tensor();
    for (int64_t e = 0; e < pattern.nnz(); ++e) {
      for (const auto [i, j, k, coefficient] : tensor) {
        terms.entries.push_back({graph.entries[e].row * height + i, graph.entries[e].column * width + k,
                                 values[e * block.value_count() + j] * static_cast<long double>(coefficient)});
      }
    }
    return {{pattern, block, to_array(values, type, device)}, terms};
  }

  void check_products(const Case& test_case, bool transposes = false) {
    const auto& [a, terms] = test_case;
    expect_products(a, terms, a.type(), random);
    if (transposes) expect_products(transposed(a), terms.transposed(), a.type(), random);
  }

  Triplets generate_graph(int64_t rows, int64_t max_per_row) {
    return generate_banded({is_quick() ? 3 : rows, 7}, max_per_row, 7, random);
  }

  blocks::Specification generate_tensor(Shape shape, int64_t values, int64_t count) {
    std::vector<blocks::Term> terms;
    const auto random_below = [&](int64_t bound) { return static_cast<int32_t>(random() % bound); };
    for (const Number coefficient : generate_numbers(count, Type::float32, random)) {
      terms.push_back({random_below(shape.rows), random_below(values), random_below(shape.columns),
                       static_cast<double>(coefficient.real())});
    }
    return blocks::tensor(shape, values, terms);
  }

  Random random{6};
};
TEST_ON_EACH_DEVICE(OperatorBlocks);

TEST_P(OperatorBlocks, MultipliesGalerkinBlocks) {
  check_products(make_case(generate_graph(20, 40), blocks::Galerkin(3, 3)));
  if (is_quick()) return;
  check_products(make_case(generate_graph(5, 9), blocks::Galerkin(8, 3, blocks::Basis::hermite),
                           {Type::float32, Format::coo, Type::int64, Type::int64}));
}

TEST_P(OperatorBlocks, MultipliesDenseAndSymmetricBlocks) {
  check_products(make_case(generate_graph(30, 9), blocks::dense({3, 10})), true);
  check_products(make_case(generate_graph(30, 9), blocks::symmetric(4), {Type::float32, Format::csc}));
  if (!is_quick()) check_products(make_case(generate_graph(3, 2), blocks::symmetric(301)));
}

TEST_P(OperatorBlocks, MultipliesSparseAndDenseCustomTensors) {
  check_products(make_case(generate_graph(20, 5), generate_tensor({7, 50}, 90, 40)));
  check_products(make_case(generate_graph(6, 12), generate_tensor({13, 21}, 35, is_quick() ? 700 : 3000)), !is_quick());
}

TEST_P(OperatorBlocks, TilesBlockLargerThanSharedMemory) {
  if (is_quick()) GTEST_SKIP() << "requires many terms";
  check_products(make_case(generate_graph(3, 6), generate_tensor({30'000, 9}, 5, 100'000)));
}

TEST_LABELS(kernel_sample);
TEST_P(OperatorBlocks, SumsLongRowInSegments) {
  Triplets skewed = generate_graph(4, 3);
  add_long_row(skewed, 1, is_quick() ? 520 : 1500, random);
  check_products(make_case(skewed, blocks::symmetric(3)));
  if (!is_quick()) check_products(make_case(skewed, blocks::Galerkin(2, 3)));
}

TEST_LABELS(slow_on_pocl);
TEST_P(OperatorBlocks, TensorCoreLayoutMatchesReference) {
  if (is_quick()) GTEST_SKIP() << "warp shuffles are slow on Oclgrind";
  const auto [a, terms] = make_case(generate_graph(6, 40), blocks::Galerkin(4, 3));
  const Numbers x = generate_numbers(a.shape().columns, a.type(), random);
  const Array y = Array::zeros(a.type(), a.shape().rows, device);
  for (const bool uses_tensor_cores : {false, true}) {
    detail::operator_products::multiply_operator_blocks(a, {1, to_array(x, a.type(), device), 0, y}, uses_tensor_cores);
    EXPECT_TRUE(is_product(y, 1, terms, x, 0, Numbers(y.size())));
  }
}

TEST_P(OperatorBlocks, AssembledCsrMatchesReference) {
  const auto [a, terms] = make_case(generate_graph(9, 4), generate_tensor({4, 3}, 5, 20), {Type::float64, Format::coo});
  EXPECT_EQ(to_csr(a).nnz(), a.nnz());
  const std::vector<double> dense = to_dense(to_csr(transposed(a))).to_vector<double>();
  std::vector<double> expected(dense.size());
  for (const auto& [row, column, value] : terms.entries) {
    expected[column * terms.shape.rows + row] += static_cast<double>(value.real());
  }
  EXPECT_THAT(dense, testing::Pointwise(testing::DoubleNear(1e-12), expected));
}

TEST_P(OperatorBlocks, HandlesStridesNansAndEmptyRows) {
  const blocks::Galerkin block(3, 3);
  std::vector<double> identities(2 * block.size());
  identities[0] = identities[block.size()] = 1;
  const OperatorMatrix a(Matrix::csr({3, 2}, array({0, 1, 1, 2}), array({1, 0})), block, array(identities));
  std::vector<double> x(4 * block.size(), 2);
  x[0] = NAN;
  const Array y = array(std::vector<double>(9 * block.size(), 7));
  multiply(a, array(x).slice(0, 40, 2), y.slice(0, 60, 3));
  const std::vector<double> result = y.to_vector<double>();
  for (int i = 0; i < 120; ++i) EXPECT_EQ(result[i], i % 3 != 0 ? 7 : i < 60 ? 2 : 0) << i;
  EXPECT_TRUE(std::isnan(result[120]));
}

TEST_P(OperatorBlocks, TracedBlockMayBeNonlinearInValues) {
  const blocks::Specification rotation = blocks::traced(2, 2, [](auto a, auto x) {
    return std::vector{a[1] * (cos(a[0]) * x[0] - sin(a[0]) * x[1]), select(a[1] > 2, x[0], x[1] / a[1])};
  });
  OperatorMatrix a(Matrix::coo({1, 1}, array({0}), array({0})), rotation, array({0.0, 2.0}));
  const OperatorMatrix transpose = transposed(a);
  const Array y = array({0.0, 0.0});
  multiply(a, array({3.0, 5.0}), y);
  EXPECT_THAT(y.to_vector<double>(), ElementsAre(6, 2.5));
  a.update_values(array({std::asin(1.0), 4.0}));
  multiply(transpose, array({3.0, 5.0}), y);
  EXPECT_THAT(y.to_vector<double>(), ElementsAre(testing::DoubleNear(5, 1e-14), testing::DoubleNear(-12, 1e-14)));
}

TEST_LABELS(slow_on_pocl);
TEST_P(OperatorBlocks, IsDeterministicForAnyThreadCount) {
  if (is_quick()) GTEST_SKIP() << "requires many rows";
  const OperatorMatrix a = make_case(generate_graph(300, 40), blocks::Galerkin(3, 3)).matrix;
  const Array x = to_array(generate_numbers(a.shape().columns, a.type(), random), a.type(), device);
  const int threads = omp_get_max_threads();
  std::vector<std::vector<double>> results;
  for (const int count : {1, 5, threads}) {
    omp_set_num_threads(count);
    const Array y = Array::uninitialized(a.type(), a.shape().rows, device);
    multiply(a, x, y);
    results.push_back(y.to_vector<double>());
  }
  EXPECT_TRUE(results[0] == results[1] && results[0] == results[2]);
}

TEST_P(OperatorBlocks, RejectsInvalidArguments) {
  const Matrix one = Matrix::coo({1, 1}, array({0}), array({0}));
  const blocks::Specification block = blocks::symmetric(2);
  EXPECT_THROWS_WITH(InvalidArgument, OperatorMatrix(one, block, array({1.0, 2.0})), "1 entries need 3 values each");
  EXPECT_THROWS_WITH(InvalidArgument, OperatorMatrix(one, block, array({1, 2, 3})), "float32 or float64, not int32");
  const OperatorMatrix a(one, block, array({1.0, 2.0, 3.0}));
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, array({1.0}), array({1.0, 1.0})), "a 2 x 2 matrix needs x of 2");
  EXPECT_THROWS_WITH(InvalidArgument, multiply(a, array({1.0, 1.0}), a.values().slice(0, 2)), "y overlaps");
  EXPECT_THROWS_WITH(InvalidArgument, mean(a), "Galerkin blocks");
}

}  // namespace
}  // namespace sparsa::test
