#pragma once

#include "support/blocks.hpp"

namespace sparsa::test {

using solve::Preconditioner;
using solve::Reason;

inline Numbers multiply_reference(const Triplets& a, const Numbers& x) {
  Numbers y(a.shape.rows);
  for (const Entry& entry : a.entries) y[entry.row] += entry.value * x[entry.column];
  return y;
}

inline double compute_relative_distance(const Numbers& actual, const Numbers& expected) {
  long double difference = 0;
  long double squared_norm = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    difference += std::norm(actual[i] - expected[i]);
    squared_norm += std::norm(expected[i]);
  }
  return static_cast<double>(std::sqrt(difference / squared_norm));
}

class SolverFixture : public OnEachDevice {
 protected:
  /// Returns a tridiagonal matrix whose rows and columns are scaled unevenly. It is Hermitian and definite if `above`
  /// is the conjugate of `below`.
  static Triplets make_tridiagonal(int64_t size, Number below, Number above, long double scale = 1) {
    Triplets a{{size, size}};
    const auto weight = [](int64_t i) { return static_cast<long double>(1 << i / 3 % 4); };
    for (int64_t i = 0; i < size; ++i) {
      a.entries.push_back({i, i, 4 * scale * weight(i) * weight(i)});
      if (i == 0) continue;
      a.entries.push_back({i, i - 1, below * scale * weight(i) * weight(i - 1)});
      a.entries.push_back({i - 1, i, above * scale * weight(i) * weight(i - 1)});
    }
    return a;
  }

  /// Solves for a random b, and checks the reported residual against the reference's.
  solve::Result solve_and_check(decltype(&solve::cg) method, const solve::Operator& a, const Triplets& entries,
                                Type type, solve::Options options = {}, long double scale = 1) {
    Random random(1);
    Numbers b = generate_numbers(entries.shape.rows, type, random);
    for (Number& element : b) element *= scale;
    x = to_array(Numbers(entries.shape.columns, NAN), type, device);
    const double rtol = size_of(type) == 4 ? 1e-4 : is_quick() ? 1e-3 : 1e-9;
    options.rtol = rtol;
    solve::Result result = method(a, to_array(b, type, device), x, options);
    Numbers product = multiply_reference(entries, to_numbers(x));
    if (method == solve::cgnr) {
      b = multiply_reference(entries.transposed(true), b);
      product = multiply_reference(entries.transposed(true), product);
      const Numbers damping = options.damping.size() > 0 ? to_numbers(options.damping) : Numbers();
      const Numbers solution = to_numbers(x);
      for (std::size_t i = 0; i < damping.size(); ++i) product[i] += std::norm(damping[i]) * solution[i];
    }
    EXPECT_EQ(result.reason, Reason::converged);
    EXPECT_LE(result.residual, rtol);
    EXPECT_NEAR(compute_relative_distance(product, b), result.residual, 0.02 * rtol);
    EXPECT_EQ(std::ssize(result.history), result.iterations + 1);
    return result;
  }

  Matrix make_matrix(int64_t rows, const std::vector<double>& elements) {
    return from_dense({rows, std::ssize(elements) / rows}, array(elements));
  }

  int64_t n = is_quick() ? 20 : 20'000;
  Array x;
};

}  // namespace sparsa::test
