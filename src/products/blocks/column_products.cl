// The block diagonal of J'J + D², or only its diagonal. The diagonal block of a column block is the sum of cell' cell
// over its cells, which are listed in CSC order: column block b has the cells [offsets[b], offsets[b + 1]) and the
// columns [starts[b], starts[b + 1]).
//
// The cells of a column block are divided into chunks of CHUNK_CELLS, and an item sums one element over one chunk. A
// chunk has width x width partial sums if `is_full_block`, and otherwise the `width` sums of the diagonal:
//
//   partials:  | block 0, chunk 0 | block 0, chunk 1 | ... | block 1, chunk 0 | ...
#include "products/floating.cl"

#define CHUNK_CELLS 64

// heights[cell] = the number of rows of the cell, whose row block is rows[cell].
ITEM_KERNEL compute_cell_heights(Items items, IN(Int) rows, IN(Int) row_starts, OUT(Int) heights) {
  FOR_EACH (cell, items) {
    heights[cell] = row_starts[rows[cell] + 1] - row_starts[rows[cell]];
  }
}

// counts[block] = the number of partial sums of a column block.
ITEM_KERNEL count_partials(Items items, Long is_full_block, IN(Int) offsets, IN(Int) starts, OUT(Long) counts) {
  FOR_EACH (block, items) {
    const Long width = starts[block + 1] - starts[block];
    const Long chunk_count = ((Long)offsets[block + 1] - offsets[block] + CHUNK_CELLS - 1) / CHUNK_CELLS;
    counts[block] = chunk_count * width * (is_full_block ? width : 1);
  }
}

// Computes one partial sum per item. blocks[item] is its column block, `partial_starts` the first partial sum of each
// block, and `positions` the index of each cell in `values`. A full block is Hermitian, so only its lower triangle is
// computed.
ITEM_KERNEL sum_chunks(Items items, Long is_full_block, IN(Int) blocks, IN(Long) partial_starts, IN(Int) offsets,
                       IN(Int) starts, IN(Int) heights, IN(Long) positions, IN(Scalar) values, OUT(Scalar) partials) {
  FOR_EACH (item, items) {
    const Int block = blocks[item];
    const Long width = starts[block + 1] - starts[block];
    const Long partial_row = (item - partial_starts[block]) / width;
    const Long j = item - partial_starts[block] - partial_row * width;
    const Long chunk = is_full_block ? partial_row / width : partial_row;
    const Long i = is_full_block ? partial_row - chunk * width : j;
    if (j > i) continue;
    const Long first = offsets[block] + chunk * CHUNK_CELLS;
    Scalar sum = zero();
    for (Long cell = first, end = MIN(first + CHUNK_CELLS, offsets[block + 1]); cell < end; ++cell) {
      GLOBAL const Scalar* row = values + positions[cell];
      for (Int r = heights[cell]; r > 0; --r, row += width) sum = add(sum, times(conjugated(row[i]), row[j]));
    }
    partials[item] = sum;
  }
}

// Adds up the chunks and D². An item is a column of J, and computes the corresponding row of its diagonal block, which
// starts at sums[block_positions[block]], or only sums[column] unless `is_full_block`.
ITEM_KERNEL sum_partials(Items items, Long is_full_block, IN(Int) blocks, IN(Long) partial_starts, IN(Int) starts,
                         IN(Scalar) partials, Long is_damped, IN(Scalar) damping, IN(Long) block_positions,
                         OUT(Scalar) sums) {
  FOR_EACH (column, items) {
    const Int block = blocks[column];
    const Long width = starts[block + 1] - starts[block];
    const Long i = column - starts[block];
    for (Long j = is_full_block ? 0 : i; j < (is_full_block ? width : i + 1); ++j) {
      Scalar sum = is_damped && i == j ? squared_norm(damping[column]) : zero();
      const Long first = partial_starts[block] + (is_full_block ? MAX(i, j) * width + MIN(i, j) : i);
      for (Long index = first; index < partial_starts[block + 1]; index += is_full_block ? width * width : width) {
        sum = add(sum, partials[index]);
      }
      sums[is_full_block ? block_positions[block] + i * width + j : column] = i == j
                                                                                  ? MAKE(Scalar, REAL(Scalar, sum), 0)
                                                                              : j > i ? conjugated(sum)
                                                                                      : sum;
    }
  }
}
