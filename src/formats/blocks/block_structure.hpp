#pragma once

#include <string_view>

#include "device/program.hpp"
#include "sparsa/formats/block_matrix.hpp"

namespace sparsa::detail {

/// The sparsity structure of a BlockMatrix. All indices are int32, except for the cells' offsets in the values.
struct BlockStructure {
  /// `cells` must be valid, and have the form of the member `cells`. Synchronizes the stream.
  BlockStructure(Array row_starts, Array column_starts, const Matrix& cells);

  /// Validates the arguments of the BlockMatrix constructor, which documents the errors, and builds the structure.
  static std::shared_ptr<const BlockStructure> from_cells(const Array& row_sizes, const Array& column_sizes,
                                                          const Cells& cells, const Array& values);

  /// Builds a block diagonal structure whose square cells are stored consecutively. `starts` has the block boundaries.
  static std::shared_ptr<const BlockStructure> diagonal(const Array& starts);

  [[nodiscard]] const Device& device() const { return cells.device(); }

  /// The offset of each cell in the value array.
  [[nodiscard]] const Array& positions() const { return cells.ids(); }

  /// Returns the structure on `device`. If no copy is needed, the arrays and the products' cached data stay shared.
  [[nodiscard]] BlockStructure to(const Device& device) const;

  /// Computes the row block index of each cell.
  [[nodiscard]] Array cell_rows() const;

  Array row_starts;     ///< The first row of each row block, followed by the row count.
  Array column_starts;  ///< The first column of each column block, followed by the column count.
  Matrix cells;         ///< A sorted CSR pattern of blocks, whose int64 ids are the cells' offsets in the values.
  Shape shape;
  int64_t nnz = 0;  ///< The total number of scalar elements in the cells.
};

/// Returns the int64 element count of each cell, followed by one uninitialized element for an exclusive scan.
Array compute_cell_sizes(const Array& rows, const Array& columns, const Array& row_starts, const Array& column_starts);

/// Throws InvalidArgument if any two cells of `a` and `b`, which share one value array, overlap in it.
void check_values_disjoint(const BlockMatrix& a, const BlockMatrix& b, std::string_view operation);

/// Returns the sorted scalar CSR pattern of `a` on `device`. Its ids are the entries' offsets in `a.values()`.
Matrix expand_blocks(const BlockMatrix& a, const Device& device);

/// Throws InvalidArgument if `a` is transposed or conjugated, for operations that are defined on the stored blocks.
void require_untransposed(const BlockMatrix& a, std::string_view operation);

/// Returns `vector` as a contiguous array of `type` on `device`. Throws InvalidArgument, naming `description`, unless
/// it has `size` elements and its type promotes to `type`.
Array validate_vector(const Array& vector, int64_t size, Type type, const Device& device, std::string_view description);

/// Returns the `count` elements 0, step, 2 * step, ...
Array make_sequence(int64_t count, int64_t step, Type type, const Device& device);

/// Returns the number of work items that process one cell: several on a GPU, so that their accesses coalesce.
inline int64_t get_items_per_cell(const Device& device) { return device.backend() == Backend::cpu ? 1 : 8; }

}  // namespace sparsa::detail
