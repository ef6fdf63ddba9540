// Partitions a BlockMatrix for multiply_cells.cl. Each row block is divided into strips of at most 8 rows, the cells of
// a strip are divided into sub-blocks, and whole strips are packed greedily into tiles. A strip that exceeds an empty
// tile is split across several tiles.
#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "products/blocks/block_tiles.hpp"

namespace sparsa::detail::block_products {
namespace {

constexpr int64_t max_gpu_strip_rows = 8;
constexpr int64_t max_tile_rows_per_thread = 4;

/// Shared memory per thread for staged data. Two threads have enough for a 2 x 9 and a 2 x 3 cell in double precision
/// with their elements of x, which is a row block of a bundle adjustment Jacobian.
constexpr int64_t staged_bytes_per_thread = 155;
constexpr int64_t line_padding_per_thread = 6;  // For aligning long runs; see staging_layout.cpp.
constexpr int64_t slot_bytes_per_thread = 64;

/// Divides [0, size) into nearly equal parts of at most `max_size`, and calls `visit(first, size)` for each.
template <class Visit>
void for_each_even_part(int64_t size, int64_t max_size, const Visit& visit) {
  if (size <= max_size) return visit(int64_t{0}, size);
  const int64_t step = divide_up(size, divide_up(size, max_size));
  for (int64_t first = 0; first < size; first += step) visit(first, std::min(step, size - first));
}

/// The intersection of a strip with a cell, or with a range of the columns of a wide cell.
struct CellFragment {
  int64_t position;
  int64_t row_stride;
  int32_t column;
  int32_t width;
};

class BlockTilePartitioner {
 public:
  explicit BlockTilePartitioner(const BlockTileLimits& limits) : limits_(limits) {
    partition_.warps_per_tile = limits.group_size / warp_size;
  }

  /// Appends a strip to the current tile, or to a new tile if it does not fit.
  void add_strip(int32_t first_row, int32_t height, std::span<const CellFragment> fragments) {
    Usage usage = usage_;
    if (count_fitting_fragments(usage, height, fragments) < std::ssize(fragments) ||
        usage.rows > max_tile_rows_per_thread * limits_.group_size || usage.slot_count() > limits_.max_slots) {
      close_tile();
      usage = usage_;
      if (count_fitting_fragments(usage, height, fragments) < std::ssize(fragments))
        return add_long_strip(first_row, height, fragments);
    }
    append(first_row, height, fragments);
    usage_ = usage;
  }

  BlockTilePartition finish() {
    close_tile();
    parallel_for(partition_.tile_count(), [&](int64_t tile) {
      const int64_t first = partition_.sub_block_offsets[tile];
      order_sub_blocks(std::span(partition_.sub_blocks).subspan(first, partition_.sub_block_offsets[tile + 1] - first),
                       limits_.packet_size);
    });
    return std::move(partition_);
  }

 private:
  /// The resources that the current tile uses.
  struct Usage {
    // Overflow is harmless, because only the count modulo 32 is used.
    std::array<std::uint8_t, SubBlock::shape_count> counts_by_shape{};
    int64_t slice_count = 0;
    int64_t staged_bytes = 0;
    int64_t slots_per_row = 0;  // The maximum over the rows.
    int64_t rows = 0;

    [[nodiscard]] int64_t slot_count() const { return std::max<int64_t>(slots_per_row, 1) * ceil_power_of_two(rows); }
  };

  /// Calls `visit(sub_block)` for each sub-block of `fragment`. A sub-block must be contiguous in the value array, so a
  /// fragment that is narrower than its cell yields one sub-block per row. `first_row` is relative to the tile.
  template <class Visit>
  void for_each_sub_block(const CellFragment& fragment, int32_t height, int64_t first_row, const Visit& visit) const {
    const bool fits = height * fragment.width <= limits_.max_sub_block_size;
    const int64_t max_height = fragment.row_stride != fragment.width ? 1
                               : fits                                ? height
                                                                     : limits_.max_sub_block_size / fragment.width;
    for_each_even_part(height, max_height, [&](int64_t row, int64_t rows) {
      visit(SubBlock{fragment.position + row * fragment.row_stride, fragment.column,
                     static_cast<std::uint16_t>(first_row + row), static_cast<std::uint8_t>(rows),
                     static_cast<std::uint8_t>(fragment.width)});
    });
  }

  /// Adds fragments to `usage` until a limit is exceeded, and returns the number of fragments that fit.
  int64_t count_fitting_fragments(Usage& usage, int32_t height, std::span<const CellFragment> fragments) const {
    usage.rows += height;
    for (int64_t i = 0; i < std::ssize(fragments); ++i) {
      usage.slots_per_row = std::max(usage.slots_per_row, i + 1);
      for_each_sub_block(fragments[i], height, 0, [&](const SubBlock& sub_block) {
        const bool starts_slice = usage.counts_by_shape[sub_block.shape()]++ % warp_size == 0;
        usage.slice_count += starts_slice ? 1 : 0;
        const int64_t padding = limits_.packet_size - 1 + (starts_slice ? 8 : 0);
        usage.staged_bytes +=
            (sub_block.height * sub_block.width + (sub_block.width | 1) + padding) * limits_.element_bytes;
      });
      if (usage.slice_count > partition_.warps_per_tile || usage.staged_bytes > limits_.staged_bytes ||
          usage.slot_count() > limits_.max_slots)
        return i;
    }
    return std::ssize(fragments);
  }

  /// Splits a strip across as many tiles as it needs. Each of those tiles writes partial row sums to scratch memory.
  void add_long_strip(int32_t first_row, int32_t height, std::span<const CellFragment> fragments) {
    for (int32_t row = 0; row < height; ++row) partition_.split_rows.push_back(first_row + row);
    while (!fragments.empty()) {
      Usage usage;
      const int64_t count = count_fitting_fragments(usage, height, fragments);
      append(first_row, height, fragments.first(count));
      tile_.scratch_offset = partition_.row_partials.append(first_row, height);
      close_tile();
      fragments = fragments.subspan(count);
    }
  }

  void append(int32_t first_row, int32_t height, std::span<const CellFragment> fragments) {
    if (slot_counts_.empty()) tile_.first_row = first_row;
    for (std::size_t i = 0; i < fragments.size(); ++i) {
      for_each_sub_block(fragments[i], height, std::ssize(slot_counts_), [&](const SubBlock& sub_block) {
        partition_.sub_blocks.push_back(sub_block);
        fragment_indices_.push_back(i);
      });
    }
    slot_counts_.insert(slot_counts_.end(), height, static_cast<std::int16_t>(fragments.size()));
  }

  void close_tile() {
    if (slot_counts_.empty()) return;
    const int row_bits = ceil_log2(std::ssize(slot_counts_));
    for (std::size_t i = 0; i < fragment_indices_.size(); ++i)
      partition_.sub_blocks[partition_.sub_block_offsets.back() + i].slot |= fragment_indices_[i] << row_bits;
    // Reuses the previous tile's slot counts if they are equal. In a regular matrix most tiles then read the same
    // cached counts.
    std::vector<std::int16_t>& all_counts = partition_.row_slot_counts;
    if (all_counts.size() < slot_counts_.size() ||
        !std::equal(slot_counts_.rbegin(), slot_counts_.rend(), all_counts.rbegin())) {
      all_counts.append_range(slot_counts_);
    }
    if (all_counts.size() >= INT32_MAX) {
      fail(
          "multiply: the block schedule needs {} row descriptors, but the limit is 2^31 - 2; multiply by plan(J) "
          "instead",
          all_counts.size());
    }
    tile_.rows = static_cast<int32_t>(slot_counts_.size());
    tile_.slot_counts_offset = static_cast<int32_t>(all_counts.size() - slot_counts_.size());
    const int64_t slots_per_row = std::max<int64_t>(std::ranges::max(slot_counts_), 1);
    partition_.max_rows = std::max<int64_t>(partition_.max_rows, tile_.rows);
    partition_.max_slots_per_row = std::max(partition_.max_slots_per_row, slots_per_row);
    partition_.max_slots = std::max(partition_.max_slots, slots_per_row << row_bits);
    partition_.tiles.push_back(std::exchange(tile_, {}));
    partition_.sub_block_offsets.push_back(std::ssize(partition_.sub_blocks));
    slot_counts_.clear();
    fragment_indices_.clear();
    usage_ = {};
  }

  const BlockTileLimits& limits_;
  BlockTilePartition partition_;
  BlockTile tile_;
  std::vector<std::int16_t> slot_counts_;
  std::vector<std::size_t> fragment_indices_;  // For each sub-block, the index of its fragment in the strip.
  Usage usage_;
};

}  // namespace

BlockTileLimits::BlockTileLimits(const Device& device, Type type)
    : element_bytes(size_of(type)),
      packet_size(16 / element_bytes),
      max_sub_block_size(std::min<int64_t>(24, 192 / element_bytes)),
      max_sub_block_width(std::min<int64_t>(16, max_sub_block_size)) {
  const int64_t device_bytes = device.context().limits().shared_bytes;
  const bool has_native_warps = device.context().limits().has_native_warps;
  // Emulated warp operations need shared memory for each thread.
  const int64_t warp_emulation_bytes = has_native_warps ? 0 : 16;
  // OpenCL CPU devices report a large shared memory, but do not benefit from large work-groups.
  const int64_t usable_bytes = has_native_warps ? device_bytes : std::min<int64_t>(device_bytes, 64 * 1024);
  const int64_t max_threads =
      usable_bytes /
      (staged_bytes_per_thread + line_padding_per_thread + slot_bytes_per_thread + warp_emulation_bytes) / 64 * 64;
  group_size = static_cast<int>(std::clamp<int64_t>(max_threads, 64, has_native_warps ? 512 : 128));
  shared_bytes = usable_bytes - warp_emulation_bytes * group_size - 256;
  staged_bytes = staged_bytes_per_thread * group_size;
  max_slots = std::min<int64_t>(slot_bytes_per_thread / element_bytes, 16) * group_size;
}

BlockTilePartition partition_block_tiles(const HostBlockStructure& blocks, const BlockTileLimits& limits) {
  BlockTilePartitioner partitioner(limits);
  std::vector<CellFragment> fragments;
  for (int64_t block = 0; block < blocks.block_counts.rows; ++block) {
    for_each_even_part(blocks.height(block), max_gpu_strip_rows, [&](int64_t row, int64_t height) {
      fragments.clear();
      for (int64_t cell = blocks.offsets[block]; cell < blocks.offsets[block + 1]; ++cell) {
        const int64_t first_column = blocks.column_starts[blocks.columns[cell]];
        const int64_t cell_width = blocks.width(blocks.columns[cell]);
        for_each_even_part(cell_width, limits.max_sub_block_width, [&](int64_t column, int64_t width) {
          fragments.push_back({blocks.positions[cell] + row * cell_width + column, cell_width,
                               static_cast<int32_t>(first_column + column), static_cast<int32_t>(width)});
        });
      }
      partitioner.add_strip(static_cast<int32_t>(blocks.row_starts[block] + row), static_cast<int32_t>(height),
                            fragments);
    });
  }
  return partitioner.finish();
}

}  // namespace sparsa::detail::block_products
