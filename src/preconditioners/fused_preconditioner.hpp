#pragma once

#include "linalg/vector_space.hpp"
#include "preconditioners/jacobi.hpp"

namespace sparsa::detail::preconditioning {

/// Lets the statement `z = m * r` appear in a pass, and runs that pass with the least memory traffic that M allows.
///
/// | M | What runs |
/// |---|---|
/// | The identity | One pass. z becomes another name for r. |
/// | Jacobi | One pass. |
/// | Block Jacobi | Two passes, because a block needs all its elements of r. The second starts with the product. |
/// | Any other | Two passes, with M's own product between them. |
class FusedPreconditioner {
 public:
  /// `m` is prepared for the space's type and device, or absent for the identity.
  FusedPreconditioner(linalg::VectorSpace& space, std::optional<LinearOperator> m)
      : space_(space),
        m_(std::move(m)),
        jacobi_(m_ ? m_->target<JacobiInverse>() : nullptr),
        block_jacobi_(m_ ? m_->target<BlockJacobiInverse>() : nullptr) {}

  /// Returns whether `m` can be applied in a space with several columns.
  static bool supports_several_columns(const std::optional<LinearOperator>& m) {
    return !m || m->properties().has_dense_product || m->target<JacobiInverse>() != nullptr ||
           m->target<BlockJacobiInverse>() != nullptr;
  }

  [[nodiscard]] bool is_identity() const { return !m_; }
  [[nodiscard]] bool may_vary() const { return m_ && m_->properties().may_vary; }

  /// Returns the diagonal of M if it has no other entries, and otherwise null.
  [[nodiscard]] const Array* find_diagonal() const {
    return jacobi_ != nullptr ? &jacobi_->inverse_diagonal() : nullptr;
  }

  /// Returns a vector that only `z = m * r` assigns to. For the identity, it needs no memory.
  [[nodiscard]] linalg::DeviceVector make_result_vector() const {
    return linalg::DeviceVector(m_ ? space_.allocate_vector() : Array());
  }

  /// The expression M r, which can only be assigned to a vector. No scalar statement may follow that in its pass.
  struct Product {
    const FusedPreconditioner* m;
    const linalg::DeviceVector* r;

    auto assign_to(linalg::DeviceVector& z) const {
      return linalg::Statement{[*this, &z](linalg::PassCode& code) { m->encode_product(code, *r, z); }};
    }
  };

  Product operator*(const linalg::DeviceVector& r) const { return {this, &r}; }

 private:
  void encode_product(linalg::PassCode& code, const linalg::DeviceVector& r, linalg::DeviceVector& z) const {
    if (is_identity()) return z.reset(r.array());
    if (jacobi_ != nullptr) return (z = linalg::per_row(jacobi_->inverse_diagonal()) * r).encode(code);
    space_.flush();
    if (block_jacobi_ != nullptr) return (z = block_jacobi_->row_blocks().multiply(r.array())).encode(code);
    space_.multiply(*m_, r, z);
  }

  linalg::VectorSpace& space_;
  std::optional<LinearOperator> m_;
  const JacobiInverse* jacobi_;
  const BlockJacobiInverse* block_jacobi_;
};

}  // namespace sparsa::detail::preconditioning
