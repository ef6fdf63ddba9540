#include "solvers/residual.hpp"

#include <algorithm>
#include <cmath>

namespace sparsa::detail::solvers {

// The sum of magnitudes neither overflows nor underflows where the sum of squares would, so it determines the scale.
ColumnNorms ResidualEvaluator::normalize(DeviceVector& result, const auto& expression) {
  space_.run(result = expression, sum_ = sum_over_rows(abs1(result)));
  const ColumnValues magnitudes = space_.read(sum_);
  const int max_exponent = is_single(space_.type()) ? 126 : 1022;
  const double root_of_size = std::sqrt(static_cast<double>(method_.system.global_size()));
  ColumnValues inverse_scales;
  std::ranges::transform(magnitudes, inverse_scales.begin(), [&](double magnitude) {
    if (magnitude == 0 || !std::isfinite(magnitude)) return 1.0;
    return std::ldexp(1.0, -std::clamp(std::ilogb(magnitude / root_of_size), -max_exponent, max_exponent));
  });
  space_.run(result = inverse_scales * result, sum_ = squared_norm(result));
  const ColumnValues squares = space_.read(sum_);
  ColumnNorms norms;
  for (int column = 0; column < space_.width(); ++column) {
    norms.at(column) = {1 / inverse_scales.at(column),
                        std::isfinite(magnitudes.at(column)) ? std::sqrt(squares.at(column)) : magnitudes.at(column)};
  }
  return norms;
}

ColumnResiduals ResidualEvaluator::reset() {
  space_.reset_direction();
  row_scaled_b_norms_.reset();
  b_norms_ = normalize(method_.r, method_.b);
  ColumnResiduals residuals;
  std::ranges::transform(b_norms_, residuals.begin(), [](ScaledNorm norm) { return Residual{norm, 1}; });
  return residuals;
}

ColumnResiduals ResidualEvaluator::evaluate(const DeviceVector& x) {
  method_.multiply(x, method_.q);
  const ColumnNorms norms = normalize(method_.r, method_.b - method_.q);
  ColumnResiduals residuals;
  std::ranges::transform(norms, b_norms_, residuals.begin(),
                         [](ScaledNorm norm, ScaledNorm b_norm) { return Residual{norm, norm / b_norm}; });
  if (row_scaled_b_norms_) add_row_scaled_norms(x, residuals);
  return residuals;
}

void ResidualEvaluator::enable_row_scaling(const DeviceVector& x, ColumnResiduals& residuals) {
  if (row_scaled_b_norms_) return;
  row_scaled_b_norms_ = compute_row_scaled_norms(method_.b);
  add_row_scaled_norms(x, residuals);
}

ColumnNorms ResidualEvaluator::compute_row_scaled_norms(const DeviceVector& vector) {
  return normalize(method_.q, linalg::per_row(method_.system.get_row_scales()) * vector);
}

void ResidualEvaluator::add_row_scaled_norms(const DeviceVector& x, ColumnResiduals& residuals) {
  // A heavy row of A enters the right-hand side of every normal equation that it touches, so there |x| is the safer
  // measure.
  const ColumnNorms x_norms = method_.system.is_normal() ? normalize(method_.q, x) : ColumnNorms();
  const ColumnNorms norms = compute_row_scaled_norms(method_.r);
  for (int column = 0; column < space_.width(); ++column) {
    ScaledNorm reference = row_scaled_b_norms_->at(column);
    if (const ScaledNorm x_norm = x_norms.at(column); x_norm.norm > 0 && x_norm / reference < 1) reference = x_norm;
    Residual& residual = residuals.at(column);
    residual.row_scaled_norm = norms.at(column);
    residual.row_scaled = reference.norm > 0 ? residual.row_scaled_norm / reference * residual.norm.scale : 0;
  }
}

}  // namespace sparsa::detail::solvers
