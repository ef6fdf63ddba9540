// Decides how the contributions to each column of J'x are added up without atomics. A run is the sub-blocks of one
// slice that share a column; the warp reduces each run with shuffles.
//
//   - A column with a single run is stored directly to y.
//   - A column with many runs is hot: each work-group accumulates its runs in shared memory.
//   - All other runs, and the work-groups' hot sums, go to scratch memory, which a PartialSumReducer adds up.
#include <algorithm>
#include <utility>

#include "products/blocks/block_tiles.hpp"

namespace sparsa::detail::block_products {
namespace {

/// Usage of a range of `width` columns that sub-blocks span, stored at the index of its first column.
struct BlockColumnUsage {
  int32_t run_count = 0;
  int32_t last_tile = -1;
  std::uint16_t destination = to_scratch;
  std::uint8_t width = 0;
};

bool starts_column_run(std::span<const SubBlock> slice, std::size_t lane) {
  return lane == 0 || slice[lane].column != slice[lane - 1].column;
}

std::vector<BlockColumnUsage> count_column_runs(const BlockTilePartition& partition, int64_t column_count) {
  std::vector<BlockColumnUsage> usages(column_count);
  for (int64_t tile = 0; tile < partition.tile_count(); ++tile) {
    partition.for_each_slice(tile, [&](int64_t /*slice*/, std::span<const SubBlock> sub_blocks) {
      for (std::size_t lane = 0; lane < sub_blocks.size(); ++lane) {
        BlockColumnUsage& usage = usages[sub_blocks[lane].column];
        usage.run_count += starts_column_run(sub_blocks, lane) && usage.run_count < INT32_MAX ? 1 : 0;
        usage.width = sub_blocks[lane].width;
      }
    });
  }
  return usages;
}

/// Returns the columns with the most runs whose sums fit in `capacity`, in ascending order. Returns none if they
/// account for under 1/8 of the partial sums, which would not justify the shared memory.
std::vector<int32_t> select_hot_block_columns(const std::vector<BlockColumnUsage>& usages, int64_t group_count,
                                              int64_t capacity) {
  std::vector<int32_t> hot_columns;
  int64_t total_partials = 0;
  for (int32_t column = 0; column < std::ssize(usages); ++column) {
    if (usages[column].run_count > 2 * group_count) hot_columns.push_back(column);
    total_partials += int64_t{usages[column].run_count} * usages[column].width;
  }
  std::ranges::stable_sort(hot_columns, std::greater(), [&](int32_t column) { return usages[column].run_count; });
  int64_t hot_partials = 0;
  std::size_t count = 0;
  for (; count < hot_columns.size() && (capacity -= usages[hot_columns[count]].width) >= 0; ++count) {
    hot_partials += int64_t{usages[hot_columns[count]].run_count} * usages[hot_columns[count]].width;
  }
  hot_columns.resize(hot_partials >= total_partials / 8 ? count : 0);
  std::ranges::sort(hot_columns);
  return hot_columns;
}

}  // namespace

ColumnReductionPlan plan_column_reduction(const BlockTilePartition& partition, int64_t column_count,
                                          int64_t group_count, int64_t hot_capacity) {
  ColumnReductionPlan reduction;
  std::vector<BlockColumnUsage> usages = count_column_runs(partition, column_count);
  const std::vector<int32_t> hot_columns =
      select_hot_block_columns(usages, group_count, std::min<int64_t>(hot_capacity, to_none));
  PartialSumReducer::IndexMap group_partials;
  for (const int32_t column : hot_columns) {
    usages[column].destination = static_cast<std::uint16_t>(group_partials.append(column, usages[column].width));
  }
  reduction.hot_sum_count = std::ssize(group_partials.output_indices);
  // Scratch memory starts with the hot sums, interleaved over the work-groups in batches.
  for (int64_t first = 0; first < reduction.hot_sum_count; first += hot_sum_batch) {
    for (int64_t group = 0; group < group_count; ++group) {
      std::copy_n(&group_partials.output_indices[first], std::min(hot_sum_batch, reduction.hot_sum_count - first),
                  std::back_inserter(reduction.partials.output_indices));
    }
  }
  for (int32_t column = 0; column < column_count; ++column) {
    if (usages[column].run_count != 1) {
      reduction.reduced_columns.push_back(column);
    } else {
      usages[column].destination = to_result;
      column += usages[column].width - 1;
    }
  }

  reduction.destinations.resize(partition.lane_count());
  reduction.slice_scratch_offsets.resize(partition.lane_count() / warp_size);
  for (int32_t tile = 0; tile < partition.tile_count(); ++tile) {
    partition.for_each_slice(tile, [&](int64_t slice, std::span<const SubBlock> sub_blocks) {
      reduction.slice_scratch_offsets[slice] = static_cast<int32_t>(reduction.partials.output_indices.size());
      for (std::size_t lane = 0; lane < sub_blocks.size(); ++lane) {
        BlockColumnUsage& usage = usages[sub_blocks[lane].column];
        // Only the first run of a column in a tile may update its hot sum, because two warps would race.
        const std::uint16_t destination = !starts_column_run(sub_blocks, lane)           ? +to_previous_lane
                                          : std::exchange(usage.last_tile, tile) == tile ? +to_scratch
                                                                                         : usage.destination;
        if (destination == to_scratch) reduction.partials.append(sub_blocks[lane].column, usage.width);
        reduction.destinations[slice * warp_size + lane] = static_cast<std::int16_t>(destination);
      }
    });
  }
  return reduction;
}

}  // namespace sparsa::detail::block_products
