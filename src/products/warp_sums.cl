// Reductions across the threads of a warp or group. The order of the additions is fixed, so results are reproducible.

DEFINE_SHUFFLE(shuffle, Scalar)

// Returns the sum of `value` over the warp to every lane, by a butterfly reduction.
FUNCTION Scalar warp_sum(Context context, Warp warp, Scalar value) {
  UNROLL
  for (Int distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
    value = add(value, shuffle(warp, value, thread_id() ^ distance));
  }
  return value;
}

// A segmented scan over a warp whose lanes hold consecutive ranges of entries. `trailing_sum` is the sum of this lane's
// terms after its last row end, and `row_end_lanes` has a bit for each lane in which a row ends.
//
// Returns the carry-in: the sum that earlier lanes contribute to this lane's first row. Lane 0 has no carry-in, and
// receives the trailing sum of the whole warp instead.
FUNCTION Scalar compute_lane_carry(Context context, Warp warp, Scalar trailing_sum, UInt row_end_lanes) {
  const Int lane = thread_id() % WARP_SIZE;
  const Int lanes_back_to_row_start = MIN(leading_zeros(row_end_lanes << (31 - lane)), lane);
  UNROLL
  for (Int distance = 1; distance < WARP_SIZE; distance *= 2) {
    const Scalar earlier = shuffle(warp, trailing_sum, lane - distance);
    if (distance <= lanes_back_to_row_start) trailing_sum = add(earlier, trailing_sum);
  }
  return shuffle(warp, trailing_sum, lane - 1);
}

// Returns the sum that earlier warps of the group contribute to this warp's first row. For each warp, `trailing_sums`
// holds the sum after its last row end, and `has_row_end` whether any row ends in it.
FUNCTION Scalar compute_warp_carry(Context context, SHARED const Scalar* trailing_sums, SHARED const Int* has_row_end) {
  Scalar sum = zero();
  NO_UNROLL
  for (Int earlier = thread_id() / WARP_SIZE - 1; earlier >= 0; --earlier) {
    sum = add(trailing_sums[earlier], sum);
    if (has_row_end[earlier]) break;
  }
  return sum;
}
