#pragma once

#include <cstdint>
#include <memory>

#include "sparsa/formats/matrix.hpp"
#include "sparsa/formats/oriented.hpp"

namespace sparsa {

namespace detail {
struct BlockStructure;
struct BlockValues;
}  // namespace detail

/// The dense cells of a BlockMatrix, as three int32 or int64 arrays with one element per cell.
struct Cells {
  Array rows;       ///< The index of the cell's row block.
  Array columns;    ///< The index of the cell's column block.
  Array positions;  ///< The offset of the cell's first element in the value array.
};

/// A variable-block sparse matrix: dense, row-major cells on a grid of row blocks and column blocks of any sizes.
///
/// Cells may be listed in any order and stored at any offsets in the value array, which is float, double or complex.
/// The row, column and cell counts are each below 2^31. Copies, transposes and column ranges share the values, so an
/// update through one is visible in all.
class BlockMatrix : public Oriented {
 public:
  /// Creates a matrix on the device of `values`. The other arrays may be on any device, and are not retained.
  /// @param row_sizes, column_sizes The positive size of each row block and of each column block.
  /// @param values A contiguous array, which is shared and not copied.
  /// @throws InvalidArgument If a cell is out of range, is listed twice, or overlaps another cell in `values`.
  BlockMatrix(const Array& row_sizes, const Array& column_sizes, const Cells& cells, const Array& values);

  /// Creates a matrix from block sparse row (BSR) arrays.
  /// @param block The shape of every block, which must divide `shape`.
  /// @param offsets, columns The CSR structure, counted in blocks.
  /// @param values The row-major blocks, in the order of `columns`.
  /// @throws InvalidArgument If the structure is invalid, or the size of `values` does not match it.
  static BlockMatrix bsr(Shape shape, Shape block, const Array& offsets, const Array& columns, const Array& values);

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::int64_t nnz() const;
  [[nodiscard]] std::int64_t cell_count() const;
  [[nodiscard]] Type type() const { return values().type(); }
  [[nodiscard]] const Device& device() const { return device_; }

  /// The size of the values and the structure, excluding the schedules that products cache.
  [[nodiscard]] std::int64_t nbytes() const;

  /// The stored values, which a transpose shares. The matrix represents their conjugates if `is_conjugated()`.
  [[nodiscard]] const Array& values() const;

  /// Returns this matrix on `device` and its stream. The arrays are copied only if `device` has separate memory.
  [[nodiscard]] BlockMatrix to(const Device& device) const;

  /// Returns the submatrix of the column blocks in [first, end), such as E or F of a Jacobian [E F].
  /// @throws InvalidArgument If the range is invalid, or the matrix is transposed or conjugated.
  [[nodiscard]] BlockMatrix column_blocks(std::int64_t first, std::int64_t end) const;

  /// Replaces the values, and blocks until that is complete. Products on other streams must have finished.
  ///
  /// The array passed to the constructor is never written: the first update moves the values to memory that the matrix
  /// owns.
  /// @param values The new values in stored order, on any device.
  /// @throws InvalidArgument If `values` differs from `values()` in size or type.
  void update_values(const Array& values);

  /// Computes A = A diag(factors), with the synchronization and ownership rules of `update_values`.
  /// @param factors One factor per column, on any device.
  /// @throws InvalidArgument If `factors` has the wrong size or does not promote to `type()`, or the matrix is
  ///     transposed or conjugated.
  void scale_columns(const Array& factors);

  friend BlockMatrix with_value_type(const BlockMatrix& a, Type type);

  /// Internal: performs no validation, and takes ownership of `values`.
  BlockMatrix(std::shared_ptr<const detail::BlockStructure> structure, const Array& values);
  [[nodiscard]] BlockMatrix with_values(const Array& values) const { return {structure_, values}; }
  [[nodiscard]] const detail::BlockStructure& structure() const { return *structure_; }

 private:
  Device device_;
  std::shared_ptr<const detail::BlockStructure> structure_;
  std::shared_ptr<detail::BlockValues> values_;
};

/// Converts the values to `type`, and shares the structure.
/// @throws InvalidArgument If `type` is not floating-point or complex, or cannot represent a value.
BlockMatrix with_value_type(const BlockMatrix& a, Type type);

/// A sorted CSR copy of a BlockMatrix, whose values can be updated from an array in the BlockMatrix's value order.
class CsrView {
 public:
  /// Builds the CSR matrix on `device`, without allocating a second, block-ordered copy of the values there.
  CsrView(const BlockMatrix& a, const Device& device);
  explicit CsrView(const BlockMatrix& a) : CsrView(a, a.device()) {}

  [[nodiscard]] const Matrix& matrix() const { return matrix_; }

  /// Maps value i of the BlockMatrix to value permutation[i] of `matrix()`, or to -1 if it belongs to no cell.
  [[nodiscard]] const Array& permutation() const { return permutation_; }

  /// Replaces the values, and blocks until that is complete. Host values are uploaded in chunks through a staging
  /// buffer, and each chunk is permuted on arrival.
  /// @param values The new values, in the order of the BlockMatrix.
  /// @throws InvalidArgument If `values` differs from the BlockMatrix's in size or type.
  void update_values(const Array& values);

 private:
  Matrix matrix_;
  Array permutation_;
};

inline Matrix to_csr(const BlockMatrix& a) { return CsrView(a).matrix(); }

}  // namespace sparsa
