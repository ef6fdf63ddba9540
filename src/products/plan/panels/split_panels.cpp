#include <algorithm>

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "products/plan/panels/panels.hpp"

namespace sparsa::detail::planning {
namespace {

/// Builds a PanelSplit with the kernels of split_panels.cl.
class PanelSplitter {
 public:
  PanelSplitter(const EntryRuns& runs, int64_t column_count, const Tuning& tuning)
      : runs_(runs), column_count_(column_count), tuning_(tuning), program_(runs.device(), kernels::split_panels) {
    split_.workspace_start = column_count + 1;
  }

  void move_entries(const PanelPolicy& policy) {
    const auto [assigned, hot_columns] =
        assign_panels(runs_, entry_rows(), column_count_, split_.workspace_start, policy, tuning_);
    const Array flags = allocate_int32(runs_.size() + 1);
    program_.for_each("flag_moved", runs_.size(), assigned, flags);
    const CompactionResult moved = compact(flags);
    if (moved.positions.size() == 0) return;
    split_.hot_columns = hot_columns;
    assigned_ = assigned;
    moved_before_ = moved.prefix_counts;
    // A tile stages a whole panel, so staging needs enough entries to use most columns and to occupy every group.
    const int64_t min_entries_for_staging = std::max(column_count_ / 2, resident_groups() * tuning_.panel_columns);
    const bool should_stage = hot_columns.size() > 0 || moved.positions.size() >= min_entries_for_staging;
    make_segments(should_stage ? order_by_panel(moved.positions, policy) : partition_evenly(moved.positions));
  }

  PanelSplit rebuild_rows() {
    const int64_t rows = runs_.rows();
    const bool has_panels = split_.panel_count > 0;
    const Array offsets = allocate_int32(rows + 1);
    program_.for_each("compute_new_row_lengths", rows, runs_.offsets, has_panels, moved_before_, segment_offsets_,
                      offsets);
    const int64_t size = counts_to_offsets(offsets);
    split_.rows = runs_;
    if (!has_panels && size == runs_.size()) return split_;

    const auto& [_, columns, sources] = split_.rows = {offsets, allocate_int32(size), allocate_int32(size)};
    program_.for_each("scatter_remaining_entries", runs_.size(), runs_.offsets, entry_rows(), runs_.columns, has_panels,
                      assigned_, moved_before_, offsets, columns, sources);
    program_.for_each("scatter_segment_entries", segments_by_row_.keys.size(), segments_by_row_.keys,
                      segments_by_row_.order, segment_offsets_, split_.workspace_start + split_.hot_columns.size(),
                      offsets, columns, sources);
    program_.for_each("pad_empty_rows", rows, runs_.offsets, column_count_, offsets, columns, sources);
    return split_;
  }

 private:
  [[nodiscard]] Array allocate_int32(int64_t size) const {
    return Array::uninitialized(Type::int32, size, runs_.device());
  }

  [[nodiscard]] int64_t resident_groups() const { return tuning_.compute_units * tuning_.resident_panels; }

  const Array& entry_rows() {
    if (entry_rows_.type() == Type::none) entry_rows_ = expand_offsets(runs_.offsets, runs_.size(), Type::int32);
    return entry_rows_;
  }

  /// Divides the moved entries into equal tiles that read x from global memory, as a single wide panel. That is enough
  /// for a few long rows over many columns.
  Array partition_evenly(const Array& moved) {
    constexpr int32_t runs_per_tile = 2048;
    split_.panel_count = 1;
    std::vector<int32_t>& starts = split_.segment_tiles.starts;
    for (int32_t start = 0; start < moved.size(); start += runs_per_tile) starts.push_back(start);
    starts.push_back(static_cast<int32_t>(moved.size()));
    return moved;
  }

  /// Sorts the moved entries stably by panel, so that each panel stays in row order, and divides the panels into tiles.
  Array order_by_panel(const Array& moved, const PanelPolicy& policy) {
    const int64_t width = tuning_.panel_columns;
    const int64_t panels_of_x = divide_up(column_count_, width);
    const int64_t panels = panels_of_x + divide_up(split_.hot_columns.size(), width);
    const Array keys = allocate_int32(moved.size());
    program_.for_each("find_panels", moved.size(), moved, assigned_, width, split_.workspace_start, panels_of_x, keys);
    const Sorted sorted = sort(keys, ceil_log2(panels));
    const std::vector<int32_t> starts = compress_sorted_keys(sorted.keys, panels, Type::int32).to_vector<int32_t>();
    for (int64_t panel = 0; panel < panels; ++panel) {
      const bool is_hot = panel >= panels_of_x;
      const int64_t first = (is_hot ? panel - panels_of_x : panel) * width;
      const int64_t size = std::min(width, (is_hot ? split_.hot_columns.size() : column_count_) - first);
      const ColumnRange range{static_cast<int32_t>(first + (is_hot ? split_.workspace_start : 0)),
                              static_cast<int32_t>(size)};
      partition_panel(starts[panel], starts[panel + 1], range, moved.size(), policy.tile_granularity);
    }
    split_.segment_tiles.starts.push_back(starts.back());
    return gather_elements(moved, sorted.order);
  }

  /// Divides the entries [begin, end) of one panel into tiles, as in guided scheduling. Early tiles are large, because
  /// each tile stages the panel again, and later tiles shrink, so that all groups finish together.
  void partition_panel(int64_t begin, int64_t end, ColumnRange range, int64_t total, int64_t granularity) {
    split_.panel_count += end > begin ? 1 : 0;
    while (begin < end) {
      const int64_t guided_size = (total - begin) * 4 / (5 * resident_groups());
      const int64_t target_size = std::max({guided_size, int64_t{range.size}, granularity});
      const int64_t tiles = std::max<int64_t>((end - begin + target_size / 2) / target_size, 1);
      split_.segment_tiles.starts.push_back(static_cast<int32_t>(begin));
      split_.segment_tiles.ranges.push_back(range);
      begin += round_up(divide_up(end - begin, tiles), granularity);
    }
  }

  /// Divides the moved `entries`, which are in tile order, into segments, and indexes the segments by row.
  void make_segments(const Array& entries) {
    const Array rows = gather_elements(entry_rows_, entries);
    const Array flags = allocate_int32(entries.size() + 2);
    const std::vector<int32_t>& tile_starts = split_.segment_tiles.starts;
    program_.for_each("flag_row_changes", entries.size(), rows, flags);
    program_.for_each("flag_tile_starts", std::ssize(tile_starts), Array::copy_of(tile_starts, runs_.device()), flags);
    const Array offsets = compact(flags).positions;
    split_.segments = {offsets, gather_elements(assigned_, entries), entries};
    segments_by_row_ = sort(gather_elements(rows, offsets.slice(0, offsets.size() - 1)), ceil_log2(runs_.rows()));
    segment_offsets_ = compress_sorted_keys(segments_by_row_.keys, runs_.rows(), Type::int32);
  }

  const EntryRuns& runs_;
  int64_t column_count_;
  const Tuning& tuning_;
  Program program_;
  Array entry_rows_;
  Array assigned_;
  Array moved_before_;
  Sorted segments_by_row_;
  Array segment_offsets_;
  PanelSplit split_;
};

}  // namespace

PanelSplit split_into_panels(const EntryRuns& runs, int64_t column_count, const PanelPolicy& policy,
                             const Tuning& tuning) {
  PanelSplitter splitter(runs, column_count, tuning);
  if (policy.is_scattered || policy.has_long_rows) splitter.move_entries(policy);
  return splitter.rebuild_rows();
}

}  // namespace sparsa::detail::planning
