// Column scaling of a BlockMatrix. cells.cl describes the cell arrays.

// Multiplies each value in place by the factor of its column. The `items_per_cell` work items of a cell take its
// columns cyclically.
ITEM_KERNEL scale_columns(Items items, Long items_per_cell, IN(Int) rows, IN(Int) columns, IN(Long) positions,
                          IN(Int) row_starts, IN(Int) column_starts, IN(Value) factors, OUT(Value) values) {
  FOR_EACH (item, items) {
    const Long cell = items_per_cell == 1 ? item : item / items_per_cell;
    const Int height = row_starts[rows[cell] + 1] - row_starts[rows[cell]];
    const Int first_column = column_starts[columns[cell]];
    const Int width = column_starts[columns[cell] + 1] - first_column;
    for (Int row = 0; row < height; ++row) {
      GLOBAL Value* row_values = values + positions[cell] + (Long)row * width;
      for (Long c = item - cell * items_per_cell; c < width; c += items_per_cell) {
        row_values[c] = PRODUCT(Value, row_values[c], factors[first_column + c]);
      }
    }
  }
}
