// Computes the triple product tensor C_ijk = E[ψi ψj ψk] in time proportional to its nonzero count.
//
// For one variable, C_ijk is nonzero exactly where i = u + v, j = v + w and k = w + u for non-negative integers u, v
// and w, and it has a closed form in them. For several variables that condition holds per variable, and C is the
// product of the univariate values.
#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "formats/operator_blocks/block_tensor.hpp"

namespace sparsa {
namespace detail::formats {
namespace {

using blocks::Basis;

/// A sorted multiset of variable indices: {0, 0, 2} is x0^2 x2, with the multi-index (2, 0, 1).
using Monomial = std::vector<int>;

/// Returns all monomials of total degree <= `degree`, ordered by total degree.
std::vector<Monomial> enumerate_monomials(int variables, int degree) {
  std::vector<Monomial> monomials(1);
  for (std::size_t next = 0; next < monomials.size() && std::ssize(monomials[next]) < degree; ++next) {
    for (int variable = monomials[next].empty() ? 0 : monomials[next].back(); variable < variables; ++variable) {
      Monomial extended = monomials[next];
      extended.push_back(variable);
      monomials.push_back(std::move(extended));
    }
  }
  return monomials;
}

/// Counts the nonzeros of C without enumerating them, in floating point to avoid overflow.
double count_galerkin_nonzeros(int variables, int degree) {
  std::vector<double> count_by_degree{1};
  for (int n = 1; n <= degree; ++n) count_by_degree.push_back(count_by_degree.back() * (variables + n - 1) / n);
  double count = 0;
  for (int u = 0; u <= degree; ++u) {
    for (int v = 0; u + v <= degree; ++v) {
      for (int w = 0; std::max(u, v) + w <= degree; ++w)
        count += count_by_degree[u] * count_by_degree[v] * count_by_degree[w];
    }
  }
  return count;
}

/// Evaluates C_ijk from the multi-indices u, v and w, where i = u + v, j = v + w and k = w + u.
class TripleProducts {
 public:
  TripleProducts(int degree, Basis basis) : basis_(basis) {
    for (int n = 1; n <= 3 * degree + 1; ++n) factorials_.push_back(factorials_.back() * n);
  }

  [[nodiscard]] double evaluate(const Monomial& u, const Monomial& v, const Monomial& w) const {
    long double product = 1;
    const auto get_exponent = [](const Monomial& monomial, int variable) {
      return std::ranges::count(monomial, variable);
    };
    // A variable that occurs in only one of u, v and w contributes a factor of 1, so w needs no loop.
    for (auto it = u.begin(); it != u.end(); it = std::upper_bound(it, u.end(), *it)) {
      product *= evaluate_univariate(get_exponent(u, *it), get_exponent(v, *it), get_exponent(w, *it));
    }
    for (auto it = v.begin(); it != v.end(); it = std::upper_bound(it, v.end(), *it)) {
      if (get_exponent(u, *it) == 0) product *= evaluate_univariate(0, get_exponent(v, *it), get_exponent(w, *it));
    }
    return static_cast<double>(product);
  }

 private:
  [[nodiscard]] long double evaluate_univariate(int64_t u, int64_t v, int64_t w) const {
    const int64_t half_sum = u + v + w;
    if (half_sum == std::max({u, v, w})) return 1;
    const std::vector<long double>& f = factorials_;
    if (basis_ == Basis::hermite) return std::sqrt(f[u + v] * f[v + w] * f[w + u]) / (f[u] * f[v] * f[w]);
    // The square of Wigner's 3j symbol, scaled for unit norms.
    const long double multinomial = f[half_sum] / (f[u] * f[v] * f[w]);
    const auto norms = static_cast<long double>((2 * (u + v) + 1) * (2 * (v + w) + 1) * (2 * (w + u) + 1));
    return std::sqrt(norms) * multinomial * multinomial * f[2 * u] * f[2 * v] * f[2 * w] / f[2 * half_sum + 1];
  }

  Basis basis_;
  std::vector<long double> factorials_{1};
};

std::shared_ptr<const BlockTensor> make_galerkin_tensor(int variables, int degree, Basis basis) {
  using blocks::Galerkin;
  if (variables < 1 || variables > Galerkin::max_variables || degree < 0 || degree > Galerkin::max_degree) {
    fail("Galerkin: expected 1 to {} variables and a degree from 0 to {}, got variables = {}, degree = {}",
         Galerkin::max_variables, Galerkin::max_degree, variables, degree);
  }
  if (const double count = count_galerkin_nonzeros(variables, degree); count > blocks::max_terms) {
    fail("Galerkin: {} variables at degree {} give a tensor of {:.3g} terms, and the limit is {}", variables, degree,
         count, blocks::max_terms);
  }
  const std::vector<Monomial> monomials = enumerate_monomials(variables, degree);
  std::map<Monomial, int32_t> monomial_indices;
  for (const Monomial& monomial : monomials) monomial_indices.emplace(monomial, monomial_indices.size());

  // product_indices[u][v] is the index of the product of monomials u and v, for each v that keeps it within `degree`.
  // Those v are a prefix, because the monomials are ordered by total degree.
  std::vector<std::vector<int32_t>> product_indices(monomials.size());
  for (std::size_t u = 0; u < monomials.size(); ++u) {
    for (std::size_t v = 0; v < monomials.size() && std::ssize(monomials[u]) + std::ssize(monomials[v]) <= degree;
         ++v) {
      Monomial product(monomials[u].size() + monomials[v].size());
      std::ranges::merge(monomials[u], monomials[v], product.begin());
      product_indices[u].push_back(monomial_indices.at(product));
    }
  }
  const TripleProducts triple_products(degree, basis);
  std::vector<blocks::Term> terms;
  for (std::size_t u = 0; u < monomials.size(); ++u) {
    for (std::size_t v = 0; v < product_indices[u].size(); ++v) {
      for (std::size_t w = 0; w < std::min(product_indices[u].size(), product_indices[v].size()); ++w) {
        // Sorting the arguments makes the rounding, and thus the tensor, exactly symmetric.
        std::array<std::size_t, 3> sorted_indices{u, v, w};
        std::ranges::sort(sorted_indices);
        terms.push_back({product_indices[u][v], product_indices[v][w], product_indices[w][u],
                         triple_products.evaluate(monomials[sorted_indices[0]], monomials[sorted_indices[1]],
                                                  monomials[sorted_indices[2]])});
      }
    }
  }
  const int64_t size = std::ssize(monomials);
  const std::shared_ptr<BlockTensor> tensor = BlockTensor::from_terms({size, size}, size, std::move(terms));
  tensor->is_galerkin = true;
  return tensor;
}

}  // namespace
}  // namespace detail::formats

namespace blocks {

Galerkin::Galerkin(int variables, int degree, Basis basis)
    : Specification(detail::formats::make_galerkin_tensor(variables, degree, basis)),
      variables_(variables),
      degree_(degree),
      basis_(basis) {}

std::vector<std::int32_t> Galerkin::terms() const {
  std::vector<std::int32_t> degrees(size() * variables_);
  std::int32_t* row = degrees.data();
  for (const detail::formats::Monomial& monomial : detail::formats::enumerate_monomials(variables_, degree_)) {
    for (const int variable : monomial) ++row[variable];
    row += variables_;
  }
  return degrees;
}

}  // namespace blocks
}  // namespace sparsa
