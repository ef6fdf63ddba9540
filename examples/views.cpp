#include <iostream>
#include <sparsa/sparsa.hpp>

int main() {
  const std::vector<int> offsets{0, 2, 3};
  const std::vector<int> columns{0, 1, 1};
  const std::vector<double> values{1, 2, 3};
  const auto a = sparsa::Matrix::csr({2, 2}, offsets, columns, values);  // Nothing is copied.

  const std::vector<double> x{1, 1};
  std::vector<double> y(2);
  sparsa::multiply(a, x, y);
  std::cout << y[0] << ' ' << y[1] << '\n';  // 3 3

  sparsa::multiply(1, sparsa::transposed(a), x, 2, y);  // y = A'x + 2y
  std::cout << y[0] << ' ' << y[1] << '\n';             // 7 11
}
