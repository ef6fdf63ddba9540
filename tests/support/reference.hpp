// Matrices as host triplet lists, and a serial product in extended precision that shares no code with the library.
#pragma once

#include <complex>
#include <random>

#include "support/devices.hpp"

namespace sparsa::test {

using Number = std::complex<long double>;
using Numbers = std::vector<Number>;
using Random = std::mt19937_64;

struct Entry {
  int64_t row;
  int64_t column;
  Number value = 1;

  bool operator==(const Entry&) const = default;
  friend std::ostream& operator<<(std::ostream& stream, const Entry& entry) {
    return stream << '(' << entry.row << ", " << entry.column << ") " << entry.value;
  }
};

struct Triplets {
  Shape shape;
  std::vector<Entry> entries = {};

  [[nodiscard]] Numbers values() const;
  [[nodiscard]] Triplets transposed(bool conjugates = false) const;
};

struct Storage {
  Type values = Type::float64;
  Format format = Format::csr;
  Type offsets = Type::int32;
  Type indices = Type::int32;
};

Array to_array(const Numbers& numbers, Type type, const Device& device);
Numbers to_numbers(const Array& array);

/// For CSR and CSC, first sorts `triplets` stably into the storage order of the matrix.
Matrix to_matrix(Triplets& triplets, const Storage& storage, const Device& device);
Triplets to_triplets(const Matrix& a);

/// Generates random numbers that are exactly representable in `type` but not in a narrower type.
Numbers generate_numbers(int64_t count, Type type, Random& random);
void randomize_values(Triplets& triplets, Type type, Random& random);

/// Checks y = alpha A x + beta old_y row by row, against a rounding error bound from that row's terms. Integer results
/// must be exact.
testing::AssertionResult is_product(const Array& y, Number alpha, const Triplets& a, const Numbers& x, Number beta,
                                    const Numbers& old_y);

/// Checks y = A x with y initialized to NaN (99 for integers), and y = alpha A x + beta y, with random vectors of
/// `type`.
template <class Operator, class... Options>
void expect_products(const Operator& a, const Triplets& triplets, Type type, Random& random, Options... options) {
  const Numbers x = generate_numbers(triplets.shape.columns, type, random);
  const Numbers old_y = generate_numbers(triplets.shape.rows, type, random);
  const Array x_array = to_array(x, type, a.device());
  Array y = to_array(Numbers(old_y.size(), is_integer(type) ? 99 : NAN), type, a.device());
  multiply(1, a, x_array, 0, y, options...);
  EXPECT_TRUE(is_product(y, 1, triplets, x, 0, old_y));

  const std::complex<double> alpha(-2, is_complex(type) ? 0.5 : 0);
  const std::complex<double> beta(3, is_complex(type) ? -1 : 0);
  y = to_array(old_y, type, a.device());
  multiply(alpha, a, x_array, beta, y, options...);
  EXPECT_TRUE(is_product(y, alpha, triplets, x, beta, old_y));
}

}  // namespace sparsa::test
