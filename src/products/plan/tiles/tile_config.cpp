#include "products/plan/tiles/tile_config.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "products/plan/tiles/group_resources.hpp"

namespace sparsa::detail::planning {
namespace {

constexpr int block_size_count = 4;
constexpr int64_t sector_bytes = 32;

/// A tile size and dictionary block size, with the sampled number of distinct column blocks per tile.
struct TileCandidate {
  int64_t runs_per_tile;
  int block_bits;
  double mean_blocks = 0;
  double p90_blocks = 0;  // The 90th percentile.

  [[nodiscard]] double blocks_per_run() const { return mean_blocks / static_cast<double>(runs_per_tile); }

  /// A dictionary entry costs 4 bytes per column block; a 16-bit column code saves 2 bytes per run.
  [[nodiscard]] bool saves_bytes() const { return 4 * blocks_per_run() <= 2; }
};

/// Sets each candidate's block counts from evenly spaced windows of its tile size, which must be a power of two.
void sample_block_counts(const Array& columns, std::vector<TileCandidate>& candidates) {
  constexpr int64_t counters = 32;
  const Device& device = columns.device();
  const Program program(device, kernels::dictionary);
  const int64_t windows = std::clamp<int64_t>(columns.size() / (32 * candidates.back().runs_per_tile), 4, 40);
  const Array counts = Array::zeros(Type::int32, std::ssize(candidates) * windows * counters, device);
  for (int64_t i = 0; i < std::ssize(candidates); ++i) {
    const int64_t window = candidates[i].runs_per_tile;
    program.for_each("count_sampled_blocks", windows * window, columns, (columns.size() - window) / (windows - 1),
                     ceil_log2(window), candidates[i].block_bits,
                     make_filled_array(Type::int32, 2 * windows * window, 0xff, device),
                     counts.slice(i * windows * counters, windows * counters));
  }
  const std::vector<int32_t> host_counts = counts.to_vector<int32_t>();
  auto next = host_counts.begin();
  for (TileCandidate& candidate : candidates) {
    std::vector<double> blocks;
    for (int64_t w = 0; w < windows; ++w, next += counters) blocks.push_back(std::accumulate(next, next + counters, 0));
    std::ranges::sort(blocks);
    candidate.mean_blocks = std::ranges::fold_left(blocks, 0.0, std::plus()) / static_cast<double>(windows);
    candidate.p90_blocks = blocks[windows * 9 / 10];
  }
}

class TileConfigSelector {
 public:
  TileConfigSelector(const EntryRuns& runs, int64_t run_length, Type packed_type, const Tuning& tuning)
      : runs_(runs),
        run_length_(run_length),
        run_bytes_(run_length * tuning.vector_bytes),
        packed_type_(packed_type),
        tuning_(tuning) {}

  /// Returns the cheapest configuration whose dictionary saves bytes, or nothing if columns are reused too rarely.
  [[nodiscard]] std::optional<TileConfig> select_dictionary_config() const {
    std::vector<TileCandidate> candidates;
    const int64_t min_tile_size =
        std::max<int64_t>(count_runs_per_round(make_staging_config(tuning_.group_size).format), 2048);
    for (int64_t tile = min_tile_size; tile <= std::min(max_local_columns, runs_.size()); tile *= 2) {
      for (int block_bits = 0; block_bits < block_size_count; ++block_bits) candidates.push_back({tile, block_bits});
    }
    if (candidates.empty()) return {};
    // The last candidate has the most reuse, so sampling it is enough to rule out a scattered partition.
    std::vector<TileCandidate> largest{candidates.back()};
    sample_block_counts(runs_.columns, largest);
    if (!largest[0].saves_bytes()) return {};
    sample_block_counts(runs_.columns, candidates);

    std::optional<TileConfig> best;
    double min_cost = 0;
    const int sector_bits = std::min(ceil_log2(divide_up(sector_bytes, run_bytes_)), block_size_count - 1);
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      const TileCandidate& candidate = candidates[i];
      std::optional<TileConfig> config = find_smallest_group(candidate);
      if (!config || !candidate.saves_bytes()) continue;
      const double fetched_bytes = compute_bytes_per_run(candidates[i - candidate.block_bits + sector_bits]);
      config->is_scattered = fetched_bytes > 0.4 * sector_bytes;
      const double cost =
          estimate_cost(candidate, fetched_bytes) + (config->format.group_size > tuning_.group_size ? 0.1 : 0);
      if (best && cost >= min_cost) continue;
      best = config;
      min_cost = cost;
    }
    return best;
  }

  [[nodiscard]] TileConfig select_direct_config() const {
    TileConfig config{.format = make_direct_format(tuning_, run_length_, packed_type_), .is_scattered = true};
    // Small tiles are fastest, but with long rows much of their last chunk is padding.
    const int64_t rounds = find_max_segment_length(runs_.offsets) > 128 && runs_.size() > 1 << 20 ? 3 : 1;
    config.runs_per_tile = rounds * count_runs_per_round(config.format);
    return config;
  }

 private:
  /// In one round, every warp of the group processes one chunk.
  static int64_t count_runs_per_round(const TileFormat& format) { return format.group_size * format.runs_per_lane; }

  [[nodiscard]] TileConfig make_staging_config(int group_size) const {
    // With more runs per lane, more rows would end in a chunk than a warp can buffer.
    const bool has_short_rows = runs_.size() < 6 * runs_.rows();
    const int64_t runs_per_lane =
        has_short_rows ? 8 : choose_runs_per_lane(tuning_, run_length_, packed_type_, ColumnEncoding::dictionary);
    TileConfig config{{ColumnEncoding::dictionary, run_length_, 0, tuning_.lanes, runs_per_lane, group_size},
                      0,
                      tuning_.max_staged_columns};
    const TileGroupResources resources(tuning_.limits, config.format, packed_type_, tuning_.vector_type);
    const bool has_high_occupancy = resources.resident_groups * group_size >= 768 || group_size == tuning_.group_size;
    config.max_staged_columns =
        has_high_occupancy ? std::min(config.max_staged_columns, resources.full_speed_columns) : 0;
    return config;
  }

  /// Returns the configuration with the smallest group that can stage the candidate's columns, if there is one.
  [[nodiscard]] std::optional<TileConfig> find_smallest_group(const TileCandidate& candidate) const {
    for (int size = tuning_.group_size; size <= std::min(tuning_.max_group_size, 2 * tuning_.group_size); size *= 2) {
      TileConfig config = make_staging_config(size);
      config.format.block_bits = candidate.block_bits;
      config.runs_per_tile = candidate.runs_per_tile;
      const double columns = 1.1 * candidate.p90_blocks * static_cast<double>(config.format.block_columns());
      if (columns <= static_cast<double>(config.max_staged_columns) &&
          candidate.runs_per_tile >= count_runs_per_round(config.format)) {
        return config;
      }
    }
    return {};
  }

  [[nodiscard]] double compute_bytes_per_run(const TileCandidate& candidate) const {
    return candidate.blocks_per_run() * static_cast<double>(run_bytes_ << candidate.block_bits);
  }

  /// Estimates the overhead per run, as the number of bytes that could be streamed in the same time.
  [[nodiscard]] double estimate_cost(const TileCandidate& candidate, double fetched_bytes) const {
    const auto tile = static_cast<double>(candidate.runs_per_tile);
    const double staged_bytes = compute_bytes_per_run(candidate);
    const double dictionary_cost = 4 * candidate.blocks_per_run();
    const double staging_cost = 0.25 * std::max(fetched_bytes, staged_bytes) + 0.1 * staged_bytes;
    const double startup_cost = 2000 / tile;
    const double tail_cost = tile *
                             static_cast<double>((2 + run_length_ * size_of(packed_type_)) * tuning_.compute_units) /
                             static_cast<double>(runs_.size());
    return dictionary_cost + staging_cost + startup_cost + tail_cost;
  }

  const EntryRuns& runs_;
  int64_t run_length_;
  int64_t run_bytes_;
  Type packed_type_;
  const Tuning& tuning_;
};

}  // namespace

int64_t choose_runs_per_lane(const Tuning& tuning, int64_t run_length, Type packed_type, ColumnEncoding encoding) {
  const bool has_small_elements = run_length == 1 && size_of(packed_type) <= 4 && tuning.vector_bytes <= 8;
  return has_small_elements && encoding != ColumnEncoding::direct ? 16 : 8;
}

TileFormat make_direct_format(const Tuning& tuning, int64_t run_length, Type packed_type) {
  return {ColumnEncoding::direct,
          run_length,
          0,
          tuning.lanes,
          choose_runs_per_lane(tuning, run_length, packed_type, ColumnEncoding::direct),
          tuning.group_size};
}

bool has_low_sector_utilization(const EntryRuns& runs, const Tuning& tuning) {
  std::vector<TileCandidate> sectors{
      {std::min<int64_t>(ceil_power_of_two(runs.size() + 1) / 2, 2048), ceil_log2(sector_bytes / tuning.vector_bytes)}};
  sample_block_counts(runs.columns, sectors);
  return sectors[0].blocks_per_run() > 0.5;
}

TileConfig choose_tile_config(const EntryRuns& runs, int64_t run_length, Type packed_type, const Tuning& tuning) {
  const TileConfigSelector selector(runs, run_length, packed_type, tuning);
  // With short rows, x and y account for most of the traffic, so 16-bit codes need a larger matrix to be faster.
  if (runs.size() < tuning.min_runs_for_staging * (runs.size() * run_length < 8 * runs.rows() ? 6 : 1))
    return selector.select_direct_config();
  const std::optional<TileConfig> config = selector.select_dictionary_config();
  return config ? *config : selector.select_direct_config();
}

}  // namespace sparsa::detail::planning
