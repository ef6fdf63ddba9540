// Builds the diagonal layout of multiply_diagonals.cl from CSR. A diagonal is identified by its shift: column minus
// row. The slot of a row on diagonal d is row * diagonals + d, before interleaving.
#include "products/plan/values/sources.cl"

// Inserts each shift into a hash table with linear probing. The key is shift + rows, so that 0 marks an empty bucket.
// table[table_size] counts the keys, and the search stops once that count exceeds `max_count`.
ITEM_KERNEL collect_shifts(Items items, IN(Int) offsets, IN(Int) columns, Long rows, Long max_count, Long table_size,
                           OUT(Int) table) {
  FOR_EACH (row, items) {
    const Int begin = offsets[row];
    const Int length = offsets[row + 1] - begin;
    // Most rows have the same shifts as the previous row, and can be skipped.
    Int repeats = row > 0 && begin - offsets[row - 1] == length;
    for (Int k = 0; repeats && k < length; ++k) repeats = columns[begin + k] == columns[begin - length + k] + 1;
    for (Int k = 0; !repeats && k < length && atomic_read_int(table + table_size) <= max_count; ++k) {
      const Int key = (Int)(columns[begin + k] - row + rows);
      for (Long probe = 0; probe < table_size; ++probe) {
        GLOBAL Int* bucket = table + ((((UInt)key * 2654435761U >> 16) + probe) & (table_size - 1));
        Int stored_key = atomic_read_int(bucket);
        if (stored_key == 0) stored_key = atomic_cas_int(bucket, 0, key);
        if (stored_key == 0) atomic_add_int(table + table_size, 1);
        if (stored_key == 0 || stored_key == key) break;
      }
    }
  }
}

// Computes each row's mask and the source of each of its slots. The items include the padding rows of the last block.
// Sets *has_duplicates if a row has two entries in one column.
ITEM_KERNEL assign_slots(Items items, IN(Int) offsets, IN(Int) columns, Long rows, IN(Int) shifts, Long diagonals,
                         OUT(Mask) masks, OUT(Int) sources, OUT(Int) has_duplicates) {
  FOR_EACH (row, items) {
    UInt mask = 0;
    Long diagonal = -1;
    for (Int entry = offsets[MIN(row, rows)]; entry < offsets[MIN(row + 1, rows)]; ++entry) {
      const Long shift = columns[entry] - row;
      ++diagonal;
      if (diagonal == diagonals || shifts[diagonal] != shift) {
        PARTITION_POINT(diagonal, 0, diagonals, shifts[diagonal] < shift);
      }
      atomic_set_bits(has_duplicates, (Int)(mask >> diagonal & 1));
      mask |= 1U << diagonal;
      sources[row * diagonals + diagonal] = entry;
    }
    for (Long d = 0; d < diagonals; ++d) {
      if ((mask >> d & 1) == 0) sources[row * diagonals + d] = SOURCE_ZERO;
    }
    masks[row] = (Mask)mask;
  }
}

// Stores one entry index per diagonal in `samples`, for the test whether the diagonals are constant.
ITEM_KERNEL sample_diagonals(Items items, IN(Mask) masks, IN(Int) sources, Long diagonals, OUT(Int) samples) {
  FOR_EACH (row, items) {
    // Only the first row of each contiguous range on a diagonal takes part, which keeps the number of atomics low.
    const UInt starting_diagonals = (UInt)masks[row] & ~(row > 0 ? (UInt)masks[row - 1] : 0U);
    for (Long d = 0; starting_diagonals != 0 && d < diagonals; ++d) {
      if (starting_diagonals >> d & 1) atomic_update_max(samples + d, sources[row * diagonals + d]);
    }
  }
}

// Computes the row and column of each slot, for unpacking.
ITEM_KERNEL locate_slots(Items items, IN(Int) shifts, Long diagonals, OUT(Int) slot_rows, OUT(Int) slot_columns) {
  FOR_EACH (slot, items) {
    const Long row = slot / diagonals;
    slot_rows[slot] = (Int)row;
    slot_columns[slot] = (Int)(row + shifts[slot % diagonals]);
  }
}
