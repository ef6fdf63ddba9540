// The 2D histogram behind a spy plot.
//
// `rows` and `columns` are the indices of `nnz` COO entries. `counts` is a zero-initialized row-major grid, `width`
// cells wide, whose cells each span `cell_rows` x `cell_columns` matrix elements.

// Adds each entry to the count of its cell, 16 consecutive entries per item. A count saturates near 2^30, so it
// cannot overflow.
ITEM_KERNEL count_entries_per_cell(Items items, IN(Row) rows, IN(Column) columns, Long nnz, Long cell_rows,
                                   Long cell_columns, Long width, OUT(Int) counts) {
  FOR_EACH (item, items) {
    // Consecutive entries usually share a cell, so each run of them takes one atomic add.
    // The extra iteration at i == end flushes the last run.
    const Long end = MIN(16 * item + 16, nnz);
    Long cell = -1;
    Int count = 0;
    for (Long i = 16 * item; i <= end; ++i) {
      const Long next_cell = i < end ? rows[i] / cell_rows * width + columns[i] / cell_columns : -1;
      if (next_cell != cell && count > 0 && atomic_read_int(counts + cell) < 1 << 30)
        atomic_add_int(counts + cell, count);
      count = next_cell == cell ? count + 1 : 1;
      cell = next_cell;
    }
  }
}
