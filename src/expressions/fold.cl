// Reduces terms with a monoid in a fixed order, which fold.cpp reproduces on the CPU. DeviceCode generates `term` and
// the monoid's `sum_zero` and `sum_add`.
//
// A work-group views its block of consecutive terms as a row-major ROWS x GROUP_SIZE matrix. Each thread reduces one
// column sequentially, and the group then reduces the column sums with a binary tree in shared memory.

// Writes the reduction of each block of the `item_count` terms to `block_sums`. Terms are evaluated eight at a time,
// with clamped indices, so that their loads overlap. ROWS must be a multiple of 8.
GROUP_KERNEL fold_blocks(Long item_count, OUT(Scalar) block_sums, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  SHARED_ARRAY Scalar column_sums[GROUP_SIZE];
  const Int column = thread_id();
  const Long first = group_id() * ROWS * GROUP_SIZE + column;
  Scalar sum = sum_zero(context);
  NO_UNROLL
  for (Long term_index = first; term_index < MIN(first + ROWS * GROUP_SIZE, item_count); term_index += 8 * GROUP_SIZE) {
    Scalar terms[8];
    UNROLL
    for (Int k = 0; k < 8; ++k) terms[k] = term(context, MIN(term_index + k * GROUP_SIZE, item_count - 1));
    UNROLL
    for (Int k = 0; k < 8; ++k) sum = term_index + k * GROUP_SIZE < item_count ? sum_add(context, sum, terms[k]) : sum;
  }
  column_sums[column] = sum;
  for (Int width = GROUP_SIZE / 2; width > 0; width /= 2) {
    group_barrier();
    if (column < width) column_sums[column] = sum_add(context, column_sums[column], column_sums[column + width]);
  }
  if (column == 0) block_sums[group_id()] = column_sums[0];
}
