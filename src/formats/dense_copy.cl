// A copy between two strided dense matrices of shape `rows` x `columns`.

// A work item copies 16 consecutive elements of one column, and adjacent work items take adjacent columns. Writes to a
// row-major destination are therefore coalesced, and with a column-major source an item's reads share cache lines.
ITEM_KERNEL copy_dense(Items items, Long rows, Long columns, IN(Element) source, Long source_row_stride,
                       Long source_column_stride, OUT(Element) destination, Long destination_row_stride,
                       Long destination_column_stride) {
  FOR_EACH (item, items) {
    const Long first_row = item / columns * 16;
    const Long column = item % columns;
    Element buffer[16];
    for (Int i = 0; i < 16; ++i)
      buffer[i] = source[MIN(first_row + i, rows - 1) * source_row_stride + column * source_column_stride];
    for (Int i = 0; i < 16; ++i) {
      if (first_row + i < rows)
        destination[(first_row + i) * destination_row_stride + column * destination_column_stride] = buffer[i];
    }
  }
}
