// Orders the sub-blocks of a tile to reduce shared-memory bank conflicts. Shared memory serves the 16-byte packets of 8
// lanes, or the hot-column sums of 16 lanes, in one transaction if they lie in different banks.
#include <algorithm>
#include <array>

#include "products/blocks/block_tiles.hpp"

namespace sparsa::detail::block_products {
namespace {

/// The number of sub-blocks that the greedy search examines for the cheapest next column.
constexpr int64_t column_search_window = 64;

/// Which of the eight 16-byte groups of banks holds the first value of `sub_block`.
unsigned get_bank_group(const SubBlock& sub_block, int64_t packet_size) {
  return sub_block.position >> ceil_log2(packet_size) & 7;
}

/// The state of the greedy assignment of one shape's sub-blocks to consecutive lanes.
struct LaneAssignment {
  /// Assigns the sub-blocks of one column to the next lanes. Returns the cost: 1 per bank conflict, plus a penalty for
  /// a poor fit in the slice.
  int append_column(std::span<const SubBlock> column, int64_t packet_size) {
    // A column that straddles two slices must be reduced through scratch memory, and a single free lane is the hardest
    // remainder to fill.
    const int64_t free_lanes = warp_size - lane_count % warp_size - std::ssize(column);
    int cost = free_lanes < 0 ? 100 : free_lanes == 1 && column.size() > 1 ? 50 : 0;
    const auto mark_bank = [&](unsigned& banks, unsigned bank) {
      cost += static_cast<int>(banks >> bank & 1);
      banks |= 1U << bank;
    };
    mark_bank(sum_banks, column[0].column & 15);
    for (const SubBlock& sub_block : column) {
      mark_bank(value_banks, get_bank_group(sub_block, packet_size));
      if (++lane_count % 8 == 0) value_banks = 0;
      if (lane_count % 16 == 0) sum_banks = 0;
    }
    return cost;
  }

  int64_t lane_count = 0;
  unsigned value_banks = 0;  ///< Bit mask of the banks used by the current 8 lanes.
  unsigned sum_banks = 0;    ///< Bit mask of the banks used by the current 16 lanes.
};

/// Greedily reorders the columns of `sub_blocks`, which have one shape and are sorted by column.
void order_columns_of_shape(std::span<SubBlock> sub_blocks, int64_t packet_size) {
  const auto get_column = [&](std::size_t first) {
    std::size_t end = first + 1;
    while (end < sub_blocks.size() && sub_blocks[end].column == sub_blocks[first].column) ++end;
    return sub_blocks.subspan(first, end - first);
  };
  LaneAssignment assignment;
  for (std::size_t first = 0; first < sub_blocks.size();) {
    std::span<SubBlock> best;
    int min_cost = INT32_MAX;
    for (std::size_t candidate = first;
         min_cost > 0 && candidate < std::min(sub_blocks.size(), first + column_search_window);) {
      const std::span<SubBlock> column = get_column(candidate);
      if (const int cost = LaneAssignment(assignment).append_column(column, packet_size); cost < min_cost)
        std::tie(min_cost, best) = std::pair(cost, column);
      candidate += column.size();
    }
    assignment.append_column(best, packet_size);
    std::rotate(&sub_blocks[first], best.data(), best.data() + best.size());
    first += best.size();
  }
}

}  // namespace

void order_sub_blocks(std::span<SubBlock> sub_blocks, int64_t packet_size) {
  std::ranges::sort(sub_blocks, {}, [](const SubBlock& sub_block) {
    return int64_t{sub_block.shape()} << 48 | int64_t{sub_block.column} << 16 | sub_block.slot;
  });
  while (!sub_blocks.empty()) {
    const auto end = std::ranges::upper_bound(sub_blocks, sub_blocks[0].shape(), {}, &SubBlock::shape);
    order_columns_of_shape({sub_blocks.begin(), end}, packet_size);
    sub_blocks = {end, sub_blocks.end()};
  }
}

bool has_unavoidable_bank_conflicts(std::span<const SubBlock> sub_blocks, int64_t packet_size) {
  std::array<std::array<int64_t, 8>, SubBlock::shape_count> values_by_bank{};
  int64_t total_values = 0;
  for (const SubBlock& sub_block : sub_blocks) {
    values_by_bank[sub_block.shape()][get_bank_group(sub_block, packet_size)] += sub_block.height * sub_block.width;
    total_values += sub_block.height * sub_block.width;
  }
  int64_t values_in_top_banks = 0;
  for (const auto& banks : values_by_bank) values_in_top_banks += std::ranges::max(banks);
  // True if over a third of the values belong to sub-blocks that start in the most used bank of their shape.
  return 3 * values_in_top_banks > total_values;
}

}  // namespace sparsa::detail::block_products
