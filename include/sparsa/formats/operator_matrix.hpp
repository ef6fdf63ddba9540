#pragma once

#include <cstdint>
#include <memory>

#include "sparsa/formats/block_specification.hpp"
#include "sparsa/formats/matrix.hpp"

namespace sparsa {

namespace detail {
struct OperatorValues;
}

/// A sparse matrix whose entries are small linear operators. It consists of a graph, one block specification, and a
/// fixed number of values per entry.
///
/// A vector stores its blocks consecutively. Copies and transposes share the values, so an update through one is
/// visible in all.
class OperatorMatrix {
 public:
  /// Creates a matrix on the device of `graph`, sharing the arrays that are already there.
  /// @param graph The block sparsity pattern. Its values and ids are ignored.
  /// @param values float32 or float64: `block.value_count()` per entry, in the stored order of `graph`. For a traced
  ///     block that is not linear in its values they are copied, and `values()` is read-only.
  /// @throws InvalidArgument If `values` has the wrong type or size.
  OperatorMatrix(const Matrix& graph, const blocks::Specification& block, const Array& values);

  /// The shape and the entry count of the assembled scalar matrix.
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::int64_t nnz() const;

  [[nodiscard]] Type type() const { return values().type(); }
  [[nodiscard]] const Device& device() const { return graph_.device(); }
  [[nodiscard]] std::int64_t nbytes() const;

  /// A transpose has the transposed graph, but the original block specification and values.
  [[nodiscard]] const Matrix& graph() const { return graph_; }
  [[nodiscard]] const blocks::Specification& block() const { return block_; }
  [[nodiscard]] const Array& values() const;
  [[nodiscard]] bool is_transposed() const { return is_transposed_; }

  /// Returns this matrix on `device` and its stream. The arrays are copied only if `device` has separate memory.
  [[nodiscard]] OperatorMatrix to(const Device& device) const;

  /// Replaces the values, and blocks until that is complete. Products on other streams must have finished.
  ///
  /// The array passed to the constructor is never written: the first update moves the values to memory that the matrix
  /// owns.
  /// @param values The new values in stored order, on any device.
  /// @throws InvalidArgument If `values` differs from `values()` in size or type.
  void update_values(const Array& values);

  friend OperatorMatrix transposed(const OperatorMatrix& a);
  friend OperatorMatrix with_value_type(const OperatorMatrix& a, Type type);

  /// Internal: the coefficient tensor, transposed if this matrix is, and the per-entry factors that it multiplies.
  [[nodiscard]] const detail::BlockTensor& block_tensor() const;
  [[nodiscard]] const Array& factors() const;

 private:
  Matrix graph_;
  blocks::Specification block_;
  std::shared_ptr<detail::OperatorValues> values_;
  bool is_transposed_ = false;
};

OperatorMatrix transposed(const OperatorMatrix& a);
inline OperatorMatrix adjoint(const OperatorMatrix& a) { return transposed(a); }
OperatorMatrix with_value_type(const OperatorMatrix& a, Type type);

/// Assembles the scalar matrix, with an entry wherever the coefficient tensor has a term. It is sorted if the graph is.
Matrix to_csr(const OperatorMatrix& a);

/// Returns the diagonal of the assembled matrix.
/// @throws InvalidArgument If the blocks are not square.
Array diagonal(const OperatorMatrix& a);

/// Returns the graph with the mean of each entry's expansion, which is the entry's first value.
/// @throws InvalidArgument If the blocks are not Galerkin blocks.
Matrix mean(const OperatorMatrix& a);

}  // namespace sparsa
