// Groups the entries that move to panels into segments, and rebuilds the rows from the remaining entries. panels.hpp
// has a diagram and defines the terms.
//
//   assigned          PanelAssignment::columns: >= 0 for an entry that moves
//   moved_before      for each entry, the number of earlier entries that move
//   segment_offsets   for each row, the number of segments of earlier rows
//   new row           | remaining entries | one entry of value 1 per segment |
#include "products/plan/values/sources.cl"

ITEM_KERNEL flag_moved(Items items, IN(Int) assigned, OUT(Int) flags) {
  FOR_EACH (entry, items) {
    flags[entry] = assigned[entry] >= 0;
  }
}

// Computes the panel of each moved entry. The `panels_of_x` panels of x are numbered before the hot panels.
ITEM_KERNEL find_panels(Items items, IN(Int) moved, IN(Int) assigned, Long panel_columns, Long workspace_start,
                        Long panels_of_x, OUT(Int) panels) {
  FOR_EACH (i, items) {
    const Int column = assigned[moved[i]];
    const Int is_hot = column >= workspace_start;
    panels[i] =
        (is_hot ? column - (Int)workspace_start : column) / (Int)panel_columns + (is_hot ? (Int)panels_of_x : 0);
  }
}

// Flags the segment starts at which the row changes. flag_tile_starts adds one at the start of each tile.
ITEM_KERNEL flag_row_changes(Items items, IN(Int) rows, OUT(Int) flags) {
  FOR_EACH (i, items) {
    flags[i] = i > 0 && rows[i] != rows[i - 1];
  }
}

ITEM_KERNEL flag_tile_starts(Items items, IN(Int) starts, OUT(Int) flags) {
  FOR_EACH (tile, items) {
    flags[starts[tile]] = 1;
  }
}

// Computes the length of each rebuilt row, which is at least 1. Without panels, `moved_before` and `segment_offsets`
// are not read.
ITEM_KERNEL compute_new_row_lengths(Items items, IN(Int) offsets, Long has_panels, IN(Int) moved_before,
                                    IN(Int) segment_offsets, OUT(Int) counts) {
  FOR_EACH (row, items) {
    Int count = offsets[row + 1] - offsets[row];
    if (has_panels) {
      count +=
          segment_offsets[row + 1] - segment_offsets[row] - moved_before[offsets[row + 1]] + moved_before[offsets[row]];
    }
    counts[row] = MAX(count, 1);
  }
}

// Copies the entries that do not move to the start of their rebuilt rows.
ITEM_KERNEL scatter_remaining_entries(Items items, IN(Int) offsets, IN(Int) entry_rows, IN(Int) columns,
                                      Long has_panels, IN(Int) assigned, IN(Int) moved_before, IN(Int) new_offsets,
                                      OUT(Int) new_columns, OUT(Int) sources) {
  FOR_EACH (entry, items) {
    if (has_panels && assigned[entry] >= 0) continue;
    const Int row = entry_rows[entry];
    const Int moved_in_row = has_panels ? moved_before[entry] - moved_before[offsets[row]] : 0;
    const Long index = new_offsets[row] + entry - offsets[row] - moved_in_row;
    new_columns[index] = has_panels ? ~assigned[entry] : columns[entry];
    sources[index] = (Int)entry;
  }
}

// Appends to each row the entries that read its segment sums. `rows` and `segments` are sorted by row, and
// `first_column` is the column of the sum of segment 0.
ITEM_KERNEL scatter_segment_entries(Items items, IN(Int) rows, IN(Int) segments, IN(Int) segment_offsets,
                                    Long first_column, IN(Int) new_offsets, OUT(Int) new_columns, OUT(Int) sources) {
  FOR_EACH (i, items) {
    const Long index = new_offsets[rows[i] + 1] - (segment_offsets[rows[i] + 1] - i);
    new_columns[index] = (Int)first_column + segments[i];
    sources[index] = SOURCE_ONE;
  }
}

// Gives each empty row one entry of value 0 in `zero_column`.
ITEM_KERNEL pad_empty_rows(Items items, IN(Int) offsets, Long zero_column, IN(Int) new_offsets, OUT(Int) new_columns,
                           OUT(Int) sources) {
  FOR_EACH (row, items) {
    if (offsets[row + 1] > offsets[row]) continue;
    new_columns[new_offsets[row]] = (Int)zero_column;
    sources[new_offsets[row]] = SOURCE_ZERO;
  }
}

// For unpacking: maps the columns of hot copies back to columns of x, and records the row of each segment in
// `segment_rows`, as 0x7fffffff - row.
ITEM_KERNEL restore_columns(Items items, IN(Int) rows, OUT(Int) columns, Long workspace_start, IN(Int) hot_columns,
                            Long hot_count, OUT(Int) segment_rows) {
  FOR_EACH (slot, items) {
    const Long index = columns[slot] - workspace_start;
    if (index >= 0 && index < hot_count) columns[slot] = hot_columns[index];
    // Padding repeats a column with the number of the next row, so the lowest row is the correct one.
    if (index >= hot_count) atomic_update_max(segment_rows + (index - hot_count), 0x7fffffff - rows[slot]);
  }
}

// For unpacking: replaces the segment number of each slot of the panel pass by the segment's row.
ITEM_KERNEL restore_rows(Items items, OUT(Int) rows, IN(Int) segment_rows, Long segments) {
  FOR_EACH (slot, items) {
    if (rows[slot] < segments) rows[slot] = 0x7fffffff - segment_rows[rows[slot]];
  }
}
