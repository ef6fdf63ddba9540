// Kernels that build and validate the structure of a BlockMatrix.
//
// Cell i lies in row block rows[i] and column block columns[i], and its elements start at positions[i] in the value
// array. Row block b covers the rows [row_starts[b], row_starts[b + 1]), and column_starts is analogous.

ITEM_KERNEL fill_sequence(Items items, Long step, OUT(Long) sequence) {
  FOR_EACH (i, items) {
    sequence[i] = i * step;
  }
}

ITEM_KERNEL add_scalar(Items items, IN(Int) values, Long addend, OUT(Int) sums) {
  FOR_EACH (i, items) {
    sums[i] = values[i] + (Int)addend;
  }
}

// Computes height * width for each cell.
ITEM_KERNEL compute_cell_sizes(Items items, IN(Int) rows, IN(Int) columns, IN(Int) row_starts, IN(Int) column_starts,
                               OUT(Long) sizes) {
  FOR_EACH (cell, items) {
    const Long height = row_starts[rows[cell] + 1] - row_starts[rows[cell]];
    sizes[cell] = height * (column_starts[columns[cell] + 1] - column_starts[columns[cell]]);
  }
}

// For cells sorted by position, computes the number of unused values between each cell and the next one, or the end of
// the value array. A negative gap means an overlap or an overrun.
ITEM_KERNEL compute_cell_gaps(Items items, IN(Long) positions, IN(Long) sizes, Long cell_count, Long value_count,
                              OUT(Long) gaps) {
  FOR_EACH (i, items) {
    gaps[i] = (i + 1 < cell_count ? positions[i + 1] : value_count) - positions[i] - sizes[i];
  }
}

// For cells sorted by (row, column), sets flags[i] to -1 if cell i + 1 has the same coordinates, and otherwise to 0.
ITEM_KERNEL flag_duplicate_cells(Items items, IN(Int) rows, IN(Int) columns, OUT(Int) flags) {
  FOR_EACH (i, items) {
    flags[i] = -(rows[i] == rows[i + 1] && columns[i] == columns[i + 1]);
  }
}
