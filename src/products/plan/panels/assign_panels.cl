// Decides which entries move to which column panel. panels.hpp has a diagram and defines the terms.

// Flags each entry that lies in a different panel of x than the previous entry.
ITEM_KERNEL flag_panel_changes(Items items, IN(Int) columns, Long panel_columns, OUT(Int) changes) {
  FOR_EACH (entry, items) {
    changes[entry] = entry > 0 && columns[entry] / (Int)panel_columns != columns[entry - 1] / (Int)panel_columns;
  }
}

// Sets lengths[row] = -1 for each compact row: one whose segments in the panels of x average at least
// `min_segment_length` entries. All entries of a compact row move to panels. `changes_before` is the exclusive scan of
// the flags from flag_panel_changes.
ITEM_KERNEL mark_compact_rows(Items items, IN(Int) offsets, IN(Int) changes_before, Long min_segment_length,
                              OUT(Int) lengths) {
  FOR_EACH (row, items) {
    const Int length = lengths[row];
    if (length < min_segment_length) continue;
    const Int segments = 1 + changes_before[offsets[row + 1]] - changes_before[offsets[row] + 1];
    if (length >= min_segment_length * segments) lengths[row] = -1;
  }
}

ITEM_KERNEL compute_row_lengths(Items items, IN(Int) offsets, OUT(Int) lengths) {
  FOR_EACH (row, items) {
    lengths[row] = offsets[row + 1] - offsets[row];
  }
}

ITEM_KERNEL count_column_uses(Items items, IN(Int) columns, OUT(Int) uses) {
  FOR_EACH (entry, items) {
    atomic_add_int(uses + columns[entry], 1);
  }
}

// Makes keys that sort the most used columns first. Counts saturate at `max_uses`, since such columns are all hot.
ITEM_KERNEL make_frequency_keys(Items items, IN(Int) uses, Long max_uses, OUT(Int) keys) {
  FOR_EACH (column, items) {
    keys[column] = (Int)MAX(max_uses - uses[column], 0);
  }
}

// Inverts `hot_columns`. The rank of every other column stays -1.
ITEM_KERNEL rank_hot_columns(Items items, IN(Int) hot_columns, OUT(Int) ranks) {
  FOR_EACH (rank, items) {
    ranks[hot_columns[rank]] = (Int)rank;
  }
}

// Computes PanelAssignment::columns. An entry moves to hot panel p only if its row has at least min_row_lengths[p]
// entries, so that the segment is expected to have several. The other entries of compact rows, and of rows longer than
// `max_unsplit_row_length`, move to the panels of x. An entry that stays reads the hot copy of its column, if there is
// one.
ITEM_KERNEL assign_entries(Items items, IN(Int) columns, IN(Int) entry_rows, IN(Int) lengths,
                           Long max_unsplit_row_length, IN(Int) ranks, Long hot_panels, Long panel_columns,
                           IN(Int) min_row_lengths, Long workspace_start, OUT(Int) assigned) {
  FOR_EACH (entry, items) {
    const Int column = columns[entry];
    const Int length = lengths[entry_rows[entry]];
    const Int rank = hot_panels > 0 ? ranks[column] : -1;
    const Int panel = rank / (Int)panel_columns;
    const Int joins = rank >= 0 && panel < hot_panels && length >= min_row_lengths[panel];
    const Int moves = joins || length < 0 || length > max_unsplit_row_length;
    const Int new_column = joins || (rank >= 0 && !moves) ? (Int)workspace_start + rank : column;
    assigned[entry] = moves ? new_column : ~new_column;
  }
}
