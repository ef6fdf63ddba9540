// Preconditioners that are built once and used in many solves. docs/solvers.md describes them.
#pragma once

#include <cstdint>
#include <memory>

#include "sparsa/linalg/linear_operator.hpp"

namespace sparsa::preconditioners {

/// An approximate inverse of a matrix A. It is a LinearOperator, so every solver takes it. Copies share their state.
///
/// For a DistributedMatrix, construction and `update_values` are collective, and it acts on this rank's rows.
class Preconditioner : public LinearOperator {
 public:
  class Implementation : public LinearOperator::Implementation {
   public:
    using LinearOperator::Implementation::Implementation;

    /// Recomputes the preconditioner for `a`, which has the structure that it was built for and new values.
    virtual void update(const LinearOperator& a) = 0;
  };

  /// `a` is the operator that `implementation` was built for.
  Preconditioner(LinearOperator a, std::shared_ptr<Implementation> implementation)
      : LinearOperator(implementation), a_(std::move(a)), state_(std::move(implementation)) {}

  /// Recomputes the preconditioner for new values of A. The index arrays of A must still exist.
  /// @param values the values, ordered as A stores them. A Matrix is left unchanged. The other kinds of matrix receive
  ///     them too, as by their `update_values`.
  /// @throws InvalidArgument if `values` has the wrong size, or the preconditioner does not exist for them.
  void update_values(const Array& values);

  /// Recomputes the preconditioner for the values that A holds now.
  void refresh();

 private:
  void update(const LinearOperator& a);

  LinearOperator a_;
  std::shared_ptr<Implementation> state_;
};

/// The inverse of the diagonal. Rows with a zero on the diagonal are left unscaled.
class Jacobi : public Preconditioner {
 public:
  /// @throws InvalidArgument if `a` is not square, or cannot supply its diagonal.
  explicit Jacobi(const LinearOperator& a);
};

/// The inverse of the block diagonal.
class BlockJacobi : public Preconditioner {
 public:
  /// @param block_size the rows in each block, at most 256, or 0 for the blocks of a BlockMatrix or an OperatorMatrix.
  /// @throws InvalidArgument if `a` is not square or has no such blocks, or if a block is singular.
  explicit BlockJacobi(const LinearOperator& a, std::int64_t block_size = 0);
};

}  // namespace sparsa::preconditioners
