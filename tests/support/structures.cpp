#include "support/structures.hpp"

#include <algorithm>

namespace sparsa::test {
namespace {

int64_t random_below(int64_t bound, Random& random) { return static_cast<int64_t>(random() % bound); }

}  // namespace

Triplets generate_diagonals(Shape shape, const std::vector<int64_t>& diagonal_offsets, Random& random) {
  Triplets triplets{shape};
  for (int64_t row = 0; row < shape.rows; ++row) {
    for (const int64_t offset : diagonal_offsets) {
      if (row + offset >= 0 && row + offset < shape.columns && random_below(20, random) > 0) {
        triplets.entries.push_back({row, row + offset});
      }
    }
  }
  return triplets;
}

Triplets generate_banded(Shape shape, int64_t max_per_row, int64_t bandwidth, Random& random) {
  Triplets triplets{shape};
  for (int64_t row = 0; row < shape.rows && shape.columns > 0; ++row) {
    for (int64_t count = random_below(max_per_row + 1, random); count > 0; --count) {
      triplets.entries.push_back(
          {row, (row * shape.columns / shape.rows + random_below(bandwidth, random)) % shape.columns});
    }
  }
  return triplets;
}

Triplets expand_to_blocks(const Triplets& nodes, int64_t size) {
  Triplets triplets{{nodes.shape.rows * size, nodes.shape.columns * size}};
  for (const Entry& node : nodes.entries) {
    for (int64_t i = 0; i < size * size; ++i) {
      triplets.entries.push_back({node.row * size + i / size, node.column * size + i % size});
    }
  }
  return triplets;
}

Triplets generate_power_law(Shape shape, int64_t entries, Random& random) {
  const auto sample_index = [&](int64_t extent, double exponent) {
    const double fraction = std::pow(std::uniform_real_distribution<double>()(random), exponent);
    return static_cast<int64_t>(fraction * static_cast<double>(extent)) * 7919 % extent;
  };
  Triplets triplets{shape};
  for (int64_t i = 0; i < entries; ++i)
    triplets.entries.push_back({sample_index(shape.rows, 3), sample_index(shape.columns, 4)});
  return triplets;
}

void add_long_row(Triplets& triplets, int64_t row, int64_t length, Random& random) {
  for (int64_t i = 0; i < length; ++i) triplets.entries.push_back({row, random_below(triplets.shape.columns, random)});
}

}  // namespace sparsa::test
