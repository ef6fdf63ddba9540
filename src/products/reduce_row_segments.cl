// Reduces the partial results of the rows that RowWorkList split into segments, and stores them in y.
//
//   segment_sums, segment_arg_indices:  | segment 0: `width` columns | segment 1 | ...
//
// The segments of a row are consecutive. y has the type Stored, and sums have the type Scalar.
#ifdef ON_HOST
using Scalar = ComputeType<Stored>;
#endif
#include "products/scalars.cl"
// reductions.cl depends on scalars.cl, so these includes must not be sorted.
#include "products/reductions.cl"

// An item is one column of one segment. The items of a row's first segment reduce all its segments in order, and the
// others do nothing. `segment_offsets` holds the first segment of each row, `row_lengths` the length of each segment's
// whole row (for the mean), and `reduction` a sparsa::Reduction.
ITEM_KERNEL reduce_row_segments(Items items, Long width, IN(Long) segment_rows, IN(Long) segment_offsets,
                                IN(Long) row_lengths, IN(Scalar) segment_sums, IN(Long) segment_arg_indices,
                                Long reduction, Scalar alpha, Scalar beta, OUT(Stored) y, Long row_stride,
                                Long column_stride, Long has_arg_indices, OUT(ArgIndex) arg_indices,
                                Long arg_row_stride, Long arg_column_stride) {
  FOR_EACH (item, items) {
    const Long row = segment_rows[item / width];
    if (item / width != segment_offsets[row]) continue;
    const Long end = segment_offsets[row + 1] * width;
    Scalar sum = segment_sums[item];
    Long best_index = item;
    // Issues 32 independent loads at a time to hide latency, because a single thread reduces even a very long row.
    for (Long i = item + width; reduction < REDUCTION_MAX && i < end; i += 32 * width) {
      Scalar partials[32];
      for (Int k = 0; k < 32; ++k) partials[k] = i + k * width < end ? segment_sums[i + k * width] : zero();
      for (Int k = 0; k < 32; ++k) sum = add(sum, partials[k]);
    }
    for (Long i = item + width; reduction >= REDUCTION_MAX && i < end; i += width) {
      if (!is_new_extremum(reduction, segment_sums[i], sum)) continue;
      sum = segment_sums[i];
      best_index = i;
    }
    GLOBAL Stored* target = y + row * row_stride + item % width * column_stride;
    *target = finalize_result(reduction, sum, row_lengths[item / width], alpha, beta, target);
    if (has_arg_indices)
      arg_indices[row * arg_row_stride + item % width * arg_column_stride] = (ArgIndex)segment_arg_indices[best_index];
  }
}
