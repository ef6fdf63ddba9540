#include <algorithm>
#include <cmath>
#include <sparsa/sparsa.hpp>

int main(int /*count*/, char** arguments) {
  const auto device = sparsa::Device::best();
  const auto a = sparsa::read<double>(arguments[1], device);
  const auto n = a.shape().rows;
  const auto ones = sparsa::Array::copy_of(std::vector<double>(static_cast<std::size_t>(n), 1), device);
  const auto b = sparsa::Array::zeros(a.type(), n, device);
  const auto x = sparsa::Array::zeros(a.type(), n, device);

  const auto p = sparsa::plan(a);
  sparsa::multiply(p, ones, b);
  const bool converged = sparsa::solve::cg(p, b, x).converged();
  return converged && std::ranges::all_of(x.to_vector<double>(), [](double v) { return std::abs(v - 1) < 1e-5; }) ? 0
                                                                                                                  : 1;
}
