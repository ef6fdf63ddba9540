// The mean-based preconditioner of a stochastic Galerkin matrix: the inverse of the mean matrix, applied to the
// coefficients of each polynomial.
//
// The inverse is a fixed number of Chebyshev steps with Jacobi scaling. That is linear, symmetric and definite for any
// number of steps, as CG requires, and needs no inner products.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "expressions/loop.hpp"
#include "linalg/matrix_adapter.hpp"
#include "preconditioners/factories.hpp"
#include "sparsa/products/dense.hpp"
#include "sparsa/products/entrywise.hpp"
#include "sparsa/products/masked.hpp"

namespace sparsa::detail::preconditioning {
namespace {

Array make_probe_vector(const Matrix& a) {
  const Expression noise = (item() * 40503 % 65537) * (item() * 30011 % 65521) % 1009 - 300;
  return tabulate(cast(noise, a.type()), a.shape().rows, a.device());
}

/// `row_norms` are the sums of each row's magnitudes.
bool is_numerically_symmetric(const Matrix& a, const Vector& row_norms) {
  const Array x = make_probe_vector(a);
  const Array product = Array::uninitialized(x.type(), x.size(), x.device());
  const Array transposed_product = Array::uninitialized(x.type(), x.size(), x.device());
  multiply(a, x, product);
  multiply(transposed(a), x, transposed_product);
  // The probe's elements reach about 1000, so the tolerance is a thousandth of the largest possible result.
  const auto differs = [](auto first, auto second, auto tolerance) { return abs(first - second) > tolerance; };
  return reduce(differs, {Vector(product), Vector(transposed_product), row_norms}, ops::logical_or) == false;
}

/// Estimates the square root of the condition number with Jacobi scaling, from CG's rate of convergence. If the
/// estimate is too low, the Chebyshev steps are still a definite preconditioner.
double estimate_condition_root(const Matrix& a, const PreconditionerOptions& options) {
  constexpr double reduction = 1e-3;
  const std::optional<int64_t> iterations = options.count_cg_iterations(a, make_probe_vector(a), reduction);
  if (!iterations) {
    fail("{}: the mean-based preconditioner needs a definite mean, but CG breaks down on it", options.operation);
  }
  return std::max(2.0, 2 * static_cast<double>(*iterations) / std::log(2 / reduction));
}

class MeanInverse final : public PreconditionerBase {
 public:
  MeanInverse(const LinearOperator& a, PreconditionerOptions options)
      : PreconditionerBase(describe_preconditioner(a)), options_(std::move(options)) {}

  void update(const LinearOperator& a) override {
    const LinearOperator local_block = a->get_local_block();
    const OperatorMatrix* galerkin = linalg::find_operator_matrix(local_block);
    if (galerkin == nullptr || !local_block.properties().has_diagonal) {
      fail("{}: the mean-based preconditioner is for Galerkin blocks, and not for cgnr", options_.operation);
    }
    const Matrix mean = sparsa::mean(*galerkin);
    const Array diagonal = sparsa::diagonal(mean);
    const Vector row_norms = reduce_rows(map([](auto value) { return abs(value); }, mean), ops::plus);
    const auto gershgorin_bound = [](auto row_norm, auto pivot) { return row_norm / abs(pivot); };
    const auto max_eigenvalue = reduce(gershgorin_bound, {row_norms, Vector(diagonal)}, ops::maximum).as<double>();
    if (!std::isfinite(max_eigenvalue) && diagonal.size() > 0) {
      fail("{}: the mean has a zero on its diagonal, or a value that is not finite", options_.operation);
    }
    if (!is_numerically_symmetric(mean, row_norms)) {
      fail("{}: the mean-based preconditioner needs a symmetric mean", options_.operation);
    }
    const double condition_root = estimate_condition_root(mean, options_);
    const double min_eigenvalue = max_eigenvalue / (condition_root * condition_root);
    const double center = (max_eigenvalue + min_eigenvalue) / 2;

    mean_ = mean;
    polynomial_count_ = galerkin->block().value_count();
    step_count_ = static_cast<int64_t>(std::ceil(condition_root));
    spectral_radius_ = (max_eigenvalue - min_eigenvalue) / (max_eigenvalue + min_eigenvalue);
    row_scales_ = tabulate(constant(1 / center, a.type()) / load(diagonal, item()), diagonal.size(), mean.device());
    product_ = Array::uninitialized(a.type(), a.shape().rows, mean.device());
    spare_iterate_ = Array::uninitialized(a.type(), a.shape().rows, mean.device());
  }

  void multiply(const Array& r, const Array& z) const override {
    const Expression i = item();
    const Expression scale = load(row_scales_, i / polynomial_count_);
    const Shape shape{row_scales_.size(), polynomial_count_};
    // The iterates alternate between two arrays, so that the last one is in z.
    Array current = step_count_ % 2 == 1 ? z : spare_iterate_;
    Array previous = step_count_ % 2 == 1 ? spare_iterate_ : z;
    Loop().store(current, i, scale * load(r, i)).store(previous, i, constant(0, z.type())).run(z.device(), z.size());
    double weight = 2;
    for (int64_t step = 1; step < step_count_; ++step) {
      weight = 1 / (1 - spectral_radius_ * spectral_radius_ * weight / 4);
      sparsa::multiply(*mean_, DenseMatrix::row_major(current, shape), DenseMatrix::row_major(product_, shape));
      const Expression jacobi_step = load(current, i) + scale * (load(r, i) - load(product_, i));
      const Expression next = load(previous, i) + constant(weight, z.type()) * (jacobi_step - load(previous, i));
      Loop().store(previous, i, next).run(z.device(), z.size());
      std::swap(current, previous);
    }
  }

 private:
  PreconditionerOptions options_;
  std::optional<Matrix> mean_;
  int64_t polynomial_count_ = 0;
  int64_t step_count_ = 0;
  double spectral_radius_ = 0;  // That of the damped Jacobi iteration, which the Chebyshev steps accelerate.
  Array row_scales_;
  Array product_;
  Array spare_iterate_;
};

}  // namespace

std::shared_ptr<PreconditionerBase> make_mean_inverse(const LinearOperator& a, const PreconditionerOptions& options) {
  auto inverse = std::make_shared<MeanInverse>(a, options);
  inverse->update(a);
  return inverse;
}

}  // namespace sparsa::detail::preconditioning
