#include <algorithm>

#include "device/primitives/primitives.hpp"
#include "products/plan/column_sorted/sorted_blocks.hpp"

namespace sparsa::detail::planning {
namespace {

constexpr int min_phase_bits = 2;
constexpr int max_phase_bits = 5;

Array compute_accumulator_offsets(const EntryRuns& runs, int phase_bits) {
  Array offsets = Array::uninitialized(Type::int32, runs.rows() + 1, runs.device());
  make_sorted_block_program(runs.device())
      .for_each("count_accumulators", runs.rows(), runs.offsets, phase_bits, offsets);
  exclusive_scan(offsets);
  return offsets;
}

/// Divides `runs` into `block_count` blocks of about equal size, with extra boundaries where a block would exceed
/// `max_accumulators`.
std::vector<SortedBlockPartition::Boundary> choose_block_boundaries(const EntryRuns& runs,
                                                                    const Array& accumulator_offsets,
                                                                    int64_t block_count, int64_t max_accumulators) {
  const int64_t accumulator_count = read_index(accumulator_offsets, runs.rows());
  const int64_t spacing = std::max<int64_t>(accumulator_count / block_count / 128, 1);
  std::vector<SortedBlockPartition::Boundary> candidates(divide_up(accumulator_count, spacing) + 1);
  const Array device_candidates = Array::uninitialized(Type::int32, 3 * std::ssize(candidates), runs.device());
  make_sorted_block_program(runs.device())
      .for_each("find_boundary_candidates", std::ssize(candidates), accumulator_offsets, runs.offsets, runs.rows(),
                spacing, device_candidates);
  Array::view(&candidates[0].row, device_candidates.size()).assign(device_candidates);

  const auto get_block_index = [&](const SortedBlockPartition::Boundary& candidate) {
    return candidate.run * block_count / runs.size();
  };
  std::vector<SortedBlockPartition::Boundary> starts{candidates[0]};
  for (std::size_t i = 1; i < candidates.size(); ++i) {
    if (candidates[i].accumulator - starts.back().accumulator > max_accumulators) starts.push_back(candidates[i - 1]);
    if (get_block_index(candidates[i]) > get_block_index(starts.back())) starts.push_back(candidates[i]);
  }
  return starts;
}

}  // namespace

std::optional<SortedBlockPartition> partition_sorted_blocks(const PanelSplit& split, const Tuning& tuning) {
  const EntryRuns& runs = split.rows;
  const int64_t resident_groups = tuning.compute_units * tuning.resident_panels;
  const int64_t max_row_length = find_max_segment_length(runs.offsets);
  std::optional<SortedBlockPartition> best;
  int64_t best_waves = 0;
  // Fewer phase bits mean fewer barriers and more bits for the column delta, but more accumulators. Choose the fewest
  // that do not increase the number of waves of groups.
  for (int phase_bits = max_phase_bits; phase_bits >= min_phase_bits; --phase_bits) {
    // One thread sums all accumulators of a row, and they must fit in shared memory for the widest vector type.
    if (max_row_length >> phase_bits >= std::min<int64_t>(tuning.sorted_block_accumulators / 8, 1024)) break;
    const SortedBlockPartition block_partition{phase_bits, compute_accumulator_offsets(runs, phase_bits), {}};
    const int64_t waves = divide_up(read_index(block_partition.accumulator_offsets, runs.rows()),
                                    tuning.sorted_block_accumulators * 19 / 20 * resident_groups);
    if (best && waves > best_waves) break;
    const int64_t mean_span = warp_size * split.workspace_start * waves * resident_groups / runs.size();
    if (mean_span * 7 / 4 >> block_partition.delta_bits() > 0) continue;
    best = block_partition;
    best_waves = waves;
  }
  if (best)
    best->starts = choose_block_boundaries(runs, best->accumulator_offsets, best_waves * resident_groups,
                                           tuning.sorted_block_accumulators);
  return best;
}

}  // namespace sparsa::detail::planning
