// Converts the row offsets of a matrix to those of one RowPartition.

// Makes `offsets` relative to `first_entry`, and clamps them to the partition's `entries`, which may be only part of a
// row.
ITEM_KERNEL rebase_offsets(Items items, IN(Offset) offsets, Long first_entry, Long entries, OUT(Int) rebased) {
  FOR_EACH (row, items) {
    rebased[row] = (Int)MIN(MAX(offsets[row] - first_entry, 0), entries);
  }
}
