// The numeric phase of SpGEMM: reduces the terms of A B that fall on a given CSR pattern. Each row of the pattern is
// split into windows, and one warp accumulates one window in shared memory.
//
//   a row of the pattern:  | WINDOW_SIZE entries | WINDOW_SIZE entries | remainder |
//
// Each lane takes one term per step. Lanes with strictly ascending columns form a run, whose terms go to distinct
// entries. The runs are added one after another, so the order is deterministic and no atomics are needed.
//
// Each window iterates over the whole row of A, so the number of windows per row is bounded, and those of a very long
// row exceed WINDOW_SIZE. A second launch, with IS_WIDE, accumulates those windows in global memory.
#include "products/semirings/spgemm_term_iterator.cl"

#if IS_WIDE
#define window_barrier warp_barrier_global
#else
#define window_barrier warp_barrier
#endif

// Computes `values` for the pattern (`offsets`, `columns`). window_rows[w] is the row of window w, and
// window_offsets[r] is the first window of row r. With IS_MASKED, `term_flags` receives whether each entry got a term.
// The host generates term(context, a_entry, b_entry).
GROUP_KERNEL accumulate_terms(Long window_count, IN(Int) window_rows, IN(Long) window_offsets, IN(Long) a_offsets,
                              IN(Int) a_columns, IN(Long) b_offsets, IN(Int) b_columns, IN(Long) offsets,
                              IN(Int) columns, OUT(Scalar) values, OUT(Int) term_flags, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  DECLARE_WARP(warp);
  const Int lane = thread_id() % WARP_SIZE;
  const Long window = MIN(global_id() / WARP_SIZE, window_count - 1);
  const Int is_active = window == global_id() / WARP_SIZE;
  const Long row = window_rows[window];
  const Long row_length = offsets[row + 1] - offsets[row];
  const Long index_in_row = window - window_offsets[row];
#if IS_WIDE
  const Long row_windows = window_offsets[row + 1] - window_offsets[row];
  const Long first_entry = offsets[row] + row_length * index_in_row / row_windows;
  const Int size = (Int)(offsets[row] + row_length * (index_in_row + 1) / row_windows - first_entry);
  GLOBAL const Int* window_columns = columns + first_entry;
  GLOBAL Scalar* sums = values + first_entry;
  GLOBAL Int* has_term = term_flags + first_entry;
  for (Int i = lane; is_active && i < size; i += WARP_SIZE) {
    sums[i] = sum_zero(context);
    if (IS_MASKED) has_term[i] = 0;
  }
#else
  SHARED_ARRAY Int all_columns[WARPS * WINDOW_SIZE];
  SHARED_ARRAY Scalar all_sums[WARPS * WINDOW_SIZE];
  SHARED_ARRAY Byte all_flags[WARPS * WINDOW_SIZE];
  SHARED Int* window_columns = all_columns + thread_id() / WARP_SIZE * WINDOW_SIZE;
  SHARED Scalar* sums = all_sums + thread_id() / WARP_SIZE * WINDOW_SIZE;
  SHARED Byte* has_term = all_flags + thread_id() / WARP_SIZE * WINDOW_SIZE;
  const Long first_entry = offsets[row] + index_in_row * WINDOW_SIZE;
  const Int size = (Int)MIN(offsets[row + 1] - first_entry, WINDOW_SIZE);
  const Int padded_size = 1 << (32 - leading_zeros(size - 1));  // The binary search needs a power-of-two size.
  for (Int i = lane; i < padded_size; i += WARP_SIZE) {
    window_columns[i] = i < size ? columns[first_entry + i] : 0x7fffffff;
    sums[i] = sum_zero(context);
    if (IS_MASKED) has_term[i] = 0;
  }
#endif
  window_barrier();

  // A row of B is clipped to the window's column range if it is long, or always if the row has several windows.
  const Long max_unclipped_length = row_length > WINDOW_SIZE ? 0 : 2 * WARP_SIZE;
  TermIterator iterator = make_term_iterator(a_offsets, a_columns, b_offsets, b_columns, row);
  while (is_active &&
         has_more_terms(warp, &iterator, max_unclipped_length, window_columns[0], window_columns[size - 1], size)) {
    TermFactors factors = take_next_term(warp, &iterator);
    Int has_entry = factors.column >= 0;
    if (SEARCHES_ROWS && factors.search_index >= 0) {
      factors.column = window_columns[factors.search_index];
      Long b_index;
      PARTITION_POINT(b_index, factors.b_entry, factors.b_end, b_columns[b_index] < factors.column);
      factors.b_entry = (TermIndex)b_index;
      has_entry = b_index < factors.b_end && b_columns[b_index] == factors.column;
    }
    const Scalar term_value = has_entry ? term(context, factors.a_entry, factors.b_entry) : sum_zero(context);
    Int slot = 0;
#if IS_WIDE
    PARTITION_POINT(slot, 0, size - 1, window_columns[slot] < factors.column);
#else
    for (Int step = padded_size / 2; step > 0; step /= 2)
      slot += window_columns[slot + step] <= factors.column ? step : 0;
#endif
    const Int is_in_pattern = has_entry && window_columns[slot] == factors.column;

    UInt previous_column = factors.column;
    warp_shuffle_words(warp, &previous_column, 1, lane - 1);
    const UInt run_starts = warp_ballot(warp, factors.column >= 0 && factors.column <= (Int)previous_column) | 1;
    const Int lane_run = is_in_pattern ? count_bits(run_starts << (31 - lane)) : 0;
    NO_UNROLL
    for (Int run = 1, run_count = count_bits(run_starts); run <= run_count; ++run) {
      if (run == lane_run) {
        sums[slot] = sum_add(context, sums[slot], term_value);
        if (IS_MASKED) has_term[slot] = 1;
        // The binary search found the first match; add the duplicates that follow it in B's row.
        for (TermIndex entry = factors.b_entry + 1;
             SEARCHES_ROWS && entry < factors.b_end && b_columns[entry] == factors.column; ++entry) {
          sums[slot] = sum_add(context, sums[slot], term(context, factors.a_entry, entry));
        }
      }
      window_barrier();
    }
  }
  for (Int i = lane; !IS_WIDE && is_active && i < size; i += WARP_SIZE) {
    values[first_entry + i] = sums[i];
    if (IS_MASKED) term_flags[first_entry + i] = has_term[i];
  }
}
