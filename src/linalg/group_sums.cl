// Sums over a work-group, for vectors with WIDTH interleaved columns. A thread works on the column thread_id() % WIDTH.
#define PARTIAL_SUM_COUNT (GROUP_SIZE > 256 ? 64 : 16)
#define SUM_EXCHANGE_SIZE (2 * GROUP_SIZE + 2 * WIDTH)

// Replaces `first` and `second` by their sums over the threads of the same column, in a fixed order.
//
// The two terms of each thread are adjacent in `exchange`. Thread t < PARTIAL_SUM_COUNT adds every PARTIAL_SUM_COUNT-th
// term from t on. Thread t < 2 WIDTH then adds every (2 WIDTH)-th of those partial sums from t on.
FUNCTION void sum_pair_over_group(SHARED Scalar* exchange, Scalar* first, Scalar* second) {
  const Int thread = thread_id();
  exchange[2 * thread] = *first;
  exchange[2 * thread + 1] = *second;
  group_barrier();
  Scalar sum = zero();
  if (thread < PARTIAL_SUM_COUNT) {
    UNROLL
    for (Int i = 0; i < 2 * GROUP_SIZE; i += PARTIAL_SUM_COUNT) sum = add(sum, exchange[i + thread]);
    exchange[thread] = sum;
  }
  group_barrier();
  if (thread < 2 * WIDTH) {
    UNROLL
    for (Int i = 2 * WIDTH; i < PARTIAL_SUM_COUNT; i += 2 * WIDTH) sum = add(sum, exchange[i + thread]);
    exchange[2 * GROUP_SIZE + thread] = sum;
  }
  group_barrier();
  *first = exchange[2 * GROUP_SIZE + 2 * (thread % WIDTH)];
  *second = exchange[2 * GROUP_SIZE + 2 * (thread % WIDTH) + 1];
}
