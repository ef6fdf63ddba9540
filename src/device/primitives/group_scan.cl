// Exclusive prefix sum across a work-group: returns the sum of `value` over the threads with lower ids, and leaves the
// group's total in sums[GROUP_SIZE - 1]. `sums` has GROUP_SIZE elements. Every thread must call this.
FUNCTION Count group_exclusive_sum(SHARED Count* sums, Count value) {
  const Int thread = thread_id();
  sums[thread] = value;
  group_barrier();
  for (Int distance = 1; distance < GROUP_SIZE; distance *= 4) {
    Count sum = sums[thread];
    for (Int step = 1; step < 4; ++step) sum += thread >= step * distance ? sums[thread - step * distance] : 0;
    group_barrier();
    sums[thread] = sum;
    group_barrier();
  }
  return sums[thread] - value;
}
