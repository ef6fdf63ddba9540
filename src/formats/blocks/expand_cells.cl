// Expands the cells of a BlockMatrix to a scalar CSR pattern. cells.cl describes the cell arrays.
//
// The cells are sorted by row block, and `cell_offsets` holds their CSR offsets. `width_prefix_sums` is the exclusive
// scan of the cell widths, so a difference of two of its elements is a number of entries in one scalar row.

ITEM_KERNEL compute_cell_widths(Items items, IN(Int) columns, IN(Int) column_starts, OUT(Long) widths) {
  FOR_EACH (cell, items) {
    widths[cell] = column_starts[columns[cell] + 1] - column_starts[columns[cell]];
  }
}

// Computes the entry count of each scalar row. `row_blocks` maps a row to its row block.
ITEM_KERNEL compute_row_lengths(Items items, IN(Int) row_blocks, IN(Int) cell_offsets, IN(Long) width_prefix_sums,
                                OUT(Position) lengths) {
  FOR_EACH (row, items) {
    lengths[row] = (Position)(width_prefix_sums[cell_offsets[row_blocks[row] + 1]] -
                              width_prefix_sums[cell_offsets[row_blocks[row]]]);
  }
}

// Writes each entry's column, and the offset of its value in the BlockMatrix. `offsets` are the scalar CSR offsets. The
// `items_per_cell` work items of a cell take its columns cyclically. The cells of a transpose are column-major.
ITEM_KERNEL expand_cells(Items items, Long items_per_cell, IN(Int) rows, IN(Int) columns, IN(Long) positions,
                         Long is_column_major, IN(Int) row_starts, IN(Int) column_starts, IN(Int) cell_offsets,
                         IN(Long) width_prefix_sums, IN(Position) offsets, OUT(Int) entry_columns,
                         OUT(Position) value_offsets) {
  FOR_EACH (item, items) {
    const Long cell = items_per_cell == 1 ? item : item / items_per_cell;
    const Int first_row = row_starts[rows[cell]];
    const Long height = row_starts[rows[cell] + 1] - first_row;
    const Int first_column = column_starts[columns[cell]];
    const Long width = column_starts[columns[cell] + 1] - first_column;
    const Long offset_in_row = width_prefix_sums[cell] - width_prefix_sums[cell_offsets[rows[cell]]];
    for (Long r = 0; r < height; ++r) {
      const Long first_entry = offsets[first_row + r] + offset_in_row;
      for (Long c = item - cell * items_per_cell; c < width; c += items_per_cell) {
        entry_columns[first_entry + c] = first_column + (Int)c;
        value_offsets[first_entry + c] =
            (Position)(positions[cell] + (is_column_major ? c * height + r : r * width + c));
      }
    }
  }
}

// Maps each value of the BlockMatrix to its CSR entry. Elements for values outside all cells are not written.
ITEM_KERNEL invert_value_offsets(Items items, IN(Position) value_offsets, OUT(Position) permutation) {
  FOR_EACH (entry, items) {
    permutation[value_offsets[entry]] = (Position)entry;
  }
}
