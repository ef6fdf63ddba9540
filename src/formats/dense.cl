// Conversions between sparse matrices and dense arrays.

// Scatters COO entries, which must be distinct, to dense[row * row_stride + column * column_stride].
ITEM_KERNEL scatter_entries(Items items, IN(Row) rows, IN(Column) columns, IN(Value) values, Long row_stride,
                            Long column_stride, OUT(Value) dense) {
  FOR_EACH (i, items) {
    dense[rows[i] * row_stride + columns[i] * column_stride] = values[i];
  }
}

// Extracts a diagonal from CSR: sums[i] is the sum of the entries of row i in column first_column + i. Row is the type
// of the offsets here. The first scan of a row is branch-free so that it vectorizes, and the second runs only for
// duplicates.
ITEM_KERNEL sum_diagonal(Items items, IN(Row) offsets, IN(Column) columns, IN(Value) values, Long first_column,
                         OUT(Value) sums) {
  FOR_EACH (i, items) {
    const Column diagonal_column = (Column)(first_column + i);
    Row match_count = 0;
    Row last_match = 0;
    for (Row entry = offsets[i]; entry < offsets[i + 1]; ++entry) {
      match_count += columns[entry] == diagonal_column;
      last_match = MAX(last_match, columns[entry] == diagonal_column ? entry : 0);
    }
    Value sum = match_count == 1 ? values[last_match] : MAKE(Value, 0, 0);
    for (Row entry = offsets[i]; match_count > 1 && entry <= last_match; ++entry) {
      if (columns[entry] == diagonal_column) sum = SUM(Value, sum, values[entry]);
    }
    sums[i] = sum;
  }
}

// Converts row-major linear indices to (row, column) pairs. Row is also the type of the linear indices here.
ITEM_KERNEL unravel_indices(Items items, IN(Row) linear_indices, Long column_count, OUT(Row) rows,
                            OUT(Column) columns) {
  FOR_EACH (i, items) {
    rows[i] = linear_indices[i] / (Row)column_count;
    columns[i] = (Column)(linear_indices[i] % (Row)column_count);
  }
}
