#include <algorithm>
#include <cmath>
#include <numeric>

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "products/plan/panels/panels.hpp"

namespace sparsa::detail::planning {
namespace {

constexpr int64_t max_hot_panels = 128;
constexpr int64_t sampled_entries = 4096;

/// A segment costs about as much time as this many scattered loads.
constexpr double break_even_segment_length = 2.2;

/// The uses of a column that amortize staging it in a panel, and copying it to the workspace outside any panel.
constexpr double min_uses_for_staging = 4;
constexpr int64_t min_uses_for_copy = 6;

struct HotPanels {
  std::vector<int32_t> min_row_lengths;  // For each panel, the minimum length of the rows that use it.
  double fraction = 0;                   // The fraction of all entries that lie in the panels' columns.
  Array columns;                         // In descending order of use.
};

/// The bytes that a segment adds to a plan: its sum, its code and value in the row pass, and a jump in the source map.
double compute_segment_bytes(const PanelPolicy& policy, const Tuning& tuning) {
  return static_cast<double>(tuning.vector_bytes + 4 + size_of(policy.value_type) + 4);
}

/// Returns the row length of each entry in an evenly spaced sample.
std::vector<int32_t> sample_row_lengths(const Array& lengths, const Array& entry_rows) {
  const int64_t samples = std::min(sampled_entries, entry_rows.size());
  return gather_elements(lengths, converted(entry_rows.slice(0, samples, entry_rows.size() / samples), Type::int32))
      .to_vector<int32_t>();
}

/// Returns the fraction of all entries that lie in each candidate hot panel.
std::vector<double> compute_panel_fractions(const Array& uses, const Array& by_frequency, int64_t panel_columns,
                                            int64_t entries) {
  const int64_t candidates = std::min(by_frequency.size(), max_hot_panels * panel_columns);
  const Array sums = Array::uninitialized(Type::int32, candidates + 1, uses.device());
  convert(gather_elements(uses, by_frequency.slice(0, candidates)), sums.slice(0, candidates));
  const int64_t total = counts_to_offsets(sums);
  std::vector<int32_t> starts = sums.slice(0, divide_up(candidates, panel_columns), panel_columns).to_vector<int32_t>();
  starts.push_back(static_cast<int32_t>(total));
  std::vector<double> fractions;
  for (std::size_t p = 0; p + 1 < starts.size(); ++p) {
    fractions.push_back((starts[p + 1] - starts[p]) / static_cast<double>(entries));
  }
  return fractions;
}

/// Returns the minimum row length for each hot panel, or an empty list if hot panels are not profitable. Panels are
/// added while they serve enough entries, and the minimum expected segment length is raised until the plan would be
/// about as small as CSR. `lengths` comes from sample_row_lengths.
std::vector<int32_t> choose_min_row_lengths(const std::vector<double>& fractions, const std::vector<int32_t>& lengths,
                                            int64_t entries, const PanelPolicy& policy, const Tuning& tuning) {
  const auto samples = static_cast<double>(lengths.size());
  // A moved entry saves 2 bytes of column code. It costs about 1 byte in the source map, as does each entry whose run
  // in the map it interrupts, and 2 more bytes if the previous entry of its panel is far away.
  const auto entry_bytes = static_cast<double>(4 + size_of(policy.value_type));
  for (int attempt = 0; attempt < 36; ++attempt) {
    const double min_segment_length = break_even_segment_length * std::pow(1.1, attempt);
    std::vector<int32_t> min_row_lengths;
    double moved = 0;  // Like added_bytes, an average per entry of the partition.
    double added_bytes = 0;
    for (const double fraction : fractions) {
      const double min_row_length = std::ceil(min_segment_length / std::max(fraction, 1e-8));
      double panel_moved = 0;
      double panel_segments = 0;
      for (const int32_t length : lengths) {
        panel_moved += length >= min_row_length ? fraction / samples : 0;
        panel_segments += length >= min_row_length ? 1 / (length * samples) : 0;
      }
      if (panel_moved * static_cast<double>(entries) < min_uses_for_staging * static_cast<double>(tuning.panel_columns))
        break;
      min_row_lengths.push_back(static_cast<int32_t>(min_row_length));
      moved += panel_moved;
      added_bytes +=
          panel_segments * compute_segment_bytes(policy, tuning) + 2 * panel_moved * std::exp(-120 * fraction);
    }
    if (moved < 0.1) break;
    const double map_bytes = 0.1 + moved * (1 + (1 - moved) * (2 - moved));
    const double padding_bytes = 0.025 * (1 - moved) * entry_bytes;
    if (added_bytes + map_bytes + padding_bytes - 2 * moved <= 0.04 * entry_bytes) return min_row_lengths;
  }
  return {};
}

HotPanels find_hot_panels(const Program& program, const EntryRuns& runs, const std::vector<int32_t>& sampled_lengths,
                          int64_t column_count, const PanelPolicy& policy, const Tuning& tuning) {
  constexpr int frequency_bits = 16;
  constexpr int max_uses = (1 << frequency_bits) - 1;
  const Device& device = runs.device();
  const Array uses = Array::zeros(Type::int32, column_count, device);
  const Array keys = Array::uninitialized(Type::int32, column_count, device);
  program.for_each("count_column_uses", runs.size(), runs.columns, uses);
  program.for_each("make_frequency_keys", column_count, uses, max_uses, keys);
  const Sorted by_frequency = sort(keys, frequency_bits);
  const std::vector<double> fractions =
      compute_panel_fractions(uses, by_frequency.order, tuning.panel_columns, runs.size());

  HotPanels hot;
  hot.min_row_lengths = choose_min_row_lengths(fractions, sampled_lengths, runs.size(), policy, tuning);
  const int64_t panels = std::ssize(hot.min_row_lengths);
  hot.fraction = std::accumulate(fractions.begin(), fractions.begin() + panels, 0.0);
  int64_t copied = std::min(panels * tuning.panel_columns, column_count);
  if (panels > 0 && column_count * tuning.vector_bytes > tuning.x_cache_bytes) {
    // x does not fit in the cache, but contiguous copies of the next most used columns do.
    const int64_t frequent_columns =
        read_index(compress_sorted_keys(by_frequency.keys, max_uses, Type::int32), max_uses - min_uses_for_copy + 1);
    copied = std::max(copied, std::min(frequent_columns, runs.size() / 64));
  }
  hot.columns = by_frequency.order.slice(0, copied).copy(device);
  return hot;
}

}  // namespace

PanelAssignment assign_panels(const EntryRuns& runs, const Array& entry_rows, int64_t column_count,
                              int64_t workspace_start, const PanelPolicy& policy, const Tuning& tuning) {
  const Device& device = runs.device();
  const Program program(device, kernels::assign_panels);
  const int64_t entries = runs.size();
  const Array assigned = Array::uninitialized(Type::int32, entries + 1, device);
  Array lengths = Array::uninitialized(Type::int32, runs.rows(), device);
  program.for_each("compute_row_lengths", runs.rows(), runs.offsets, lengths);

  // Panels of x suit a matrix of compact rows (see assign_panels.cl), and hot panels suit one with frequently used
  // columns. Combining the two performs badly.
  HotPanels hot;
  if (policy.is_scattered) {
    const Array& changes = assigned;  // Reuses the memory, which assign_entries overwrites later.
    const Array marked = lengths.copy(device);
    program.for_each("flag_panel_changes", entries, runs.columns, tuning.panel_columns, changes);
    exclusive_scan(changes);
    const auto min_segment_length = static_cast<int64_t>(std::ceil(compute_segment_bytes(policy, tuning) / 2.4));
    program.for_each("mark_compact_rows", runs.rows(), runs.offsets, changes, min_segment_length, marked);
    const std::vector<int32_t> sample = sample_row_lengths(marked, entry_rows);
    const bool is_compact = std::ranges::count(sample, -1) >= std::ssize(sample) * 4 / 5;
    if (!is_compact) {
      hot = find_hot_panels(program, runs, sample_row_lengths(lengths, entry_rows), column_count, policy, tuning);
    }
    // With fewer than two waves of tiles, column-sorted row blocks are faster for compact rows.
    const bool is_small = entries < 2 * tuning.compute_units * tuning.resident_panels * tuning.panel_columns;
    if (hot.min_row_lengths.empty() && !(is_compact && is_small)) lengths = marked;
  }

  const Array ranks = make_filled_array(Type::int32, hot.min_row_lengths.empty() ? 0 : column_count, 0xff, device);
  program.for_each("rank_hot_columns", hot.columns.size(), hot.columns, ranks);
  const auto max_unsplit_row_length =
      static_cast<int64_t>(static_cast<double>(policy.max_unsplit_row_length) / std::max(1 - hot.fraction, 0.05));
  program.for_each("assign_entries", entries, runs.columns, entry_rows, lengths, max_unsplit_row_length, ranks,
                   std::ssize(hot.min_row_lengths), tuning.panel_columns, Array::copy_of(hot.min_row_lengths, device),
                   workspace_start, assigned);
  return {assigned.slice(0, entries), hot.columns};
}

}  // namespace sparsa::detail::planning
