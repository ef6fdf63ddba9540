#pragma once

#include "linalg/vector_space.hpp"

namespace sparsa::detail::linalg {

/// Vectors of a VectorSpace that lie in one array, such as the basis of a Krylov subspace.
class VectorBasis {
 public:
  VectorBasis(const VectorSpace& space, int64_t capacity)
      : element_count_(space.element_count()),
        // An odd multiple of 32 keeps the vectors aligned, and in different cache sets.
        stride_(round_up(element_count_, 64) + 32),
        elements_(Array::uninitialized(space.type(), capacity * stride_, space.device())) {}

  [[nodiscard]] Array operator[](int64_t index) const { return elements_.slice(index * stride_, element_count_); }
  [[nodiscard]] const Array& elements() const { return elements_; }
  [[nodiscard]] int64_t stride() const { return stride_; }

  /// Returns the expression V c for the first `count` vectors, which the same pass must not write. `coefficients` has
  /// the layout [vector][column]. A zero coefficient hides an element that is NaN.
  [[nodiscard]] auto combine(const Array& coefficients, int64_t count) const {
    return PassExpression{[this, &coefficients, count](PassCode& code) {
      code.add(Opcode::combination, {elements_, stride_, count, coefficients});
    }};
  }

 private:
  int64_t element_count_;
  int64_t stride_;
  Array elements_;
};

}  // namespace sparsa::detail::linalg
