#include <iostream>
#include <numeric>
#include <sparsa/sparsa.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return std::cerr << "usage: multiply MATRIX\n", 2;
  const auto device = sparsa::Device::best();
  const auto a = sparsa::read<double>(argv[1], device);
  const auto x = sparsa::Array::copy_of(std::vector<double>(a.shape().columns, 1), device);
  const auto y = sparsa::Array::zeros(a.type(), a.shape().rows, device);

  const auto p = sparsa::plan(a);
  sparsa::multiply(p, x, y);

  const auto row_sums = y.to_vector<double>();
  std::cout << "the entries sum to " << std::reduce(row_sums.begin(), row_sums.end()) << '\n';
}
