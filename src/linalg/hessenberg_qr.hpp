#pragma once

#include "device/program.hpp"
#include "linalg/vector_space.hpp"

namespace sparsa::detail::linalg {

/// Solves min |beta e₁ - H y| for an upper Hessenberg matrix H that grows by one column at a time. Givens rotations
/// reduce H to a triangle, and give the residual's norm without solving for y. Each column of the space has its own H.
class HessenbergQr {
 public:
  HessenbergQr(VectorSpace& space, int64_t capacity) : space_(space), capacity_(capacity) {}

  /// Returns the statements that start a new problem.
  auto reset(const auto& beta) { return group(residual_ = beta, size_ = 0); }

  /// Applies the earlier rotations to column `index` of H, which is given without its subdiagonal element.
  void begin_column(int64_t index, const Array& column) {
    index_ = index;
    rotate_column_.for_each(space_.device(), space_.width(), index, capacity_, int64_t{space_.width()}, column,
                            cosines_, sines_, triangle_, pivot_);
  }

  /// Returns the statements that compute the rotation which eliminates the column's `subdiagonal`, a real number.
  auto compute_rotation(const DeviceScalar& subdiagonal) {
    const ArrayElement pivot(pivot_, 0);
    return group(radius_ = sqrt(abs2(pivot) + abs2(subdiagonal)), cosine_ = pivot / radius_,
                 sine_ = subdiagonal / radius_);
  }

  /// Returns the condition that the rotation exists, which is false if H is singular or not finite.
  [[nodiscard]] auto has_rotation() const { return isfinite(radius_) && isfinite(cosine_); }

  /// Returns the statements that apply the rotation. The column joins the problems for which `is_accepted` holds.
  auto end_column(const DeviceScalar& is_accepted) {
    return group(ArrayElement(cosines_, index_) = cosine_, ArrayElement(sines_, index_) = sine_,
                 ArrayElement(triangle_, index_ * (capacity_ + 1)) = radius_,
                 ArrayElement(right_side_, index_) = conj(cosine_) * residual_, residual_ = -sine_ * residual_,
                 size_ = size_ + is_accepted, ArrayElement(sizes_, 0) = size_);
  }

  /// Returns the expression |beta e₁ - H y|² for the best y.
  [[nodiscard]] auto get_squared_residual() const { return abs2(residual_); }

  /// Returns y, with the layout [index][column]. The elements beyond a problem's accepted columns are zero.
  const Array& solve() {
    kernels_.for_each("solve_upper_triangle", space_.width(), capacity_, int64_t{space_.width()}, sizes_, triangle_,
                      right_side_, solution_);
    return solution_;
  }

 private:
  VectorSpace& space_;
  int64_t capacity_;
  int64_t index_ = 0;
  Program kernels_{space_.device(), kernels::small_dense, {{{"Scalar", space_.type()}}}};
  Kernel rotate_column_ = kernels_.kernel("rotate_column");
  Array triangle_ = space_.allocate_scalars(capacity_ * capacity_);
  Array cosines_ = space_.allocate_scalars(capacity_);
  Array sines_ = space_.allocate_scalars(capacity_);
  Array right_side_ = space_.allocate_scalars(capacity_);
  Array solution_ = space_.allocate_scalars(capacity_);
  Array pivot_ = space_.allocate_scalars(1);
  Array sizes_ = space_.allocate_scalars(1);
  DeviceScalar size_ = space_.make_scalar();
  DeviceScalar residual_ = space_.make_scalar();  // The last element of the rotated right-hand side.
  DeviceScalar radius_ = space_.make_scalar();
  DeviceScalar cosine_ = space_.make_scalar();
  DeviceScalar sine_ = space_.make_scalar();
};

}  // namespace sparsa::detail::linalg
