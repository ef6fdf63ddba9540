#include <map>

#include "support/devices.hpp"

namespace sparsa::test {
namespace {

using Tensor = std::map<std::array<int32_t, 3>, double>;

Tensor to_tensor(const blocks::Specification& block) {
  Tensor tensor;
  for (const auto [i, j, k, coefficient] : block.tensor()) tensor[{i, j, k}] = coefficient;
  return tensor;
}

TEST(BlockSpecifications, LegendreTensorMatchesKnownValues) {
  const Tensor c = to_tensor(blocks::Galerkin(1, 3));
  for (const int32_t j : {0, 1, 2, 3}) EXPECT_EQ(c.at({0, j, j}), 1);
  EXPECT_NEAR(c.at({1, 1, 2}), 0.894427191, 1e-9);
  EXPECT_NEAR(c.at({2, 2, 2}), 0.638876565, 1e-9);
  EXPECT_NEAR(c.at({1, 2, 3}), 0.878310066, 1e-9);
  EXPECT_THAT(blocks::Galerkin(3, 2).terms(),
              ElementsAre(0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 2, 0, 0, 1, 1, 0, 1, 0, 1, 0, 2, 0, 0, 1, 1, 0, 0, 2));
}

TEST(BlockSpecifications, GalerkinTensorHasKnownSizeAndIsSymmetric) {
  const std::array<int, 5> sizes[] = {{3, 3, 20, 382, 216},       {5, 3, 56, 1941, 1051}, {8, 3, 165, 9837, 5181},
                                      {12, 3, 455, 42835, 22191}, {3, 5, 56, 4783, 2532}, {6, 5, 462, 172942, 88214}};
  for (const auto [variables, degree, size, nonzeros, stored] : sizes) {
    const blocks::Galerkin block(variables, degree);
    const Tensor c = to_tensor(block);
    EXPECT_EQ(block.size(), size);
    EXPECT_EQ(c.size(), nonzeros);
    EXPECT_EQ(std::ranges::count_if(c, [](const auto& term) { return term.first[1] >= term.first[2]; }), stored);
    EXPECT_TRUE(std::ranges::all_of(c, [&](const auto& term) {
      const auto [i, j, k] = term.first;
      return c.at({j, i, k}) == term.second && c.at({i, k, j}) == term.second;
    }));
  }
}

TEST(BlockSpecifications, SymmetricValuesAreWrappedDiagonals) {
  const auto get_value_indices = [](int64_t size) {
    std::vector<int32_t> row_by_row;
    for (const blocks::Term& term : blocks::symmetric(size).tensor()) row_by_row.push_back(term.value);
    return row_by_row;
  };
  EXPECT_THAT(get_value_indices(3), ElementsAre(0, 3, 5, 3, 1, 4, 5, 4, 2));
  EXPECT_THAT(get_value_indices(4), ElementsAre(0, 4, 8, 7, 4, 1, 5, 9, 8, 5, 2, 6, 7, 9, 6, 3));
}

TEST(BlockSpecifications, TracedFunctionExpandsToTensor) {
  const blocks::Specification block = blocks::traced(2, 2, [](auto a, auto x) {
    return std::vector{(a[0] - 2 * a[1]) * (x[0] + x[1] / 4), 0 - x[0] * a[1] * 3 + a[1] * x[0]};
  });
  EXPECT_EQ(to_tensor(block),
            (Tensor{{{0, 0, 0}, 1}, {{0, 0, 1}, 0.25}, {{0, 1, 0}, -2}, {{0, 1, 1}, -0.5}, {{1, 1, 0}, -2}}));
}

TEST(BlockSpecifications, RejectsInvalidArguments) {
  EXPECT_THROWS_WITH(InvalidArgument, blocks::Galerkin(0, 2), "1 to 4096 variables");
  EXPECT_THROWS_WITH(InvalidArgument, blocks::Galerkin(4000, 60), "the limit is 16777216");
  EXPECT_THROWS_WITH(InvalidArgument, blocks::dense({0, 2}), "rows, not 0");
  EXPECT_THROWS_WITH(InvalidArgument, blocks::symmetric(5000), "elements, not 25000000");
  EXPECT_THROWS_WITH(InvalidArgument, blocks::tensor({2, 2}, 1, {{0, 1, 0, 1}}), "term 0 is at (0, 1, 0), outside");
  EXPECT_THROWS_WITH(InvalidArgument, blocks::tensor({2, 2}, 1, {{1, 0, 0, NAN}}), "of x[0] in y[1] is nan");
  const auto squared = [](auto a, auto x) { return std::vector{a[0] * x[0], x[0] * x[0]}; };
  const auto shifted = [](auto a, auto x) { return std::vector{x[0] + a[0]}; };
  EXPECT_THROWS_WITH(InvalidArgument, blocks::traced(1, 1, squared), "y[1] of a traced block is not linear in x");
  EXPECT_THROWS_WITH(InvalidArgument, blocks::traced(1, 1, shifted), "y[0] of a traced block is not linear in x");
}

}  // namespace
}  // namespace sparsa::test
