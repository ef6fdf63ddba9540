// y = alpha A x + beta y for a matrix on a few diagonals, such as a stencil on a grid. No column is stored.
//
//   shifts:  | -n -1 0 1 n |                        column minus row, for each diagonal
//   masks:   | 11100 | 11110 | ...                  for each row, the diagonals on which it has an entry
//   values:  | rows 0-31 of diagonal 0 | of diagonal 1 | ... | rows 32-63 of diagonal 0 | ...
//
// With CONSTANT_VALUES there is just one value for each diagonal.
#include "products/arithmetic.cl"

// Each thread computes PER_THREAD rows that are GROUP_SIZE apart. `rows` and `columns` are the sizes of y and x.
GROUP_KERNEL multiply_diagonals(IN(Int) shifts, IN(Mask) masks, IN(Value) values, Long rows, Long columns, Scalar alpha,
                                IN(Scalar) x, Long x_stride, Scalar beta, OUT(Scalar) y, Long y_stride,
                                EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  const Int first_row = (Int)group_id() * GROUP_SIZE * PER_THREAD + thread_id();
  const Int last_row = (Int)rows - 1;
  const Int last_column = (Int)columns - 1;
  Scalar sum[PER_THREAD];
  UInt mask[PER_THREAD];
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    sum[k] = zero();
    mask[k] = masks[MIN(first_row + k * GROUP_SIZE, last_row)];
  }
  wait_for_previous_kernel();
  ORDER_AFTER_WAIT(x);
  UNROLL
  for (Int diagonal = 0; diagonal < DIAGONALS; ++diagonal) {
    UNROLL
    for (Int k = 0; k < PER_THREAD; ++k) {
      // The loads are clamped instead of masked, so that they need not wait for the mask.
      const Int row = MIN(first_row + k * GROUP_SIZE, last_row);
      const Scalar operand = ELEMENT(x, MIN((UInt)(row + shifts[diagonal]), (UInt)last_column));
      const Long slot = CONSTANT_VALUES ? diagonal : (Long)(row & -32) * DIAGONALS + (row & 31) + diagonal * 32;
      const Value value = HAS_VALUES ? values[slot] : MAKE(Value, 0, 0);
      const Scalar with_entry = add(sum[k], term(value, operand));
      sum[k] = mask[k] >> diagonal & 1 ? with_entry : sum[k];
    }
  }
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    const Int row = first_row + k * GROUP_SIZE;
    if (row <= last_row) store_result(&ELEMENT(y, row), alpha, sum[k], beta);
  }
}
