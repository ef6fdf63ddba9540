#pragma once

#include <concepts>

#include "sparsa/formats/matrix.hpp"

namespace sparsa {

/// The base class of matrices whose transpose and adjoint are flags over shared storage, such as block matrices, plans
/// and distributed matrices.
class Oriented {
 public:
  [[nodiscard]] bool is_transposed() const { return is_transposed_; }
  [[nodiscard]] bool is_conjugated() const { return is_conjugated_; }

  template <std::derived_from<Oriented> Derived>
  friend Derived transposed(Derived a);
  template <std::derived_from<Oriented> Derived>
  friend Derived adjoint(Derived a);

 protected:
  /// Returns the logical shape: `stored`, swapped if the matrix is transposed.
  [[nodiscard]] Shape oriented(Shape stored) const {
    return is_transposed_ ? Shape{stored.columns, stored.rows} : stored;
  }

  bool is_transposed_ = false;
  bool is_conjugated_ = false;
};

/// Returns the transpose, which shares the storage of `a`.
template <std::derived_from<Oriented> Derived>
Derived transposed(Derived a) {
  a.Oriented::is_transposed_ = !a.is_transposed();
  return a;
}

/// Returns the conjugate transpose, which shares the storage of `a`.
template <std::derived_from<Oriented> Derived>
Derived adjoint(Derived a) {
  a.Oriented::is_conjugated_ = is_complex(a.type()) && !a.is_conjugated();
  return transposed(std::move(a));
}

}  // namespace sparsa
