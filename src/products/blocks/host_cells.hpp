#pragma once

#include "products/blocks/block_product.hpp"

namespace sparsa::detail::block_products {

/// A cell: the index of its first value in the value array, its first column and its number of columns.
struct HostCell {
  int64_t position;
  int32_t column;
  int32_t width;
};

/// The row blocks [first_block, end_block). The arrays cover the whole matrix.
struct HostCellRange {
  int64_t first_block;
  int64_t end_block;
  const int32_t* row_starts;
  const int32_t* offsets;  ///< The first cell of each row block.
  const HostCell* cells;
  const int32_t* scratch_offsets;  ///< For each cell, the offset of its first column's partial sum.
};

/// In `forward` mode, stores the range's rows of y. Otherwise adds the range's contribution to J'x or J'Jx to
/// `scratch`. x must be contiguous except in `transpose` mode.
void multiply_host_cells(const HostCellRange& cells, const BlockProduct& product, const Array& scratch);

}  // namespace sparsa::detail::block_products
