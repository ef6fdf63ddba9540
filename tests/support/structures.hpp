// Generators of the sparsity patterns that the planner distinguishes. All values are 1.
#pragma once

#include "support/reference.hpp"

namespace sparsa::test {

/// Fills the diagonals at `diagonal_offsets` (column - row), omitting one entry in twenty at random.
Triplets generate_diagonals(Shape shape, const std::vector<int64_t>& diagonal_offsets, Random& random);

/// Generates 0 to `max_per_row` entries per row, unsorted and with duplicates, in the `bandwidth` columns that start
/// at the scaled diagonal.
Triplets generate_banded(Shape shape, int64_t max_per_row, int64_t bandwidth, Random& random);

/// Replaces each entry of `nodes` with a dense `size` x `size` block.
Triplets expand_to_blocks(const Triplets& nodes, int64_t size);

/// Generates a pattern in which a few rows and columns have most of the entries, and many are empty.
Triplets generate_power_law(Shape shape, int64_t entries, Random& random);

void add_long_row(Triplets& triplets, int64_t row, int64_t length, Random& random);

}  // namespace sparsa::test
