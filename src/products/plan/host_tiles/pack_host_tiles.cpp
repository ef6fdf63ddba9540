#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "core/parallel.hpp"
#include "core/per_thread.hpp"
#include "products/host_arithmetic.hpp"
#include "products/plan/host_tiles/host_tiles.hpp"
#include "products/plan/values/sources.cl"

namespace sparsa::detail::planning {
namespace {

struct HostTileSize {
  int64_t rows;
  int64_t entries;
  int block_bits;  // A column block has 2^block_bits columns.
  bool is_tall = false;
};

/// Returns the number of distinct cache lines of x per entry, averaged over sampled ranges of `window` entries.
double estimate_cache_lines_per_entry(const RowPartition& partition, int64_t window, int64_t vector_bytes) {
  constexpr int64_t windows = 16;
  std::vector<int32_t> lines(window);
  int64_t distinct = 0;
  for (int64_t i = 0; i < windows; ++i) {
    const int32_t* first = partition.columns.data<int32_t>() + (partition.entries() - window) / (windows - 1) * i;
    std::transform(first, first + window, lines.begin(),
                   [&](int32_t column) { return column / (host_cache_line_bytes / vector_bytes); });
    hwy::Sorter()(lines.data(), lines.size(), hwy::SortAscending());
    distinct += std::unique(lines.begin(), lines.end()) - lines.begin();
  }
  return static_cast<double>(distinct) / static_cast<double>(windows * window);
}

/// Small tiles keep their sums and their part of x in the L1 cache. If neighboring rows share few columns, tall tiles
/// are used instead, which reuse each block of x many times while it is in L2. The choice must not depend on the thread
/// count, so that results are reproducible.
HostTileSize choose_host_tile_size(const RowPartition& partition, const Tuning& tuning) {
  const int64_t entries = tuning.host_tile_entries;
  const int64_t block_columns = std::min<int64_t>(tuning.host_block_bytes / tuning.vector_bytes, 1 << 16);
  if (partition.entries() < 16 * entries || partition.shape.columns <= 2 * block_columns ||
      estimate_cache_lines_per_entry(partition, entries, tuning.vector_bytes) < 0.07) {
    return {entries / 4, std::clamp(partition.entries() / 16, entries / 8, entries), 16};
  }
  return {block_columns, std::clamp(partition.entries() / 32, entries, 64 * entries), ceil_log2(block_columns), true};
}

/// Appends tiles of whole rows to `packed`. A row with more than size.entries entries is split over several tiles.
void partition_host_tiles(const RowPartition& partition, HostTileSize size, HostTiles& packed) {
  const int32_t* offsets = partition.offsets.data<int32_t>();
  for (int32_t row = 0; row < partition.shape.rows;) {
    const int32_t* last = offsets + std::min(row + size.rows, partition.shape.rows);
    const auto end =
        static_cast<int32_t>(std::upper_bound(offsets + row, last + 1, offsets[row] + size.entries) - 1 - offsets);
    if (end > row) {
      packed.tiles.push_back({row, end - row, offsets[row], offsets[end]});
      row = end;
      continue;
    }
    for (int64_t first = offsets[row]; first < offsets[row + 1]; first += size.entries) {
      const auto part_end = static_cast<int32_t>(std::min<int64_t>(first + size.entries, offsets[row + 1]));
      packed.tiles.push_back(
          {row, 1, static_cast<int32_t>(first), part_end, static_cast<int32_t>(packed.partial_sum_count++)});
    }
    ++row;
  }
}

/// Marks the column blocks in which `tile` has more runs than the block of x has cache lines.
void mark_blocks_to_preload(HostTile& tile, int64_t block_columns, int64_t column_count, int64_t vector_bytes) {
  const auto in_one_block = [](const SegmentGroup& a, const SegmentGroup& b) {
    return a.first_column == b.first_column;
  };
  for (const auto block : tile.groups | std::views::chunk_by(in_one_block)) {
    int64_t runs = 0;
    for (const SegmentGroup& group : block) runs += int64_t{group.segments} * group.length;
    const int64_t columns = std::min(block_columns, column_count - block.front().first_column);
    if (runs * host_cache_line_bytes > columns * vector_bytes)
      block.front().preload_columns = static_cast<int32_t>(columns);
  }
}

/// Packs one tile at a time, and reuses its buffers between tiles.
class HostTilePacker {
 public:
  void pack(const RowPartition& partition, int block_bits, HostTile& tile, std::vector<std::uint16_t>& codes,
            int32_t* sources) {
    offsets_ = partition.offsets.data<int32_t>() + tile.first_row;
    columns_ = partition.columns.data<int32_t>();
    last_run_start_ = partition.shape.columns - HostTiles::run_load_width;
    collect_segments(tile, choose_run_length(tile), block_bits);
    sorter_(keys_.data(), keys_.size(), hwy::SortAscending());
    codes.resize(keys_.size() + runs_.size());
    std::uint16_t* code = codes.data();
    int32_t* source = sources + tile.first_value;
    for (const std::uint64_t key : keys_) {
      const SegmentGroup group{static_cast<int32_t>(key >> 44 << block_bits), 0,
                               static_cast<std::int16_t>(key >> 32 & 511), static_cast<std::int16_t>(key >> 41 & 7)};
      if (tile.groups.empty() || key >> 32 != last_group_key_) tile.groups.push_back(group);
      last_group_key_ = key >> 32;
      ++tile.groups.back().segments;
      const auto [row, first_run] = segments_[key & UINT32_MAX];
      *code++ = static_cast<std::uint16_t>(row);
      for (const int32_t entry : std::span(runs_).subspan(first_run, group.length)) {
        *code++ = static_cast<std::uint16_t>(columns_[entry] - group.first_column);
        for (int32_t j = 0; j < group.run_length; ++j) *source++ = entry + j;
      }
    }
    tile.groups.shrink_to_fit();
  }

 private:
  [[nodiscard]] std::pair<int32_t, int32_t> get_entry_range(const HostTile& tile, int32_t row) const {
    return {std::max(offsets_[row], tile.first_value), std::min(offsets_[row + 1], tile.end_value)};
  }

  [[nodiscard]] bool starts_run(int32_t entry, int32_t end, int run_length) const {
    bool starts = entry + run_length <= end && columns_[entry] <= last_run_start_;
    for (int j = 1; starts && j < run_length; ++j) starts = columns_[entry + j] == columns_[entry] + j;
    return starts;
  }

  /// Chooses the run length with the lowest cost, estimated from the runs and segments in a sample of the rows.
  [[nodiscard]] int choose_run_length(const HostTile& tile) const {
    std::array<int64_t, 5> costs{};
    for (int32_t row = 0; row < tile.rows; row += 1 + tile.rows / 16) {
      const auto [begin, row_end] = get_entry_range(tile, row);
      const int32_t end = std::min(row_end, begin + 252);
      costs[1] += (end - begin) * 2 / 3;  // Single entries are summed four at a time.
      for (int run_length = 2; run_length <= 4; ++run_length) {
        // Bit 0 is set by a full run, and bit 1 by a single entry. A row with both needs a second segment.
        int kinds = 0;
        for (int32_t entry = begin; entry < end; ++costs.at(run_length)) {
          const bool is_run = starts_run(entry, end, run_length);
          entry += is_run ? run_length : 1;
          kinds |= is_run ? 1 : 2;
        }
        costs.at(run_length) += kinds == 3 ? 3 : 0;
      }
    }
    return static_cast<int>(std::min_element(costs.begin() + 1, costs.end()) - costs.begin());
  }

  void collect_segments(const HostTile& tile, int run_length, int block_bits) {
    runs_.clear();
    segments_.clear();
    keys_.clear();
    for (int32_t row = 0; row < tile.rows; ++row) {
      for (auto [entry, end] = get_entry_range(tile, row); entry < end;) {
        const int32_t block = columns_[entry] >> block_bits;
        singles_.clear();
        const std::size_t first_run = runs_.size();
        while (entry < end && columns_[entry] >> block_bits == block) {
          const bool is_full_run = run_length == 1 || starts_run(entry, end, run_length);
          (is_full_run ? runs_ : singles_).push_back(entry);
          entry += is_full_run ? run_length : 1;
        }
        add_segments(row, block, run_length, first_run);
        runs_.append_range(singles_);
        add_segments(row, block, 1, runs_.size() - singles_.size());
      }
    }
  }

  /// Divides the runs from index `first` on into segments.
  void add_segments(int32_t row, std::uint64_t block, std::uint64_t run_length, std::size_t first) {
    while (first < runs_.size()) {
      const std::uint64_t remaining = std::min<std::uint64_t>(runs_.size() - first, HostTiles::max_segment_length);
      const std::uint64_t length = remaining <= HostTiles::max_arbitrary_length ? remaining : std::bit_floor(remaining);
      keys_.push_back(block << 44 | run_length << 41 | length << 32 | segments_.size());
      segments_.emplace_back(row, static_cast<int32_t>(first));
      first += length;
    }
  }

  const int32_t* offsets_ = nullptr;
  const int32_t* columns_ = nullptr;
  int64_t last_run_start_ = 0;
  std::uint64_t last_group_key_ = 0;
  std::vector<int32_t> runs_;  // The first entry of each run.
  std::vector<int32_t> singles_;
  std::vector<std::pair<int32_t, int32_t>> segments_;  // The row and the first run of each segment.
  std::vector<std::uint64_t> keys_;                    // | block: 20 bits | run length: 3 | length: 9 | segment: 32 |
  hwy::Sorter sorter_;
};

}  // namespace

HostTiles pack_host_tiles(const RowPartition& partition, const Tuning& tuning) {
  const HostTileSize size = choose_host_tile_size(partition, tuning);
  HostTiles packed;
  partition_host_tiles(partition, size, packed);
  const int64_t count = std::ssize(packed.tiles);
  const Array sources = Array::uninitialized(Type::int32, partition.entries() + HostTiles::run_load_width);
  std::fill_n(sources.data<int32_t>() + partition.entries(), HostTiles::run_load_width, SOURCE_ZERO);
  std::vector<std::vector<std::uint16_t>> codes(count);
  PerThread<HostTilePacker> packers;
  parallel_for(count, [&](int64_t t) {
    packers.local().pack(partition, size.block_bits, packed.tiles[t], codes[t], sources.data<int32_t>());
    if (size.is_tall)
      mark_blocks_to_preload(packed.tiles[t], 1 << size.block_bits, partition.shape.columns, tuning.vector_bytes);
  });
  int64_t code_count = 0;
  for (int64_t t = 0; t < count; ++t)
    packed.tiles[t].first_code = std::exchange(code_count, code_count + std::ssize(codes[t]));
  packed.codes = Array::uninitialized(Type::int16, code_count);
  parallel_for(count, [&](int64_t t) {
    std::ranges::copy(std::exchange(codes[t], {}), packed.codes.data<std::int16_t>() + packed.tiles[t].first_code);
  });
  packed.values = PackedValues(partition, sources, {1, 1, false});
  return packed;
}

}  // namespace sparsa::detail::planning
