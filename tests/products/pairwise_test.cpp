// Compares unions and intersections of matrices with a reference based on std::map.
#include <map>

#include "support/structures.hpp"

namespace sparsa::test {
namespace {

using Positions = std::map<std::pair<int64_t, int64_t>, Number>;

Positions sum_by_position(const Triplets& triplets) {
  Positions sums;
  for (const auto& [row, column, value] : triplets.entries) sums[{row, column}] += value;
  return sums;
}

class Pairwise : public OnEachDevice {
 protected:
  /// Uses a non-commutative operator, so that swapped operands or a missed match change the result.
  void expect_merges(Triplets first, Triplets second, const Storage& second_storage = {}) {
    for (Triplets* triplets : {&first, &second}) {
      for (Entry& entry : triplets->entries) entry.value = 1 + random() % 9;
    }
    const Positions left = sum_by_position(first);
    const Positions right = sum_by_position(second);
    Positions either = right;
    std::vector<Entry> in_both;
    for (const auto& [position, value] : left) {
      const auto other = right.find(position);
      either[position] = other == right.end() ? value : 1000.0L * value - other->second;
      if (other != right.end()) in_both.push_back({position.first, position.second, either[position]});
    }
    std::vector<Entry> in_either;
    for (const auto& [position, value] : either) in_either.push_back({position.first, position.second, value});

    const Matrix a = to_matrix(first, {}, device);
    const Matrix b = to_matrix(second, second_storage, device);
    const Function op = [](auto x, auto y) { return 1000 * x - y; };
    EXPECT_TRUE(to_triplets(union_of(a, b, op)).entries == in_either);
    EXPECT_TRUE(to_triplets(intersection_of(a, b, op)).entries == in_both);

    std::vector<Entry> sums;
    first.entries.append_range(second.entries);
    for (const auto& [position, sum] : sum_by_position(first)) sums.push_back({position.first, position.second, sum});
    EXPECT_TRUE(to_triplets(union_of(a, b, ops::plus)).entries == sums);
  }

  Triplets generate_operand(int64_t max_per_row, int64_t bandwidth) {
    return generate_banded(shape, max_per_row, bandwidth, random);
  }

  Random random{11};
  Shape shape = is_quick() ? Shape{40, 50} : Shape{5000, 30'000};
};
TEST_ON_EACH_DEVICE(Pairwise);

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(Pairwise, MergesEqualOverlappingAndDisjointPatterns) {
  const Triplets a = generate_operand(12, 6);
  Triplets fewer = a;
  std::erase_if(fewer.entries, [&](const Entry& entry) { return entry.row == a.entries.back().row; });
  for (const Triplets& b : {a, fewer, generate_operand(12, 6), generate_operand(3, shape.columns), Triplets{shape}}) {
    expect_merges(a, b);
    expect_merges(b, a);
  }
}

TEST_LABELS(slow_on_pocl);
TEST_P(Pairwise, MergesLongRowsAmongEmptyRows) {
  Triplets a{shape};
  Triplets b{shape};
  for (const int64_t row : {int64_t{0}, shape.rows / 2, shape.rows - 1}) add_long_row(a, row, shape.columns, random);
  for (const int64_t row : {int64_t{0}, int64_t{1}, shape.rows - 1}) add_long_row(b, row, 2 * shape.columns, random);
  expect_merges(a, b);
}

TEST_LABELS(slow_on_pocl, slow_on_oclgrind);
TEST_P(Pairwise, MergesMixedFormatsAndTypes) {
  expect_merges(generate_operand(5, 9), generate_operand(5, 9), {.format = Format::csc, .offsets = Type::int64});
  expect_merges(generate_operand(5, 9), generate_operand(5, 9),
                {.values = Type::int32, .format = Format::coo, .indices = Type::int64});
}

TEST_P(Pairwise, ResultDoesNotAliasOperandAndUsesCurrentValues) {
  const Array columns = Array::copy_of({0, 2}, device);
  const Array values = Array::copy_of({1.0, 2.0}, device);
  const Matrix a = Matrix::csr({1, 3}, Array::copy_of({0, 2}, device), columns, values);
  EXPECT_FALSE(union_of(a, a, ops::plus).overlaps(columns));
  values.assign(Array::copy_of({3.0, 4.0}));
  EXPECT_THAT(union_of(a, a, ops::plus).values().to_vector<double>(), ElementsAre(6, 8));
}

}  // namespace
}  // namespace sparsa::test
