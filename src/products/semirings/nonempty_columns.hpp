#pragma once

#include <vector>

#include "sparsa/formats/matrix.hpp"

namespace sparsa::detail::semiring_products {

/// The set of columns in which any of several CSR matrices has an entry. It renumbers hypersparse matrices so that
/// dense per-column arrays stay small. The matrices must be on the CPU and have the same column count, below 2^31.
class NonemptyColumns {
 public:
  explicit NonemptyColumns(const std::vector<Matrix>& matrices);

  /// Whether `matrices` have so few entries that finding the nonempty columns is cheaper than a pass over all columns.
  static bool is_hypersparse(const std::vector<Matrix>& matrices);

  /// The nonempty column indices, ascending.
  [[nodiscard]] const Array& indices() const { return indices_; }

  /// Returns `csr`, one of the constructor's matrices, with each column renumbered to its index in indices().
  [[nodiscard]] Matrix compress(const Matrix& csr) const;

  /// The inverse of compress: restores the original column indices and column count.
  [[nodiscard]] Matrix expand(const Matrix& csr) const;

 private:
  std::int64_t column_count_;
  Array indices_;
};

}  // namespace sparsa::detail::semiring_products
