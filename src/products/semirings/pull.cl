// Masked pull: y = A x over a semiring for the rows that the mask selects. A is CSR and x is dense.
//
// Each thread first reduces up to MAX_THREAD_ENTRIES entries of its own row, which in a graph traversal usually
// determines the result. The warp then finishes its remaining rows cooperatively, one at a time. With CAN_EXIT_EARLY, a
// row stops at the first term other than the zero.
//
// The host generates is_selected(context, row) and term(context, entry), which load the mask, A and x.
#include "device/device_counter.cl"
#include "products/semirings/semiring.cl"
#include "products/warp_sums.cl"

DEFINE_SHUFFLE(shuffle_offset, Offset)

// Returns `sum` plus the terms of up to BATCH_SIZE entries below `end`, starting at `entry` and `stride` apart. All
// loads are issued before the additions, so that their latencies overlap.
FUNCTION Scalar add_batch(Context context, Scalar sum, Long entry, Long end, Int stride) {
  Scalar terms[BATCH_SIZE];
  UNROLL
  for (Int k = 0; k < BATCH_SIZE; ++k) terms[k] = term(context, MIN(entry + k * stride, end - 1));
  UNROLL
  for (Int k = 0; k < BATCH_SIZE; ++k) sum = entry + k * stride < end ? add(sum, terms[k]) : sum;
  return sum;
}

// Writes every element of y, with the zero for rows that are not selected. Counts the elements other than the zero in
// the device counter (`counter`, `pinned_slot`, `tag`).
GROUP_KERNEL pull_masked(Long row_count, IN(Offset) offsets, OUT(Result) y, OUT(Int) counter, Long pinned_slot,
                         Long tag, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  DECLARE_WARP(warp);
  SHARED_ARRAY Int group_total;
  const Int lane = thread_id() % WARP_SIZE;
  Int nonzero_count = 0;
  NO_UNROLL
  for (Long first_row = group_id() * GROUP_SIZE; first_row < row_count; first_row += group_count() * GROUP_SIZE) {
    const Long row = MIN(first_row + thread_id(), row_count - 1);
    const Int is_valid_row = row == first_row + thread_id();
    Offset entry = offsets[row];
    const Offset row_end = offsets[row + 1];
    Offset end = is_selected(context, row) && is_valid_row ? row_end : entry;
    Scalar sum = zero();
    NO_UNROLL
    for (Int processed = 0; processed < MAX_THREAD_ENTRIES && entry < end; processed += BATCH_SIZE) {
      sum = add_batch(context, sum, entry, end, 1);
      entry = end - entry <= BATCH_SIZE || (CAN_EXIT_EARLY && sum != zero()) ? end : entry + BATCH_SIZE;
    }

    NO_UNROLL
    for (UInt pending_lanes = warp_ballot(warp, entry < end); pending_lanes != 0; pending_lanes &= pending_lanes - 1) {
      const Int owner_lane = trailing_zeros(pending_lanes);
      const Long owner_end = shuffle_offset(warp, end, owner_lane);
      Scalar partial_sum = zero();
      NO_UNROLL
      for (Long batch_begin = shuffle_offset(warp, entry, owner_lane); batch_begin < owner_end;
           batch_begin += BATCH_SIZE * WARP_SIZE) {
        partial_sum = add_batch(context, partial_sum, batch_begin + lane, owner_end, WARP_SIZE);
        if (CAN_EXIT_EARLY && warp_ballot(warp, partial_sum != zero()) != 0) batch_begin = owner_end;
      }
      partial_sum = warp_sum(context, warp, partial_sum);
      if (lane == owner_lane) sum = add(sum, partial_sum);
    }
    if (is_valid_row) y[row] = (Result)sum;
    nonzero_count += is_valid_row && sum != zero();
  }
  reserve_output_range(counter, pinned_slot, tag, &group_total, nonzero_count);
}
