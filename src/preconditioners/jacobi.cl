// The kernels of the Jacobi and block Jacobi preconditioners. Solvers apply both within their own passes.
#include "products/floating.cl"

// inverse = 1 / diagonal, or 1 / |diagonal| with `takes_magnitude`. It is 1 where that is zero or not finite.
ITEM_KERNEL invert_diagonal(Items items, IN(Scalar) diagonal, Long takes_magnitude, OUT(Scalar) inverse) {
  FOR_EACH (i, items) {
    const Scalar one = MAKE(Scalar, 1, 0);
    const Scalar reciprocal = quotient(one, takes_magnitude ? MAKE(Scalar, magnitude(diagonal[i]), 0) : diagonal[i]);
    inverse[i] = is_finite(reciprocal) && !is_zero(reciprocal) ? reciprocal : one;
  }
}

// y = diag(diagonal) x.
ITEM_KERNEL multiply_by_diagonal(Items items, IN(Scalar) diagonal, IN(Scalar) x, OUT(Scalar) y) {
  FOR_EACH (i, items) {
    y[i] = times(diagonal[i], x[i]);
  }
}

// Computes the descriptor of each row, as RowBlocks in vector_expression.hpp defines it. A row is in block
// row_blocks[row]. A block starts at row block_starts[block], and its values at value_offsets[block].
ITEM_KERNEL compute_row_descriptors(Items items, IN(Int) row_blocks, IN(Int) block_starts, IN(Long) value_offsets,
                                    OUT(Long) descriptors) {
  FOR_EACH (row, items) {
    const Int block = row_blocks[row];
    const Long size = block_starts[block + 1] - block_starts[block];
    const Long row_in_block = row - block_starts[block];
    descriptors[row] = (value_offsets[block] + row_in_block * size) << 16 | (size - 1) << 8 | row_in_block;
  }
}
