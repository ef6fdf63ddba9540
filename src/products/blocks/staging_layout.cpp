// Computes the shared-memory layout of each tile. A run is a maximal sequence of sub-blocks that are adjacent in the
// value array. Each run stays contiguous in shared memory, and is divided into copy ranges, which are assigned to the
// warps round-robin. A line is 128 bytes.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/parallel.hpp"
#include "products/blocks/block_tiles.hpp"

namespace sparsa::detail::block_products {
namespace {

/// The target size of a copy range: slightly more than one warp's part of a full tile.
constexpr int64_t copy_range_bytes = 3200;

/// A run of at least this size gets the same offset within a line as it has in global memory, which costs up to one
/// line of padding. Shorter runs keep only their offset within a 16-byte packet.
constexpr int64_t long_run_bytes = 8192;

struct StagedBlockTile {
  std::vector<int64_t> copy_ranges;
  int64_t size = 0;  ///< In elements.
};

class StagingAllocator {
 public:
  StagingAllocator(const BlockTileLimits& limits, int64_t misalignment)
      : limits_(limits), misalignment_(misalignment) {}

  /// Allocates the `length` values that start at `position` in the value array, appends their copy ranges, and returns
  /// their offset in shared memory.
  int64_t add_run(int64_t position, int64_t length) {
    const int64_t bytes = length * limits_.element_bytes;
    const int64_t alignment = bytes >= long_run_bytes ? line_size() : limits_.packet_size;
    const int64_t offset = tile_.size + ((position + misalignment_ - tile_.size) & (alignment - 1));
    const int64_t count = divide_up(bytes, copy_range_bytes);
    for (int64_t i = 1, begin = 0; i <= count; ++i) {
      const int64_t end = i == count ? length : (offset + length * i / count) / line_size() * line_size() - offset;
      tile_.copy_ranges.push_back((position + begin) << 25 | (offset + begin) << 10 | (end - begin));
      begin = end;
    }
    tile_.size = offset + length;
    return offset;
  }

  /// Rounds the size up to whole lines, because swizzling may use any packet of the last line.
  StagedBlockTile finish() {
    tile_.size = round_up(tile_.size, line_size());
    return std::move(tile_);
  }

 private:
  [[nodiscard]] int64_t line_size() const { return 8 * limits_.packet_size; }

  const BlockTileLimits& limits_;
  int64_t misalignment_;
  StagedBlockTile tile_;
};

/// Lays out the values of `tile`, followed by the elements of x for each slice. Fills the tile's part of
/// `staging.staged_offsets` and `staging.slice_codes`.
StagedBlockTile compute_tile_layout(const BlockTilePartition& partition, int64_t tile, StagingAllocator allocator,
                                    StagingLayout& staging) {
  struct ValueSpan {
    int64_t position, end, lane;
  };
  std::vector<ValueSpan> spans;
  partition.for_each_slice(tile, [&](int64_t slice, std::span<const SubBlock> sub_blocks) {
    for (int64_t lane = slice * warp_size; const SubBlock& sub_block : sub_blocks) {
      spans.push_back({sub_block.position, sub_block.position + sub_block.height * sub_block.width, lane++});
    }
  });
  std::ranges::sort(spans, {}, &ValueSpan::position);
  for (std::size_t first = 0, end = 0; first < spans.size(); first = end) {
    for (++end; end < spans.size() && spans[end].position == spans[end - 1].end;) ++end;
    const int64_t position = spans[first].position;
    const int64_t offset = allocator.add_run(position, spans[end - 1].end - position);
    for (std::size_t i = first; i < end; ++i) {
      staging.staged_offsets[spans[i].lane] = static_cast<std::int16_t>(offset + spans[i].position - position);
    }
  }
  StagedBlockTile layout = allocator.finish();
  partition.for_each_slice(tile, [&](int64_t slice, std::span<const SubBlock> sub_blocks) {
    staging.slice_codes[slice] =
        static_cast<int32_t>(layout.size / 8 << 14 | sub_blocks.size() << 8 | sub_blocks[0].shape());
    layout.size += round_up(std::ssize(sub_blocks) * (sub_blocks[0].width | 1), 8);
  });
  return layout;
}

}  // namespace

StagingLayout compute_staging_layout(const BlockTilePartition& partition, const BlockTileLimits& limits,
                                     int64_t misalignment) {
  StagingLayout staging;
  staging.staged_offsets.resize(partition.lane_count());
  staging.slice_codes.resize(partition.lane_count() / warp_size);
  std::vector<StagedBlockTile> tiles(partition.tile_count());
  parallel_for(partition.tile_count(), [&](int64_t tile) {
    tiles[tile] = compute_tile_layout(partition, tile, {limits, misalignment}, staging);
  });
  for (const StagedBlockTile& tile : tiles) {
    staging.staged_size = std::max(staging.staged_size, tile.size);
    staging.max_ranges_per_warp =
        std::max(staging.max_ranges_per_warp,
                 ceil_power_of_two(divide_up(std::ssize(tile.copy_ranges), partition.warps_per_tile)));
  }
  staging.copy_ranges.resize(staging.slice_codes.size() * staging.max_ranges_per_warp);
  for (int64_t tile = 0; tile < partition.tile_count(); ++tile) {
    for (int64_t i = 0; i < std::ssize(tiles[tile].copy_ranges); ++i) {
      const int64_t slice = tile * partition.warps_per_tile + i % partition.warps_per_tile;
      staging.copy_ranges[slice * staging.max_ranges_per_warp + i / partition.warps_per_tile] =
          tiles[tile].copy_ranges[i];
      // Increments the number of copy ranges in the slice code.
      staging.slice_codes[slice] = add(staging.slice_codes[slice], 1 << 26);
    }
  }
  return staging;
}

}  // namespace sparsa::detail::block_products
