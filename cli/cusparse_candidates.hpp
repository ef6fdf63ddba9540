#pragma once

#include <functional>
#include <sparsa/sparsa.hpp>
#include <string>
#include <vector>

namespace sparsa::cli {

/// One implementation of y = A x, ready to be timed.
struct BenchmarkCandidate {
  std::string name;
  std::function<void()> multiply;
};

/// Prepares each cuSPARSE format and algorithm that can compute y = A x on the default stream. Throws DeviceError with
/// the reason if cuSPARSE is unavailable or does not support the operands. cuSPARSE is loaded at run time, so that
/// Sparsa does not depend on it.
std::vector<BenchmarkCandidate> prepare_cusparse_candidates(const Matrix& a, const Array& x, const Array& y);

}  // namespace sparsa::cli
