// Block matrices as host lists, for the reference implementation.
#pragma once

#include "support/reference.hpp"

namespace sparsa::test {

struct BlockList {
  /// Creates a cell at each (row block, column block). The cells' values are stored in random order, with up to
  /// `max_gap` unused elements between them.
  BlockList(std::vector<int> row_sizes, std::vector<int> column_sizes,
            const std::vector<std::pair<int, int>>& block_coordinates, Type type, Random& random, int max_gap = 2);

  /// Generates up to `max_per_row` cells per row block, with block sizes sampled from `heights` and `widths`.
  static BlockList generate_mixed(Shape blocks, const std::vector<int>& heights, const std::vector<int>& widths,
                                  int max_per_row, Type type, Random& random);

  /// Generates a bundle adjustment Jacobian. Each observation has a 2 x 3 point cell and a 2 x 9 camera cell.
  static BlockList generate_bundle(int points, int cameras, Type type, Random& random);

  [[nodiscard]] BlockMatrix to_block_matrix(const Device& device) const;

  /// Returns the scalar entries, sorted by row and then by column.
  [[nodiscard]] Triplets to_triplets() const;

  std::vector<int> row_sizes, column_sizes, rows, columns;
  std::vector<int64_t> positions;
  Type type;
  Numbers values;
};

}  // namespace sparsa::test
