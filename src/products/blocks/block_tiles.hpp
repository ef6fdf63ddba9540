// The GPU schedule of a block product. multiply_cells.cl defines its terms: sub-block, slice, tile, copy range and
// slot. The host builds the schedule from the structure alone, in three steps: partition_block_tiles,
// compute_staging_layout and plan_column_reduction.
#pragma once

#include <span>
#include <vector>

#include "products/blocks/partial_sum_reducer.hpp"

namespace sparsa::detail::block_products {

/// Where a lane writes its column sums of J'x. A value below `to_none` is an offset into the work-group's sums of hot
/// columns. The values must match the TO_* macros of multiply_cells.cl.
enum ColumnSumDestination : std::uint16_t { to_none = 0xfffc, to_scratch, to_result, to_previous_lane };

/// The number of consecutive hot-column sums of one work-group that are adjacent in scratch memory.
constexpr int64_t hot_sum_batch = 8;

/// A contiguous part of a cell, which one thread holds in registers.
struct SubBlock {
  int64_t position = 0;    ///< Index of the first value in the matrix's value array.
  int32_t column = 0;      ///< The first column.
  std::uint16_t slot = 0;  ///< The slot that receives the partial sum of the first row.
  std::uint8_t height = 0;
  std::uint8_t width = 0;

  // A shape code packs the height, 1 to 8, and the width, 1 to 16.
  static constexpr int shape_count = 9 << 4;
  [[nodiscard]] int shape() const { return height << 4 | (width - 1); }
};

/// Consecutive rows that one work-group processes. The layout must match `Tile` in multiply_cells.cl.
struct BlockTile {
  int32_t first_row = 0;
  int32_t rows = 0;
  int32_t slot_counts_offset = 0;  ///< Offset of the first row in `row_slot_counts`.
  int32_t scratch_offset = -1;     ///< Offset of the row sums in scratch memory if the rows span several tiles, or -1.
};

/// The capacity of a tile, for one device and value type.
struct BlockTileLimits {
  BlockTileLimits(const Device& device, Type type);

  int64_t element_bytes;
  int64_t packet_size;   ///< The number of elements in 16 bytes.
  int64_t shared_bytes;  ///< Shared memory available to a work-group.
  int group_size;
  int64_t max_sub_block_size;  ///< The number of values that a thread can hold in registers.
  int64_t max_sub_block_width;
  int64_t staged_bytes;  ///< Shared memory for the values and x of one tile.
  int64_t max_slots;
};

/// The sub-blocks of a matrix, ordered by tile, and within a tile grouped by shape and then by column.
struct BlockTilePartition {
  [[nodiscard]] std::span<const SubBlock> get_sub_blocks(int64_t tile) const {
    return std::span(sub_blocks)
        .subspan(sub_block_offsets[tile], sub_block_offsets[tile + 1] - sub_block_offsets[tile]);
  }

  /// Calls `visit(slice, sub_blocks)` for each slice of `tile`. `slice` is a global index, which starts at
  /// tile * warps_per_tile.
  template <class Visit>
  void for_each_slice(int64_t tile, const Visit& visit) const {
    int64_t slice = tile * warps_per_tile;
    for (std::span<const SubBlock> remaining = get_sub_blocks(tile); !remaining.empty(); ++slice) {
      std::size_t count = 1;
      while (count < std::min<std::size_t>(remaining.size(), warp_size) &&
             remaining[count].shape() == remaining[0].shape())
        ++count;
      visit(slice, remaining.first(count));
      remaining = remaining.subspan(count);
    }
  }

  [[nodiscard]] int64_t tile_count() const { return std::ssize(tiles); }
  [[nodiscard]] int64_t lane_count() const { return tile_count() * warps_per_tile * warp_size; }

  int64_t warps_per_tile = 0;
  std::vector<SubBlock> sub_blocks;
  std::vector<int64_t> sub_block_offsets{0};
  std::vector<BlockTile> tiles;
  std::vector<std::int16_t> row_slot_counts;  ///< Slots per row. Consecutive tiles share equal lists.
  int64_t max_rows = 0;                       ///< The maximum over all tiles, as are the next two.
  int64_t max_slots = 0;
  int64_t max_slots_per_row = 0;

  /// The partial sums and the indices of the rows that are too long for one tile.
  PartialSumReducer::IndexMap row_partials;
  std::vector<int32_t> split_rows;
};

/// Divides the cells into sub-blocks, and packs those into tiles that respect `limits`.
BlockTilePartition partition_block_tiles(const HostBlockStructure& blocks, const BlockTileLimits& limits);

/// Groups the sub-blocks of one tile by shape and then by column. The columns are ordered so that few straddle two
/// slices and few accesses to shared memory have bank conflicts.
void order_sub_blocks(std::span<SubBlock> sub_blocks, int64_t packet_size);

/// Whether the sub-blocks start in so few shared-memory banks that no order avoids conflicts. The kernel then swizzles.
bool has_unavoidable_bank_conflicts(std::span<const SubBlock> sub_blocks, int64_t packet_size);

/// The shared-memory layout of each tile's values and x. stage_cells.cl defines the bit fields of `copy_ranges` and
/// `slice_codes`.
struct StagingLayout {
  std::vector<int64_t> copy_ranges;          ///< `max_ranges_per_warp` elements per warp.
  std::vector<std::int16_t> staged_offsets;  ///< For each lane, the shared-memory offset of its sub-block.
  std::vector<int32_t> slice_codes;
  int64_t max_ranges_per_warp = 1;
  int64_t staged_size = 0;  ///< Shared memory that the largest tile needs, in elements.
};

/// `misalignment` is the offset of the value array from a 16-byte boundary, in elements.
StagingLayout compute_staging_layout(const BlockTilePartition& partition, const BlockTileLimits& limits,
                                     int64_t misalignment);

/// How the lanes' contributions to J'x are added up per column.
struct ColumnReductionPlan {
  std::vector<std::int16_t> destinations;      ///< A ColumnSumDestination for each lane.
  std::vector<int32_t> slice_scratch_offsets;  ///< The first partial sum of each slice.
  int64_t hot_sum_count = 0;                   ///< Hot-column sums per work-group.
  PartialSumReducer::IndexMap partials;
  std::vector<int32_t> reduced_columns;  ///< The columns that no lane stores directly to y.
};

/// Each of the `group_count` work-groups has shared memory for `hot_capacity` sums of hot columns.
ColumnReductionPlan plan_column_reduction(const BlockTilePartition& partition, int64_t column_count,
                                          int64_t group_count, int64_t hot_capacity);

}  // namespace sparsa::detail::block_products
