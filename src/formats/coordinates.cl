// Kernels over COO coordinates: entry i is at (rows[i], columns[i]). In those that write a selection mask, which
// select.cl describes, a work item computes one 32-bit word, and `entry_count` is the length of the arrays.

// Compares entries i and i + 1. Sets bit 0 of `violations` if the row decreases, bit 1 if the column decreases within a
// row, and bit 2 for a duplicate. Bits that are set in `known_violations` are not reported again.
ITEM_KERNEL detect_order_violations(Items items, IN(Row) rows, IN(Column) columns, Long known_violations,
                                    OUT(Int) violations) {
  Int local_bits = 0;
  FOR_EACH (i, items) {
    const Int same_row = rows[i] == rows[i + 1];
    local_bits |= (rows[i] > rows[i + 1]) | (same_row & (columns[i] > columns[i + 1])) << 1 |
                  (same_row & (columns[i] == columns[i + 1])) << 2;
  }
  atomic_set_bits(violations, local_bits & ~(Int)known_violations);
}

// Selects the entries with min_diagonal <= column - row <= max_diagonal.
ITEM_KERNEL mask_band(Items items, IN(Row) rows, IN(Column) columns, Long entry_count, Long min_diagonal,
                      Long max_diagonal, OUT(UInt) mask) {
  FOR_EACH (word, items) {
    UInt bits = 0;
    for (Int bit = 0, count = (Int)MIN(entry_count - 32 * word, 32); bit < count; ++bit) {
      const Long diagonal = (Long)columns[32 * word + bit] - rows[32 * word + bit];
      bits |= (UInt)((diagonal >= min_diagonal) & (diagonal <= max_diagonal)) << bit;
    }
    mask[word] = bits;
  }
}

// Selects the first entry of each run of equal coordinates. Sets bit 0 of `status` if the entries are not sorted, which
// invalidates the mask, and bit 1 if a mask word is zero, which indicates a long run of duplicates.
ITEM_KERNEL mask_run_heads(Items items, IN(Row) rows, IN(Column) columns, Long entry_count, OUT(Int) status,
                           OUT(UInt) mask) {
  Int local_bits = 0;
  FOR_EACH (word, items) {
    UInt bits = word == 0;
    for (Int bit = word == 0, count = (Int)MIN(entry_count - 32 * word, 32); bit < count; ++bit) {
      const Long i = 32 * word + bit;
      const Int same_row = rows[i] == rows[i - 1];
      bits |= (UInt)((same_row ^ 1) | (columns[i] != columns[i - 1])) << bit;
      local_bits |= (rows[i] < rows[i - 1]) | (same_row & (columns[i] < columns[i - 1]));
    }
    mask[word] = bits;
    local_bits |= (bits == 0) << 1;
  }
  atomic_set_bits(status, local_bits);
}
