// Permutation inversion, and the gathering of CSR rows: row i of the result is row rows[i] of the source.
//
// Index is the type of the row list, Offset that of the source's offsets, and Position that of the computed indices.

// Computes inverse[order[i]] = i. If `order` has duplicates, some element of `inverse` stays unwritten, which the host
// detects. To avoid a data race in that case, only the item that first sets the index's bit in the zero-initialized
// bitmap `claimed` writes.
ITEM_KERNEL invert_permutation(Items items, IN(Index) order, OUT(Int) claimed, OUT(Position) inverse) {
  FOR_EACH (i, items) {
    const Int bit = (Int)(1U << (order[i] & 31));
    if ((atomic_or_int(claimed + (order[i] >> 5), bit) & bit) == 0) inverse[order[i]] = (Position)i;
  }
}

ITEM_KERNEL gather_row_lengths(Items items, IN(Index) rows, IN(Offset) offsets, OUT(Long) lengths) {
  FOR_EACH (i, items) {
    lengths[i] = offsets[rows[i] + 1] - offsets[rows[i]];
  }
}

// Computes for each result row the shift from an entry's index in the result to its index in the source.
ITEM_KERNEL compute_row_shifts(Items items, IN(Index) rows, IN(Offset) offsets, IN(Long) new_offsets,
                               OUT(Position) shifts) {
  FOR_EACH (i, items) {
    shifts[i] = (Position)(offsets[rows[i]] - new_offsets[i]);
  }
}

// On input, entries[i] is the row of result entry i. On output, it is the index of the corresponding source entry.
ITEM_KERNEL compute_source_indices(Items items, IN(Position) shifts, OUT(Position) entries) {
  FOR_EACH (i, items) {
    entries[i] = (Position)(i + shifts[entries[i]]);
  }
}
