#pragma once

#include "solvers/column_controller.hpp"
#include "solvers/krylov_method.hpp"

namespace sparsa::detail::solvers {

using ColumnNorms = std::array<ScaledNorm, linalg::max_column_count>;
using ColumnResiduals = std::array<Residual, linalg::max_column_count>;

/// Computes true residuals, in the method's vectors r and q. With several ranks, each call is collective.
class ResidualEvaluator {
 public:
  explicit ResidualEvaluator(KrylovMethod& method) : method_(method) {}

  /// Starts a solve with the method's b, and returns the residuals of x = 0, as `evaluate` would.
  ColumnResiduals reset();

  /// Returns the residuals of `x`, and leaves (b - A x) divided by the scale of its norm in the method's r.
  ColumnResiduals evaluate(const DeviceVector& x);

  /// Adds the row-scaled norms to `residuals`, which are the latest that were computed. Later evaluations include them.
  void enable_row_scaling(const DeviceVector& x, ColumnResiduals& residuals);

 private:
  /// Returns the norm of `expression`, and leaves it in `result` divided by the scale of that norm.
  ColumnNorms normalize(DeviceVector& result, const auto& expression);

  ColumnNorms compute_row_scaled_norms(const DeviceVector& vector);
  void add_row_scaled_norms(const DeviceVector& x, ColumnResiduals& residuals);

  KrylovMethod& method_;
  linalg::VectorSpace& space_ = method_.space;
  DeviceScalar sum_ = space_.make_scalar();
  ColumnNorms b_norms_;
  std::optional<ColumnNorms> row_scaled_b_norms_;
};

}  // namespace sparsa::detail::solvers
