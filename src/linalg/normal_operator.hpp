#pragma once

#include "sparsa/linalg/linear_operator.hpp"

namespace sparsa::detail::linalg {

/// A'A + D², the operator of the normal equations, composed of products with A and its adjoint.
/// Matrices that have a faster product, or can supply diagonal blocks, derive from it.
class NormalOperator : public LinearOperator::Implementation {
 public:
  /// `damping` is the diagonal of D, or has no type.
  NormalOperator(LinearOperator a, Array damping, bool has_definite_blocks = false);

  void multiply(const Array& x, const Array& y) const override;
  [[nodiscard]] LinearOperator make_adjoint() const override { return LinearOperator(shared_from_this()); }
  [[nodiscard]] std::optional<Array> extract_diagonal() const override;

  /// Returns the diagonal of A'A, if A can supply its entries.
  [[nodiscard]] virtual std::optional<Array> compute_squared_column_norms() const;

 protected:
  LinearOperator a_;
  Array damping_;

 private:
  LinearOperator adjoint_ = adjoint(a_);
  mutable Array product_;  // A x. The first product allocates it.
};

}  // namespace sparsa::detail::linalg
