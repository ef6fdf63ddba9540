#include <numeric>

#include "device/staging.hpp"
#include "support/blocks.hpp"

namespace sparsa::test {
namespace {

class BlockMatrices : public OnEachDevice {
 protected:
  /// Returns a 3 x 5 matrix of three cells. The arguments override the cells.
  BlockMatrix make_example(const std::vector<int>& rows = {0, 1, 0}, const std::vector<int>& columns = {0, 1, 2},
                           const std::vector<int>& positions = {0, 4, 5}) {
    return {array({2, 1}), array({2, 1, 2}), {rows, columns, positions}, values};
  }

  Array values = array<double>({1, 2, 3, 4, 5, 6, 7, 8, 9});
  Random random{static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed))};
};
TEST_ON_EACH_DEVICE(BlockMatrices);

TEST_P(BlockMatrices, CsrViewMatchesExample) {
  CsrView view(make_example());
  EXPECT_EQ(view.matrix().shape(), (Shape{3, 5}));
  EXPECT_THAT(view.matrix().offsets().to_vector<int>(), ElementsAre(0, 4, 8, 9));
  EXPECT_THAT(view.matrix().columns().to_vector<int>(), ElementsAre(0, 1, 3, 4, 0, 1, 3, 4, 2));
  EXPECT_THAT(view.matrix().values().to_vector<double>(), ElementsAre(1, 2, 6, 7, 3, 4, 8, 9, 5));
  EXPECT_THAT(view.permutation().to_vector<int>(), ElementsAre(0, 1, 4, 5, 8, 2, 3, 6, 7));
  view.update_values(values.slice(8, 9, -1));
  EXPECT_THAT(view.matrix().values().to_vector<double>(), ElementsAre(9, 8, 4, 3, 7, 6, 2, 1, 5));
  view.update_values(view.matrix().values());
  EXPECT_THAT(view.matrix().values().to_vector<double>(), ElementsAre(9, 8, 6, 2, 4, 3, 1, 5, 7));
}

TEST_LABELS(slow_on_oclgrind);
TEST_P(BlockMatrices, RejectsInvalidCells) {
  EXPECT_THROWS_WITH(InvalidArgument, make_example({0, 2, 0}), "cell 1 has row block 2, but there are 2 row blocks");
  EXPECT_THROWS_WITH(InvalidArgument, make_example({0, 1, 0}, {0, 1, -1}), "cell 2 has column block -1");
  EXPECT_THROWS_WITH(InvalidArgument, make_example({0, 1, 0}, {0, 1, 2}, {0, 9, 5}), "cell 1 has position 9");
  EXPECT_THROWS_WITH(InvalidArgument, make_example({0, 1, 0}, {0, 1, 2}, {0, 4, 6}),
                     "the 4 values of cell 2 (row block 0, column block 2, position 6) run past the end of all 9");
  EXPECT_THROWS_WITH(InvalidArgument, make_example({0, 1, 0}, {0, 1, 2}, {0, 3, 5}),
                     "of cell 0 (row block 0, column block 0, position 0) overlap cell 1 (row block 1");
  EXPECT_THROWS_WITH(InvalidArgument, make_example({0, 1, 0}, {0, 1, 0}), "position 0) overlaps cell 2");
  EXPECT_THROWS_WITH(InvalidArgument, make_example({0, 1}), "3 column blocks for 2 cells");
  const Cells no_cells{array<int>({}), array<int>({}), array<int>({})};
  EXPECT_THROWS_WITH(InvalidArgument, BlockMatrix(array({1, 0}), array({1}), no_cells, values),
                     "row block 1 has size 0");
  EXPECT_THROWS_WITH(InvalidArgument, BlockMatrix(array({1}), array({1 << 30, 1 << 30}), no_cells, values),
                     "are too many");
  EXPECT_THROWS_WITH(InvalidArgument, BlockMatrix(array({1}), array({1}), no_cells, array({1})), "not int32");
  EXPECT_THROWS_WITH(InvalidArgument, make_example().update_values(values.slice(0, 8)),
                     "expected 9 values of float64, got 8");
  EXPECT_THROWS_WITH(InvalidArgument, std::ignore = make_example().column_blocks(2, 4), "first <= end <= 3");
}

TEST_P(BlockMatrices, ConstructsFromBsr) {
  const auto make_bsr = [&](Shape shape) {
    return BlockMatrix::bsr(shape, {1, 3}, array({0, 2, 2, 3}), array({1, 0, 1}), values);
  };
  EXPECT_THAT(to_dense(to_csr(make_bsr({3, 6}))).to_vector<double>(),
              ElementsAre(4, 5, 6, 1, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 8, 9));
  EXPECT_THROWS_WITH(InvalidArgument, make_bsr({3, 7}), "blocks of 1 x 3 do not tile a 3 x 7 matrix");
}

TEST_P(BlockMatrices, UpdatesAffectViewsButNotInputArray) {
  BlockMatrix j = make_example();
  const BlockMatrix f = transposed(j.column_blocks(1, 3));
  j.scale_columns(array<double>({1, 10, 100, -1, 0}));
  EXPECT_THAT(j.values().to_vector<double>(), ElementsAre(1, 20, 3, 40, 500, -6, 0, -8, 0));
  EXPECT_THAT(to_dense(to_csr(f)).to_vector<double>(), ElementsAre(0, 0, 500, -6, -8, 0, 0, 0, 0));
  j.update_values(Array::copy_of(std::vector<double>(9, 2)));
  EXPECT_THAT(to_csr(f).values().to_vector<double>(), testing::Each(2));
  make_example().update_values(j.values());
  EXPECT_THAT(values.to_vector<double>(), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9));
}

TEST_P(BlockMatrices, ViewsAndPlansAcceptValuesInBlockOrder) {
  BlockList list =
      BlockList::generate_mixed({is_quick() ? 20 : 200, 40}, {1, 2, 5}, {1, 3, 4}, 5, Type::float64, random);
  CsrView view(list.to_block_matrix(Device()), device);
  Plan packed = plan(list.to_block_matrix(Device()), device);
  for (const Device& source : {Device(), device}) {
    EXPECT_TRUE(to_triplets(view.matrix()).entries == list.to_triplets().entries);
    expect_products(packed, list.to_triplets(), list.type, random);
    expect_products(transposed(packed), list.to_triplets().transposed(), list.type, random);
    list.values = generate_numbers(std::ssize(list.values), list.type, random);
    view.update_values(to_array(list.values, list.type, source));
    packed.update_values(to_array(list.values, list.type, source));
  }
  EXPECT_TRUE(to_triplets(view.matrix()).entries == list.to_triplets().entries);
  expect_products(packed, list.to_triplets(), list.type, random);
}

// 2 x 1 cells on two diagonals. The cells of the superdiagonal come first in the values.
TEST_LABELS(slow_on_pocl);
TEST_P(BlockMatrices, LargeUpdatesStreamFromHost) {
  if (is_quick()) GTEST_SKIP() << "requires several staging chunks";
  const int blocks = static_cast<int>(detail::staging_chunk_bytes / 8 * 2 / 3);
  std::vector<int> rows(2 * blocks), columns(2 * blocks), positions(2 * blocks);
  for (int cell = 0; cell < 2 * blocks; ++cell) {
    rows[cell] = cell % blocks;
    columns[cell] = cell % blocks + (cell < blocks ? 1 : 0);
    positions[cell] = 2 * cell;
  }
  std::vector<double> numbers(4 * blocks, 0.1);
  const BlockMatrix on_host(Array::copy_of(std::vector(blocks, 2)), Array::copy_of(std::vector(blocks + 1, 1)),
                            {rows, columns, positions}, numbers);
  BlockMatrix j = on_host.to(device);
  CsrView view(on_host, device);
  Plan packed = plan(on_host, device);
  std::iota(numbers.begin(), numbers.end(), 0.5);
  j.update_values(numbers);
  view.update_values(numbers);
  packed.update_values(numbers);

  EXPECT_TRUE(j.values().to_vector<double>() == numbers);
  std::vector<double> x(blocks + 1), expected(2 * blocks);
  std::ranges::iota(x, 0);
  for (int row = 0; row < 2 * blocks; ++row)
    expected[row] = numbers[row] * x[row / 2 + 1] + numbers[2 * blocks + row] * x[row / 2];
  for (const bool is_planned : {false, true}) {
    const Array y = Array::zeros(Type::float64, 2 * blocks, device);
    is_planned ? multiply(packed, array(x), y) : multiply(view.matrix(), array(x), y);
    EXPECT_TRUE(y.to_vector<double>() == expected) << is_planned;
  }
}

TEST_P(BlockMatrices, StreamedUpdateDetectsConstantDiagonals) {
  if (is_quick()) GTEST_SKIP() << "requires several staging chunks";
  const int size = static_cast<int>(detail::staging_chunk_bytes / 8 * 3 / 2);
  std::vector<int> indices(size + 1);
  std::ranges::iota(indices, 0);
  std::vector<double> numbers(size, 0.1);
  Plan packed = plan(Matrix::csr({size, size}, array(indices), array(indices).slice(0, size), array(numbers)));
  const Array ones = array(std::vector<double>(size, 1));
  const Array y = Array::zeros(Type::float64, size, device);
  for (const double last : {0.3, 0.7}) {
    std::ranges::fill(numbers, 0.3);
    numbers.back() = last;
    packed.update_values(numbers);
    EXPECT_EQ(packed.describe().ends_with("constant values"), last == 0.3);
    multiply(packed, ones, y);
    EXPECT_TRUE(y.to_vector<double>() == numbers);
  }
}

}  // namespace
}  // namespace sparsa::test
