// Shared by the kernels that multiply an OperatorMatrix. Each entry of its CSR graph has FACTOR_COUNT factors f, and
// maps INPUT_COUNT elements of x to OUTPUT_COUNT elements of y by the coefficient tensor C: y_i += Σ C_ijk f_j x_k. A
// term is one nonzero of C.
//
//   factors:  | entry 0: FACTOR_COUNT values | entry 1 | ...      in storage order
//   x:        | column 0: INPUT_COUNT values | column 1 | ...
//   y:        | row 0: OUTPUT_COUNT values | row 1 | ...
//
// The parameters from `row_count` to `segment_offsets` of each kernel describe the work items of row_work.cl.
#include "products/arithmetic.cl"
#include "products/row_work.cl"

// Stores one output of a work item: in `segment_sums` for a segment, and as alpha sum + beta y for a whole row.
#define STORE_SUM(work_item, work_index, output, sum)                                       \
  if ((work_item).is_segment) {                                                             \
    segment_sums[(work_index) * OUTPUT_COUNT + (output)] = (sum);                           \
  } else if ((work_item).row >= 0) {                                                        \
    store_result(&ELEMENT(y, (work_item).row * OUTPUT_COUNT + (output)), alpha, sum, beta); \
  }
