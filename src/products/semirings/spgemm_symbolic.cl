// The symbolic phase of SpGEMM: the column indices of each row of C = A B. A, B and C are CSR.
//
// One warp handles one row. In shared memory it has an open-addressing hash table of TABLE_SIZE columns (-1 is empty),
// which removes duplicates, and a list of the distinct columns in order of discovery.
#include "products/semirings/spgemm_term_iterator.cl"

#define TABLE_SIZE (1 << TABLE_BITS)
#define LIST_CAPACITY (MAX_COLUMNS + WARP_SIZE + 4)  // One step can exceed the limit by a warp; 4 sentinels follow.

// Inserts `column` by multiplicative hashing and linear probing. Returns whether it was absent.
FUNCTION Int insert_column(SHARED Int* table, Int column) {
  for (UInt slot = (UInt)column * 2654435761U >> (32 - TABLE_BITS);; slot = (slot + 1) % TABLE_SIZE) {
    const Int previous = shared_atomic_cas(table + slot, -1, column);
    if (previous < 0 || previous == column) return previous < 0;
  }
}

// Counts the elements of `candidates` below `column`. Columns are non-negative, so a difference's sign bit compares
// them.
FUNCTION Int count_below(int4 candidates, Int column) {
  return ((UInt)(candidates.x - column) >> 31) + ((UInt)(candidates.y - column) >> 31) +
         ((UInt)(candidates.z - column) >> 31) + ((UInt)(candidates.w - column) >> 31);
}

// Launched twice. The count pass writes each row's length to offsets[row], or -1 if it exceeds MAX_COLUMNS; the host
// handles those rows. The fill pass takes the scanned `offsets`, and writes the sorted `columns` of the other rows.
GROUP_KERNEL find_row_patterns(Long row_count, IN(Long) a_offsets, IN(Int) a_columns, IN(Long) b_offsets,
                               IN(Int) b_columns, Long is_fill_pass, OUT(Long) offsets, OUT(Int) columns) {
  DECLARE_WARP(warp);
  SHARED_ARRAY Int tables[WARPS * TABLE_SIZE];
  SHARED_ARRAY int4 lists[WARPS * LIST_CAPACITY / 4];
  SHARED Int* table = tables + thread_id() / WARP_SIZE * TABLE_SIZE;
  SHARED Int* list = (SHARED Int*)lists + thread_id() / WARP_SIZE * LIST_CAPACITY;
  const Int lane = thread_id() % WARP_SIZE;
  const Long row = MIN(global_id() / WARP_SIZE, row_count - 1);
  const Int is_active =
      row == global_id() / WARP_SIZE && (!is_fill_pass || offsets[row + 1] - offsets[row] <= MAX_COLUMNS);
  for (Int slot = lane; slot < TABLE_SIZE; slot += WARP_SIZE) table[slot] = -1;
  warp_barrier();

  TermIterator iterator = make_term_iterator(a_offsets, a_columns, b_offsets, b_columns, row);
  Int count = 0;
  while (is_active && count <= MAX_COLUMNS && has_more_terms(warp, &iterator, 0x7fffffffffffffff, 0, 0, 0)) {
    const Int column = take_next_term(warp, &iterator).column;
    const Int is_new = column >= 0 && insert_column(table, column);
    const UInt new_lanes = warp_ballot(warp, is_new);
    if (is_new) list[count + count_bits(new_lanes & ((1U << lane) - 1))] = column;
    count += count_bits(new_lanes);
  }
  if (lane < 4) list[count + lane] = 0x7fffffff;
  warp_barrier();
  if (is_active && !is_fill_pass && lane == 0) offsets[row] = count <= MAX_COLUMNS ? count : -1;

  // Rank sort: a column's output index is the number of smaller columns. Each lane ranks two columns at a time.
  for (Int i = lane; is_fill_pass && i < count; i += 2 * WARP_SIZE) {
    const Int first_column = list[i];
    const Int second_column = list[MIN(i + WARP_SIZE, count - 1)];
    Int first_rank = 0;
    Int second_rank = 0;
    for (Int j = 0; j < count; j += 4) {
      const int4 candidates = *(SHARED const int4*)(list + j);
      first_rank += count_below(candidates, first_column);
      second_rank += count_below(candidates, second_column);
    }
    columns[offsets[row] + first_rank] = first_column;
    if (i + WARP_SIZE < count) columns[offsets[row] + second_rank] = second_column;
  }
}
