#include "sparsa/products/blocks.hpp"

#include <omp.h>

#include <map>

#include "device/context.hpp"
#include "support/blocks.hpp"

namespace sparsa::test {
namespace {

class BlockProducts : public OnEachDevice {
 protected:
  void check_products(const BlockList& list) {
    const BlockMatrix j = list.to_block_matrix(device);
    const Triplets entries = list.to_triplets();
    EXPECT_EQ(j.nnz(), std::ssize(entries.entries));
    expect_products(j, entries, list.type, random);
    expect_products(adjoint(j), entries.transposed(true), list.type, random);
    expect_normal_product(j, entries);
  }

  /// Returns J'J + D² with one unmerged term per pair of entries in a row, so that the error bound counts every term.
  static Triplets expand_normal_matrix(const Triplets& j, const Numbers& damping) {
    Triplets normal{{j.shape.columns, j.shape.columns}};
    for (std::size_t first = 0, end = 0; first < j.entries.size(); first = end) {
      while (end < j.entries.size() && j.entries[end].row == j.entries[first].row) ++end;
      for (std::size_t a = first; a < end; ++a) {
        for (std::size_t b = first; b < end; ++b) {
          normal.entries.push_back(
              {j.entries[a].column, j.entries[b].column, std::conj(j.entries[a].value) * j.entries[b].value});
        }
      }
    }
    for (int64_t i = 0; i < std::ssize(damping); ++i) normal.entries.push_back({i, i, std::norm(damping[i])});
    return normal;
  }

  void expect_normal_product(const BlockMatrix& j, const Triplets& entries) {
    const int64_t size = j.shape().columns;
    const Numbers x = generate_numbers(size, j.type(), random);
    const Numbers damping = generate_numbers(size, j.type(), random);
    const Array y = to_array(Numbers(size, NAN), j.type(), device);
    multiply_normal(j, to_array(damping, j.type(), device), to_array(x, j.type(), device), y);
    EXPECT_TRUE(is_product(y, 1, expand_normal_matrix(entries, damping), x, 0, Numbers(size)));
  }

  BlockList generate_bundle(Type type = Type::float64) {
    return BlockList::generate_bundle(is_quick() ? 50 : 2500, is_quick() ? 4 : 11, type, random);
  }

  Random random{static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed))};
  int64_t block_count = is_quick() ? 25 : 400;
};
TEST_ON_EACH_DEVICE(BlockProducts);

TEST_LABELS(slow_on_pocl);
TEST_P(BlockProducts, MultipliesBundleAdjustmentJacobian) { check_products(generate_bundle()); }

TEST_LABELS(kernel_sample);
TEST_P(BlockProducts, MultipliesMixedBlockSizes) {
  check_products(BlockList::generate_mixed({block_count, 30}, {1, 3, 4}, {1, 2, 7}, 6, Type::float32, random));
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(BlockProducts, MultipliesLargeComplexCellsInRowsLongerThanTile) {
  check_products(BlockList::generate_mixed({is_quick() ? 2 : 5, 12}, {2, 9}, {4, 26}, is_quick() ? 9 : 20,
                                           Type::complex128, random));
}

TEST_P(BlockProducts, MultipliesMatrixWithoutCells) {
  check_products(BlockList({3, 700}, {2}, {}, Type::float64, random));
  check_products(BlockList({}, {2}, {}, Type::float64, random));
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(BlockProducts, MultipliesColumnRangesWithUnalignedValuesAndStridedVectors) {
  BlockList list = generate_bundle();
  const int points = static_cast<int>(std::ranges::count(list.column_sizes, 3));
  Numbers shifted = list.values;
  shifted.insert(shifted.begin(), NAN);
  const BlockMatrix j(list.row_sizes, list.column_sizes, {list.rows, list.columns, list.positions},
                      to_array(shifted, list.type, device).slice(1, std::ssize(list.values)));
  Triplets e = list.to_triplets();
  Triplets f = e;
  std::erase_if(e.entries, [&](const Entry& entry) { return entry.column >= 3 * points; });
  std::erase_if(f.entries, [&](const Entry& entry) { return entry.column < 3 * points; });
  for (Entry& entry : f.entries) entry.column -= 3 * points;
  f.shape.columns -= e.shape.columns = 3 * points;
  expect_products(j.column_blocks(0, points), e, list.type, random);

  const Numbers x = generate_numbers(2 * f.shape.rows, list.type, random);
  Numbers odd_x;
  for (std::size_t i = 1; i < x.size(); i += 2) odd_x.push_back(x[i]);
  const Array y = to_array(Numbers(3 * f.shape.columns, 7), list.type, device);
  multiply(transposed(j.column_blocks(points, std::ssize(list.column_sizes))),
           to_array(x, list.type, device).slice(1, f.shape.rows, 2), y.slice(0, f.shape.columns, 3));
  EXPECT_TRUE(is_product(y.slice(0, f.shape.columns, 3), 1, f.transposed(), odd_x, 0, Numbers(f.shape.columns)));
  EXPECT_THAT(y.slice(1, f.shape.columns, 3).to_vector<double>(), testing::Each(7));
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(BlockProducts, IsDeterministicAndDoesNotAllocate) {
  const BlockMatrix j = generate_bundle().to_block_matrix(device);
  const Array x = to_array(generate_numbers(j.shape().columns, j.type(), random), j.type(), device);
  const Array y = Array::zeros(j.type(), x.size(), device);
  multiply_normal(j, {}, x, y);
  const std::vector<double> first = y.to_vector<double>();
  const int64_t allocations = device.context().pool().allocation_count();
  const int threads = omp_get_max_threads();
  for (int run = 1; run <= (is_quick() ? 1 : 10); ++run) {
    omp_set_num_threads(1 + run % 3);
    multiply_normal(j, {}, x, y);
    EXPECT_TRUE(y.to_vector<double>() == first);
  }
  omp_set_num_threads(threads);
  EXPECT_EQ(device.context().pool().allocation_count(), allocations);
}

TEST_P(BlockProducts, ComputesColumnNormsBlockDiagonalAndInverse) {
  const BlockList list = BlockList::generate_mixed({block_count, 6}, {1, 3}, {1, 2, 5}, 4, Type::complex128, random);
  const BlockMatrix j = list.to_block_matrix(device);
  const int64_t size = j.shape().columns;
  const Numbers damping = generate_numbers(size, list.type, random);
  std::vector<int> block_index;
  for (std::size_t block = 0; block < list.column_sizes.size(); ++block) {
    block_index.insert(block_index.end(), list.column_sizes[block], static_cast<int>(block));
  }
  std::map<std::pair<int64_t, int64_t>, Number> sums;
  for (const Entry& term : expand_normal_matrix(list.to_triplets(), damping).entries) {
    if (block_index[term.row] == block_index[term.column]) sums[{term.row, term.column}] += term.value;
  }
  const auto expect_near = [](Number actual, Number expected) { EXPECT_LT(std::abs(actual - expected), 1e-11); };

  EXPECT_TRUE(to_numbers(sparsa::diagonal(adjoint(j))) == to_numbers(sparsa::diagonal(to_csr(adjoint(j)))));
  const Numbers norms = to_numbers(squared_column_norms(j));
  for (int64_t i = 0; i < size; ++i) expect_near(norms[i] + std::norm(damping[i]), sums[{i, i}]);
  const BlockMatrix diagonal = normal_block_diagonal(j, to_array(damping, list.type, Device()));
  for (const Entry& entry : to_triplets(to_csr(diagonal)).entries)
    expect_near(entry.value, sums[{entry.row, entry.column}]);
  Numbers identity(size * size);
  for (const Entry& entry : to_triplets(to_csr(inverse_block_diagonal(diagonal))).entries) {
    for (int64_t k = 0; k < size; ++k) identity[entry.row * size + k] += entry.value * sums[{entry.column, k}];
  }
  for (int64_t i = 0; i < size * size; ++i) expect_near(identity[i], i % (size + 1) == 0 ? 1 : 0);
}

TEST_P(BlockProducts, InversePivotsAndRejectsSingularBlocks) {
  const auto make_block_diagonal = [&](double last) {
    return block_diagonal(from_dense({3, 3}, array<double>({0, 2, 9, 4, 0, 9, 9, 9, last})), 2);
  };
  EXPECT_THAT(inverse_block_diagonal(make_block_diagonal(8)).values().to_vector<double>(),
              ElementsAre(0, 0.25, 0.5, 0, 0.125));
  EXPECT_THAT(block_diagonal(transposed(make_block_diagonal(8))).values().to_vector<double>(),
              ElementsAre(0, 4, 2, 0, 8));
  EXPECT_THROWS_WITH(InvalidArgument, inverse_block_diagonal(make_block_diagonal(INFINITY)), "not finite");
  EXPECT_THROWS_WITH(InvalidArgument, inverse_block_diagonal(make_block_diagonal(0)),
                     "block 1, from row 2, is singular");
  EXPECT_THROWS_WITH(InvalidArgument,
                     block_diagonal(BlockList({1, 2}, {2, 1}, {}, Type::float64, random).to_block_matrix(device)),
                     "must have the same sizes");
}

}  // namespace
}  // namespace sparsa::test
