// Extracts and inverts the diagonal blocks of a matrix. The blocks are square and row-major, and are stored
// consecutively in `blocks`: block b starts at block_positions[b] and covers the rows [starts[b], starts[b + 1]).
//
// A BlockMatrix is passed as the sorted CSR pattern of its cells (`offsets`, `columns`), with the index of each cell in
// `values` (`positions`). row_blocks[row] is the row block that contains `row`.
#include "products/floating.cl"

// Copies one row of a diagonal cell per item, or zeros if that cell is not stored.
ITEM_KERNEL copy_diagonal_cells(Items items, IN(Int) row_blocks, IN(Int) starts, IN(Int) offsets, IN(Int) columns,
                                IN(Long) positions, Long is_transposed, Long conjugates, IN(Scalar) values,
                                IN(Long) block_positions, OUT(Scalar) blocks) {
  FOR_EACH (row, items) {
    const Int block = row_blocks[row];
    const Long size = starts[block + 1] - starts[block];
    const Long i = row - starts[block];
    Long cell = 0;
    PARTITION_POINT(cell, offsets[block], offsets[block + 1], columns[cell] < block);
    const Int is_stored = cell < offsets[block + 1] && columns[cell] == block;
    for (Long j = 0; j < size; ++j) {
      const Scalar value = is_stored ? values[positions[cell] + (is_transposed ? j * size + i : i * size + j)] : zero();
      blocks[block_positions[block] + i * size + j] = conjugates ? conjugated(value) : value;
    }
  }
}

// diagonal[i] = A[i, i], or zero if no cell covers it. Each item finds its cell by binary search in its row block.
ITEM_KERNEL copy_diagonal(Items items, IN(Int) row_blocks, IN(Int) row_starts, IN(Int) column_starts, IN(Int) offsets,
                          IN(Int) columns, IN(Long) positions, Long conjugates, IN(Scalar) values,
                          OUT(Scalar) diagonal) {
  FOR_EACH (i, items) {
    const Int block = row_blocks[i];
    Long cell = 0;
    PARTITION_POINT(cell, offsets[block], offsets[block + 1], column_starts[columns[cell] + 1] <= i);
    Scalar value = zero();
    if (cell < offsets[block + 1] && column_starts[columns[cell]] <= i) {
      const Long first_column = column_starts[columns[cell]];
      const Long width = column_starts[columns[cell] + 1] - first_column;
      value = values[positions[cell] + (i - row_starts[block]) * width + (i - first_column)];
    }
    diagonal[i] = conjugates ? conjugated(value) : value;
  }
}

// Scatters the COO entries that lie in a diagonal block into `blocks`, which must be zeroed. The entries must be
// distinct. Every block has `size` rows, except that the last ends at `row_count`.
ITEM_KERNEL scatter_diagonal_entries(Items items, IN(Int) rows, IN(Int) columns, IN(Scalar) values, Long size,
                                     Long row_count, OUT(Scalar) blocks) {
  FOR_EACH (entry, items) {
    const Long first = rows[entry] / size * size;
    const Long j = columns[entry] - first;
    if (j >= 0 && j < size)
      blocks[first * size + (rows[entry] - first) * MIN(size, row_count - first) + j] = values[entry];
  }
}

// flags[i] = -1 where first[i] != second[i], and 0 elsewhere.
ITEM_KERNEL flag_unequal(Items items, IN(Int) first, IN(Int) second, OUT(Int) flags) {
  FOR_EACH (i, items) {
    flags[i] = -(first[i] != second[i]);
  }
}

// Swaps two rows (stride 1) or two columns (stride `size`) of a block.
FUNCTION void swap_vectors(GLOBAL Scalar* first, GLOBAL Scalar* second, Long size, Long stride) {
  for (Long i = 0; i < size * stride; i += stride) {
    const Scalar saved = first[i];
    first[i] = second[i];
    second[i] = saved;
  }
}

// Inverts one block per item in place, by Gauss-Jordan elimination with partial pivoting. `all_pivots` is scratch
// memory with one element per row. flags[block] is -1 if a pivot or the inverse is not finite, and 0 otherwise.
ITEM_KERNEL invert_blocks(Items items, IN(Int) starts, IN(Long) block_positions, OUT(Int) all_pivots,
                          OUT(Scalar) blocks, OUT(Int) flags) {
  FOR_EACH (block, items) {
    const Long n = starts[block + 1] - starts[block];
    GLOBAL Scalar* a = blocks + block_positions[block];
    GLOBAL Int* pivots = all_pivots + starts[block];
    Int flag = 0;
    for (Long k = 0; k < n; ++k) {
      Long pivot = k;
      for (Long i = k + 1; i < n; ++i) pivot = magnitude(a[i * n + k]) > magnitude(a[pivot * n + k]) ? i : pivot;
      pivots[k] = (Int)pivot;
      if (pivot != k) swap_vectors(a + k * n, a + pivot * n, n, 1);
      flag |= -!is_finite(a[k * n + k]);
      const Scalar inverse = quotient(MAKE(Scalar, 1, 0), a[k * n + k]);
      a[k * n + k] = MAKE(Scalar, 1, 0);
      for (Long j = 0; j < n; ++j) a[k * n + j] = times(inverse, a[k * n + j]);
      for (Long i = 0; i < n; ++i) {
        if (i == k) continue;
        const Scalar factor = negated(a[i * n + k]);
        a[i * n + k] = zero();
        for (Long j = 0; j < n; ++j) a[i * n + j] = add(a[i * n + j], times(factor, a[k * n + j]));
      }
    }
    for (Long k = n - 1; k >= 0; --k) {
      if (pivots[k] != k) swap_vectors(a + k, a + pivots[k], n, n);
    }
    for (Long i = 0; i < n * n; ++i) flag |= -!is_finite(a[i]);
    flags[block] = flag;
  }
}
