// Transposes a structurally symmetric, sorted CSR matrix without a sort. The transpose has the same offsets and
// columns, so it suffices to find, for each entry (i, j), the index of its transposed entry (j, i).
//
// Work item k handles entry k * sample_stride, so a stride above 1 tests a sample. `rows` holds the row of each entry.

// Finds each transposed entry by a binary search of row j. Sets `failed` if one is missing, or if the columns of a row
// are not strictly increasing.
ITEM_KERNEL find_transposed_entries(Items items, Long sample_stride, IN(Offset) offsets, IN(Index) rows,
                                    IN(Index) columns, OUT(Offset) transposed_entries, OUT(Int) failed) {
  FOR_EACH (item, items) {
    const Long entry = item * sample_stride;
    const Index row = rows[entry];
    const Index column = columns[entry];
    // The search narrows to one candidate, not to an empty range, so it needs no branch and no bounds check.
    Offset candidate = offsets[column];
    Offset length = offsets[column + 1] - candidate;
    const Int has_candidates = length > 0;
    for (; length > 1; length -= length / 2) candidate += columns[candidate + length / 2] <= row ? length / 2 : 0;
    const Int is_increasing = entry == 0 || rows[entry - 1] != row || columns[entry - 1] < column;
    atomic_set_bits(failed, !(has_candidates && columns[candidate] == row && is_increasing));
    transposed_entries[item] = candidate;
  }
}

// Counts the sampled entries that are more than `max_distance` entries from their transposed entry. That estimates the
// locality of the gather that follows.
ITEM_KERNEL count_distant_entries(Items items, Long sample_stride, IN(Offset) transposed_entries, Long max_distance,
                                  OUT(Int) distant_count) {
  FOR_EACH (item, items) {
    const Long distance = transposed_entries[item] - item * sample_stride;
    if (distance > max_distance || distance < -max_distance) atomic_add_int(distant_count, 1);
  }
}
