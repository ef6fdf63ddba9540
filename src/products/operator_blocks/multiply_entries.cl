// The OperatorMatrix product (see operator_sums.cl) for blocks that use each factor only once or twice, and are
// therefore bound by memory bandwidth. One thread sums one element of y over the entries of its row. The threads of a
// row read an entry at the same time, so that it passes through the cache once.
//
// FORM selects the layout of the block: row-major (DENSE), column-major (DENSE_TRANSPOSED), wrapped diagonals
// (SYMMETRIC: factor g * size + r is element (r, (r + g) mod size)), or otherwise a list of terms. The list is padded
// to TERMS_PER_OUTPUT for each output:
//
//   terms, coefficients:  | term 0 of each output | term 1 of each output | ...
#include "products/operator_blocks/operator_sums.cl"

#define DENSE 0
#define DENSE_TRANSPOSED 1
#define SYMMETRIC 2

// Short loops are fully unrolled, so that all their loads are in flight at once.
#if !NATIVE_WARPS
#define UNROLL_ENTRIES
#define UNROLL_TERMS
#elif TERMS_PER_OUTPUT <= 8
#define UNROLL_ENTRIES _Pragma("unroll 3")
#define UNROLL_TERMS UNROLL
#elif TERMS_PER_OUTPUT <= 32
#define UNROLL_ENTRIES NO_UNROLL
#define UNROLL_TERMS UNROLL
#else
#define UNROLL_ENTRIES NO_UNROLL
#define UNROLL_TERMS _Pragma("unroll 8")
#endif

// Returns index mod INPUT_COUNT, for index < 2 INPUT_COUNT.
FUNCTION Int wrap_index(Int index) { return index >= INPUT_COUNT ? index - INPUT_COUNT : index; }

// `terms` holds a (factor, input) pair for each element of `coefficients`. A negative factor marks padding.
GROUP_KERNEL multiply_entries(Long row_count, IN(Offset) offsets, IN(Index) columns, IN(Order) order,
                              Long segment_count, IN(Long) segment_rows, IN(Long) segment_offsets, IN(Scalar) factors,
                              IN(Scalar) x, Long x_stride, Scalar alpha, Scalar beta, OUT(Scalar) y, Long y_stride,
                              OUT(Scalar) segment_sums, IN(Int) terms, IN(Scalar) coefficients) {
  const Long work_index = global_id() / OUTPUT_COUNT;
  const Int output = (Int)(global_id() % OUTPUT_COUNT);
  const WorkItem work_item =
      get_work_item(work_index, row_count, offsets, segment_count, segment_rows, segment_offsets);
  Scalar sum = 0;
  Long next_column = work_item.length > 0 ? columns[work_item.begin] : 0;
  UNROLL_ENTRIES
  for (Int i = 0; i < work_item.length; ++i) {
    GLOBAL const Scalar* a = factors + STORAGE_INDEX(work_item.begin + i) * FACTOR_COUNT;
    GLOBAL const Scalar* v = &ELEMENT(x, next_column * INPUT_COUNT);
    const Long v_stride = x_stride;
    next_column = columns[work_item.begin + MIN(i + 1, work_item.length - 1)];
#if FORM == SYMMETRIC
    sum += a[output] * ELEMENT(v, output);
    UNROLL_TERMS
    for (Int g = 1; 2 * g < INPUT_COUNT; ++g) {
      const Int transposed_row = wrap_index(output + INPUT_COUNT - g);
      sum += a[g * INPUT_COUNT + output] * ELEMENT(v, wrap_index(output + g));
      sum += a[g * INPUT_COUNT + transposed_row] * ELEMENT(v, transposed_row);
    }
    if (INPUT_COUNT % 2 == 0) {
      const Int opposite = wrap_index(output + INPUT_COUNT / 2);
      sum += a[INPUT_COUNT / 2 * INPUT_COUNT + MIN(output, opposite)] * ELEMENT(v, opposite);
    }
#else
    UNROLL_TERMS
    for (Int t = 0; t < TERMS_PER_OUTPUT; ++t) {
#if FORM == DENSE
      // Starting on the diagonal avoids cache bank conflicts between the threads.
      const Int input = INPUT_COUNT % 2 == 0 ? wrap_index(output % INPUT_COUNT + t) : t;
      sum += a[output * INPUT_COUNT + input] * ELEMENT(v, input);
#elif FORM == DENSE_TRANSPOSED
      sum += a[t * OUTPUT_COUNT + output] * ELEMENT(v, t);
#else
      const Int term_index = t * OUTPUT_COUNT + output;
      if (terms[2 * term_index] >= 0)
        sum += coefficients[term_index] * a[terms[2 * term_index]] * ELEMENT(v, terms[2 * term_index + 1]);
#endif
    }
#endif
  }
  STORE_SUM(work_item, work_index, output, sum)
}
