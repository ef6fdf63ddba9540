// An iterator with which one warp visits the terms of a row of A B in order, one term per lane and step. It loads A's
// entries in batches of WARP_SIZE. Each lane holds the row of B for one entry, and a warp prefix sum of those rows'
// lengths maps each term to its lane.
//
//   A's entries:  | a0          | a1    | a2          | ...
//   terms:        | b b b b b b | b b b | b b b b b b | ...
//
// TermIndex must be able to index B's entries and the terms of one batch.
//
// With SEARCHES_ROWS, a row of B that is over SEARCH_RATIO times as long as the caller's column list is not scanned. It
// yields one term per listed column instead, for which the caller binary-searches that row.
#define SEARCH_RATIO 16

DEFINE_SHUFFLE(shuffle_term_index, TermIndex)

typedef struct {
  GLOBAL const Int* a_columns;
  GLOBAL const Long* b_offsets;
  GLOBAL const Int* b_columns;
  Long a_batch_begin;          // The entry of A that lane 0 holds in the current batch.
  Long a_end;                  // The end of A's row.
  TermIndex lane_term_end;     // The inclusive prefix sum of the term counts, at this lane.
  TermIndex lane_entry_shift;  // Added to the index of one of this lane's terms, it gives the entry of B.
  TermIndex remaining_terms;   // The batch's terms not yet visited, out of `term_count`.
  TermIndex term_count;
  TermIndex lane_search_begin;  // This lane's row of B if it is searched; otherwise an empty range.
  TermIndex lane_search_end;
  Int has_searches;  // Whether any lane's row is searched.
} TermIterator;

// The entries of A and B whose product is a term.
typedef struct {
  Long a_entry;
  TermIndex b_entry;
  Int column;  // -1 if the lane has no term.
  // If B's row from b_entry to b_end is to be searched: the index in the caller's column list. Otherwise -1.
  Int search_index;
  TermIndex b_end;
} TermFactors;

FUNCTION TermIterator make_term_iterator(GLOBAL const Long* a_offsets, GLOBAL const Int* a_columns,
                                         GLOBAL const Long* b_offsets, GLOBAL const Int* b_columns, Long row) {
  const TermIterator iterator = {a_columns, b_offsets, b_columns, a_offsets[row] - WARP_SIZE, a_offsets[row + 1]};
  return iterator;
}

// Returns whether terms remain, and loads the next batch once the current one is exhausted. All lanes must call it.
// Rows of B with more than `max_unclipped_length` entries are clipped to the columns from `min_column` to `max_column`,
// inclusive. `column_count` is the length of the caller's column list.
FUNCTION Int has_more_terms(Warp warp, TermIterator* iterator, Long max_unclipped_length, Int min_column,
                            Int max_column, Int column_count) {
  const Int lane = thread_id() % WARP_SIZE;
  while (iterator->remaining_terms <= 0 && iterator->a_batch_begin + WARP_SIZE < iterator->a_end) {
    iterator->a_batch_begin += WARP_SIZE;
    Long b_begin = 0;
    Long b_end = 0;
    if (iterator->a_batch_begin + lane < iterator->a_end) {
      GLOBAL const Long* row = iterator->b_offsets + iterator->a_columns[iterator->a_batch_begin + lane];
      b_begin = row[0];
      b_end = row[1];
      if (b_end - b_begin > max_unclipped_length) {
        PARTITION_POINT(b_begin, b_begin, b_end, iterator->b_columns[b_begin] < min_column);
        PARTITION_POINT(b_end, b_begin, b_end, iterator->b_columns[b_end] <= max_column);
      }
    }
    if (SEARCHES_ROWS) {
      const Int is_searched = b_end - b_begin > (Long)SEARCH_RATIO * column_count;
      iterator->lane_search_begin = (TermIndex)b_begin;
      iterator->lane_search_end = (TermIndex)(is_searched ? b_end : b_begin);
      iterator->has_searches = warp_ballot(warp, is_searched) != 0;
      if (is_searched) b_end = b_begin + column_count;
    }
    TermIndex prefix_count = (TermIndex)(b_end - b_begin);
    UNROLL
    for (Int distance = 1; distance < WARP_SIZE; distance *= 2) {
      const TermIndex lower_count = shuffle_term_index(warp, prefix_count, lane - distance);
      if (lane >= distance) prefix_count += lower_count;
    }
    iterator->lane_term_end = prefix_count;
    iterator->lane_entry_shift = (TermIndex)b_end - prefix_count;
    iterator->remaining_terms = iterator->term_count = shuffle_term_index(warp, prefix_count, WARP_SIZE - 1);
  }
  return iterator->remaining_terms > 0;
}

// Returns this lane's next term and advances by WARP_SIZE terms. All lanes must call it.
FUNCTION TermFactors take_next_term(Warp warp, TermIterator* iterator) {
  const TermIndex term_index = iterator->term_count - iterator->remaining_terms + thread_id() % WARP_SIZE;
  iterator->remaining_terms -= WARP_SIZE;
  Int owner_lane = 0;
  UNROLL
  for (Int step = WARP_SIZE / 2; step > 0; step /= 2) {
    if (shuffle_term_index(warp, iterator->lane_term_end, owner_lane + step - 1) <= term_index) owner_lane += step;
  }
  TermFactors factors;
  factors.a_entry = iterator->a_batch_begin + owner_lane;
  factors.b_entry =
      MIN(term_index, iterator->term_count - 1) + shuffle_term_index(warp, iterator->lane_entry_shift, owner_lane);
  factors.column = term_index < iterator->term_count ? iterator->b_columns[factors.b_entry] : -1;
  factors.search_index = -1;
  factors.b_end = 0;
  if (SEARCHES_ROWS && iterator->has_searches) {
    const TermIndex begin = shuffle_term_index(warp, iterator->lane_search_begin, owner_lane);
    const TermIndex end = shuffle_term_index(warp, iterator->lane_search_end, owner_lane);
    if (begin < end && term_index < iterator->term_count) {
      factors.search_index = (Int)(factors.b_entry - begin);
      factors.b_entry = begin;
      factors.b_end = end;
    }
  }
  return factors;
}
