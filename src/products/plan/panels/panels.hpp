// Column panels take the entries that tiles of whole rows handle badly: those of very long rows and, in a matrix with
// scattered columns, those in the most frequently used ("hot") columns. A panel is a range of columns whose part of x
// fits in shared memory.
//
// A segment is the entries of one row in one panel. The panel pass sums each segment into a workspace. In the row pass
// that follows, a row has one entry of value 1 per segment, whose column refers to the segment's sum. The hot elements
// of x are first gathered into the workspace, so that they form contiguous ranges too:
//
//   columns:   | x | zeros | copies of hot columns | sums of segments |
//                          ^ workspace_start
#pragma once

#include "products/plan/passes/entry_runs.hpp"
#include "products/plan/tuning.hpp"

namespace sparsa::detail::planning {

/// A partition's runs, divided between the row pass and the panel pass.
struct PanelSplit {
  EntryRuns rows;      ///< The input of the row pass. An empty row gets one run, in the first zero column.
  EntryRuns segments;  ///< One row per segment, ordered by panel. Empty if there are no panels.
  TileBoundaries segment_tiles;
  Array hot_columns;  ///< The columns of x that are gathered into the workspace.
  int64_t workspace_start = 0;
  int64_t panel_count = 0;

  /// Whether the panel pass stages x in shared memory.
  [[nodiscard]] bool stages_panels() const { return !segment_tiles.ranges.empty(); }
  [[nodiscard]] int64_t workspace_size() const { return hot_columns.size() + (panel_count > 0 ? segments.rows() : 0); }
};

/// Which entries are candidates for panels.
struct PanelPolicy {
  bool is_scattered = false;   ///< Whether to look for hot columns and compact rows.
  bool has_long_rows = false;  ///< Whether a row exceeds max_unsplit_row_length.
  int64_t max_unsplit_row_length = 0;
  int64_t tile_granularity = 0;  ///< A tile with a multiple of this many runs gives all warps equal work.
  Type value_type = Type::none;
};

/// Moves entries to panels as `policy` allows, which requires a run length of 1, and pads empty rows. `column_count` is
/// in multiples of the run length, like runs.columns.
PanelSplit split_into_panels(const EntryRuns& runs, int64_t column_count, const PanelPolicy& policy,
                             const Tuning& tuning);

/// The result of assign_panels. columns[entry] is the entry's new column if it moves to a panel, and the bitwise
/// complement of its new column if it stays in its row.
struct PanelAssignment {
  Array columns;
  Array hot_columns;
};

/// Chooses the hot columns, and the entries that move to panels. `entry_rows` holds the row of each entry.
PanelAssignment assign_panels(const EntryRuns& runs, const Array& entry_rows, int64_t column_count,
                              int64_t workspace_start, const PanelPolicy& policy, const Tuning& tuning);

}  // namespace sparsa::detail::planning
