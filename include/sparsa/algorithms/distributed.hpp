// Matrices whose rows are distributed over the ranks of a communicator. See docs/distributed.md.
#pragma once

#include <optional>

#include "sparsa/core/scalar.hpp"
#include "sparsa/device/communicator.hpp"
#include "sparsa/formats/block_matrix.hpp"
#include "sparsa/formats/operator_matrix.hpp"
#include "sparsa/formats/oriented.hpp"

namespace sparsa {

namespace detail {
struct DistributedState;
}

/// A contiguous range of rows or columns.
struct Range {
  std::int64_t first = 0;
  std::int64_t size = 0;

  bool operator==(const Range&) const = default;
};

/// A rank's communication volume in one product. A transposed product swaps `sent` and `received`.
struct HaloVolume {
  int peers = 0;          ///< The number of ranks that it exchanges messages with.
  std::int64_t sent = 0;  ///< In vector elements, as is `received`.
  std::int64_t received = 0;
};

/// A row-distributed sparse matrix. Each rank owns a contiguous range of the rows and of y, and a contiguous range of
/// the columns and of x. The ranges are in rank order, and may be empty. Constructors, products and `update_values` are
/// collective.
///
/// The matrix is on the device of the data that the rank passes. Copies and transposes are cheap, and share updates.
class DistributedMatrix : public Oriented {
 public:
  /// Like a Plan, this takes a snapshot of the values.
  /// @param local_rows This rank's rows, with global column indices.
  /// @param own_columns The number of columns that this rank owns. The default is its row count if the global matrix is
  ///   square, and otherwise an even split.
  /// @param vector_type The type of x and y to plan for, as in `plan`.
  /// @throws InvalidArgument if the ranks disagree on the column count or the value type, or their `own_columns` do not
  ///   sum to the column count.
  DistributedMatrix(const Communicator& communicator, const Matrix& local_rows,
                    std::optional<std::int64_t> own_columns = {}, Type vector_type = Type::none);

  /// Distributes a matrix of operator blocks. `own_columns` counts columns of its graph.
  /// @throws InvalidArgument as for a Matrix, or if `local_rows` is transposed or the ranks' block shapes differ.
  DistributedMatrix(const Communicator& communicator, const OperatorMatrix& local_rows,
                    std::optional<std::int64_t> own_columns = {});

  /// Distributes a block matrix. Like a BlockMatrix, it shares `values`.
  /// @param row_sizes, column_sizes The sizes of the row and column blocks that this rank owns.
  /// @param cells This rank's cells, with local row block indices and global column block indices.
  /// @throws InvalidArgument if a cell is out of range or overlaps another, or the ranks' value types differ.
  DistributedMatrix(const Communicator& communicator, const Array& row_sizes, const Array& column_sizes,
                    const Cells& cells, const Array& values);

  /// Properties of the global matrix.
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::int64_t nnz() const;
  [[nodiscard]] Type type() const;

  /// Properties of this rank's part.
  [[nodiscard]] Range own_rows() const;
  [[nodiscard]] Range own_columns() const;
  [[nodiscard]] Shape own_shape() const { return {own_rows().size, own_columns().size}; }
  [[nodiscard]] HaloVolume halo() const;
  [[nodiscard]] std::int64_t nbytes() const;
  [[nodiscard]] const Device& device() const;
  [[nodiscard]] const Communicator& communicator() const;

  /// Replaces this rank's values. The update is complete on return.
  /// @param values On any device, in the type and order of the values that the matrix was constructed from.
  /// @throws InvalidArgument if the matrix is a pattern, or `values` has the wrong type or size on any rank.
  void update_values(const Array& values);

  /// Internal.
  [[nodiscard]] detail::DistributedState& state() const { return *state_; }
  [[nodiscard]] DistributedMatrix with_state(std::shared_ptr<detail::DistributedState> state) const;

 private:
  std::shared_ptr<detail::DistributedState> state_;
};

/// Collective: y = alpha A x + beta y, where `x` and `y` are this rank's parts. It blocks until x is ready and the halo
/// has arrived; the remaining work is queued on y's stream. After a failure, y is undefined on all ranks.
/// @throws InvalidArgument if the size of `x` or `y` does not match `a.own_shape()`, or the ranks make different calls.
void multiply(Scalar alpha, const DistributedMatrix& a, const Array& x, Scalar beta, const Array& y);
inline void multiply(const DistributedMatrix& a, const Array& x, const Array& y) { multiply(1, a, x, 0, y); }

}  // namespace sparsa
