// y = alpha A x + beta y directly on CSR arrays. Each group processes one tile of partition_csr.cl in shared memory:
//
//   terms:     | a b c | d e f | g h i | ...      loaded coalesced; each thread then sums PER_THREAD consecutive terms
//   row ends:      ^         ^                    one bit per term
//
// A segmented sum replaces the last term of each row by the row's sum, and one thread per row then stores it to y. With
// REORDERED, entry i has the value values[order[i]].
#include "products/arithmetic.cl"
#include "products/warp_sums.cl"

// PER_THREAD is odd, so that the threads' ranges start in different shared memory banks.
#define TILE (GROUP_SIZE * PER_THREAD)

// Defines a load with a streaming cache hint, for data that is read only once.
#define DEFINE_STREAMING_LOAD(name, Type)               \
  FUNCTION Type name(GLOBAL const Type* from) {         \
    union {                                             \
      Type value;                                       \
      UInt words[(sizeof(Type) + 3) / 4];               \
    } bits;                                             \
    load_streaming(from, bits.words, sizeof(Type) / 4); \
    return bits.value;                                  \
  }
DEFINE_STREAMING_LOAD(load_column, Index)
DEFINE_STREAMING_LOAD(load_value, Value)

FUNCTION Value load_entry_value(GLOBAL const Value* values, GLOBAL const Position* order, Long entry) {
  if (!HAS_VALUES) return MAKE(Value, 0, 0);
  return REORDERED ? values[order[entry]] : load_value(values + entry);
}

// Sets the bit of the term before `end`. `row_ends` has one word per thread.
FUNCTION void mark_row_end(SHARED UInt* row_ends, Int end) {
  shared_atomic_or(row_ends + (end - 1) / PER_THREAD, 1U << ((end - 1) % PER_THREAD));
}

// Stores the rows that end in this group's tile. With HAS_SPLIT_ROWS, also writes the partial sum of the row that
// continues past the tile to carries[tile], for add_carries.
GROUP_KERNEL multiply_balanced(IN(Long) tile_starts, IN(Offset) offsets, IN(Index) columns, IN(Value) values,
                               IN(Position) order, Scalar alpha, IN(Scalar) x, Long x_stride, Scalar beta,
                               OUT(Scalar) y, Long y_stride, OUT(Scalar) carries, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  DECLARE_WARP(warp);
  SHARED_ARRAY Scalar terms[TILE];
  SHARED_ARRAY UInt row_ends[GROUP_SIZE];
  SHARED_ARRAY Scalar trailing_sums[WARPS];
  SHARED_ARRAY Int has_row_end[WARPS];
  const Int thread = thread_id();
  const Int lane = thread % WARP_SIZE;
  row_ends[thread] = 0;

  // Indices are relative to `origin`, the aligned entry at or before the tile's start, so that loads cover whole
  // sectors.
  const Long first_row = tile_starts[2 * group_id()];
  const Int rows = (Int)(tile_starts[2 * group_id() + 2] - first_row);
  const Long origin = tile_starts[2 * group_id() + 1] & -ALIGNMENT;
  const Int begin = (Int)(tile_starts[2 * group_id() + 1] - origin);
  const Int end = (Int)(tile_starts[2 * group_id() + 3] - origin);
  GLOBAL const Offset* row_offsets = offsets + first_row;

  // Indices past `end` are clamped to the last entry, which avoids a branch per load. No row end follows those terms,
  // so they are never stored.
  Index column[PER_THREAD];
  Value value[PER_THREAD];
#if STARTS_EARLY
  wait_for_previous_kernel();
  ORDER_AFTER_WAIT(values);
  ORDER_AFTER_WAIT(x);
#endif
  if (end > 0) {
    GLOBAL const Index* tile_columns = columns + origin;
    GLOBAL const Value* tile_values = REORDERED ? values : values + origin;
    GLOBAL const Position* tile_order = order + origin;
    UNROLL
    for (Int k = 0; k < PER_THREAD; ++k)
      column[k] = load_column(tile_columns + MIN((UInt)(k * GROUP_SIZE + thread), (UInt)end - 1));
    UNROLL
    for (Int k = 0; k < PER_THREAD; ++k)
      value[k] = load_entry_value(tile_values, tile_order, MIN((UInt)(k * GROUP_SIZE + thread), (UInt)end - 1));
  }
  const Int first_row_end = thread < rows ? (Int)(row_offsets[thread + 1] - origin) : 0;
  group_barrier();

  if (end > 0) {
    Scalar operand[PER_THREAD];
    UNROLL
    for (Int k = 0; k < PER_THREAD; ++k) operand[k] = ELEMENT(x, column[k]);
    UNROLL
    for (Int k = 0; k < PER_THREAD; ++k) {
      terms[k * GROUP_SIZE + thread] = k == 0 && thread < begin ? zero() : term(value[k], operand[k]);
    }
  }
  NO_UNROLL
  for (Int row = thread; row < rows; row += GROUP_SIZE) {
    const Int row_end = row == thread ? first_row_end : (Int)(row_offsets[row + 1] - origin);
    if (row_end > begin) mark_row_end(row_ends, row_end);
  }
  if (thread == 0 && end > begin) mark_row_end(row_ends, end);
  group_barrier();

  SHARED Scalar* thread_terms = terms + thread * PER_THREAD;
  const UInt ends = row_ends[thread];
  Scalar sum = zero();
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    sum = add(sum, thread_terms[k]);
    if (ends >> k & 1) {
      thread_terms[k] = sum;
      sum = zero();
    }
  }
  const UInt row_end_lanes = warp_ballot(warp, ends != 0);
  Scalar carry = compute_lane_carry(context, warp, sum, row_end_lanes);
  if (lane == 0) {
    trailing_sums[thread / WARP_SIZE] = carry;
    has_row_end[thread / WARP_SIZE] = row_end_lanes != 0;
    carry = zero();
  }
  group_barrier();

  if (ends != 0) {
    if ((row_end_lanes & ((1U << lane) - 1)) == 0)
      carry = add(compute_warp_carry(context, trailing_sums, has_row_end), carry);
    const Int first_end = trailing_zeros(ends);
    thread_terms[first_end] = add(carry, thread_terms[first_end]);
  }
  group_barrier();

  // Index `rows` stands for the row that continues into the next tile.
  NO_UNROLL
  for (Int row = thread; row < rows + HAS_SPLIT_ROWS; row += GROUP_SIZE) {
    const Long row_begin = MAX(row_offsets[row] - origin, begin);
    const Int row_end = row < rows ? (Int)(row_offsets[row + 1] - origin) : end;
    const Scalar row_sum = row_end > row_begin ? terms[row_end - 1] : zero();
    if (row < rows) {
      store_result(&ELEMENT(y, first_row + row), alpha, row_sum, beta);
    } else {
      carries[group_id()] = row_sum;
    }
  }
}

// Adds alpha times the carries of each of the `count` split rows to y, with one warp per row.
GROUP_KERNEL add_carries(IN(Long) split_rows, Long count, IN(Scalar) carries, Scalar alpha, OUT(Scalar) y,
                         Long y_stride, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  DECLARE_WARP(warp);
  const Long split = global_id() / WARP_SIZE;
  const Int lane = thread_id() % WARP_SIZE;
  wait_for_previous_kernel();
  ORDER_AFTER_WAIT(carries);
  Scalar sum = zero();
  if (split < count) {
    const Long end = split_rows[3 * split + 2];
    for (Long tile = split_rows[3 * split + 1] + lane; tile < end; tile += WARP_SIZE) sum = add(sum, carries[tile]);
  }
  sum = warp_sum(context, warp, sum);
  if (split < count && lane == 0) store_result(&ELEMENT(y, split_rows[3 * split]), alpha, sum, MAKE(Scalar, 1, 0));
}

// The vector kernel of Bell and Garland, "Efficient Sparse Matrix-Vector Multiplication on CUDA" (2008).
GROUP_KERNEL multiply_warp_per_row(Long rows, IN(Offset) offsets, IN(Index) columns, IN(Value) values,
                                   IN(Position) order, Scalar alpha, IN(Scalar) x, Long x_stride, Scalar beta,
                                   OUT(Scalar) y, Long y_stride, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  DECLARE_WARP(warp);
  const Long row = global_id() / WARP_SIZE;
  const Int lane = thread_id() % WARP_SIZE;
  Scalar sum = zero();
  if (row < rows) {
    const Long end = offsets[row + 1];
    for (Long entry = (Long)offsets[row] + lane; entry < end; entry += WARP_SIZE) {
      sum = add(sum, term(load_entry_value(values, order, entry), ELEMENT(x, columns[entry])));
    }
  }
  sum = warp_sum(context, warp, sum);
  if (row < rows && lane == 0) store_result(&ELEMENT(y, row), alpha, sum, beta);
}
