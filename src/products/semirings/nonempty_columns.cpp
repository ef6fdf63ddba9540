#include "products/semirings/nonempty_columns.hpp"

#include <algorithm>

#include "device/primitives/primitives.hpp"

namespace sparsa::detail::semiring_products {

NonemptyColumns::NonemptyColumns(const std::vector<Matrix>& matrices)
    : column_count_(matrices.front().shape().columns) {
  std::vector<int32_t> used;
  for (const Matrix& matrix : matrices) {
    const Array columns = converted(matrix.columns(), Type::int32);
    used.insert(used.end(), columns.data<int32_t>(), columns.data<int32_t>() + columns.size());
  }
  std::ranges::sort(used);
  used.erase(std::ranges::unique(used).begin(), used.end());
  indices_ = Array::copy_of(used);
}

bool NonemptyColumns::is_hypersparse(const std::vector<Matrix>& matrices) {
  int64_t nnz = 0;
  for (const Matrix& matrix : matrices) nnz += matrix.nnz();
  return matrices.front().shape().columns > 16 * nnz + 4096;
}

Matrix NonemptyColumns::compress(const Matrix& csr) const {
  const Array compressed_columns = converted(csr.columns(), Type::int32);
  const std::span used(indices_.data<int32_t>(), indices_.size());
  for (int32_t& column : std::span(compressed_columns.data<int32_t>(), compressed_columns.size())) {
    column = static_cast<int32_t>(std::ranges::lower_bound(used, column) - used.begin());
  }
  MatrixParts parts = csr.parts();
  parts.shape.columns = indices_.size();
  parts.columns = compressed_columns;
  return Matrix(std::move(parts));
}

Matrix NonemptyColumns::expand(const Matrix& csr) const {
  MatrixParts parts = csr.parts();
  parts.shape.columns = column_count_;
  parts.columns = gather_elements(indices_, parts.columns);
  return Matrix(std::move(parts));
}

}  // namespace sparsa::detail::semiring_products
