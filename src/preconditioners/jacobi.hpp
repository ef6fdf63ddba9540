#pragma once

#include "linalg/vector_expression.hpp"
#include "preconditioners/factories.hpp"

namespace sparsa::detail::preconditioning {

/// The inverse of the diagonal. Updates are in place, so prepared copies of the same type see them.
class JacobiInverse final : public PreconditionerBase {
 public:
  JacobiInverse(Array inverse_diagonal, PreconditionerOptions options);

  [[nodiscard]] const Array& inverse_diagonal() const { return inverse_diagonal_; }

  void multiply(const Array& x, const Array& y) const override;
  [[nodiscard]] LinearOperator prepare(Type type, const Device& device) const override;
  void update(const LinearOperator& a) override;

 private:
  Array inverse_diagonal_;
  PreconditionerOptions options_;
};

/// The inverse of the block diagonal. Updates are in place, so prepared copies of the same type see them.
class BlockJacobiInverse final : public PreconditionerBase {
 public:
  BlockJacobiInverse(BlockMatrix inverse, const Array& row_descriptors, PreconditionerOptions options);

  [[nodiscard]] const linalg::RowBlocks& row_blocks() const { return row_blocks_; }

  void multiply(const Array& x, const Array& y) const override;
  [[nodiscard]] LinearOperator prepare(Type type, const Device& device) const override;
  void update(const LinearOperator& a) override;

 private:
  BlockMatrix inverse_;
  linalg::RowBlocks row_blocks_;
  PreconditionerOptions options_;
};

}  // namespace sparsa::detail::preconditioning
