#pragma once

#include <vector>

#include "device/workspace.hpp"
#include "products/product.hpp"

namespace sparsa::detail::direct_products {

/// SpMV with CSC on the CPU, for example with a transposed CSR matrix. It reads the matrix sequentially, which a
/// row-major index would not.
///
/// The entries are divided into parts. Each part accumulates into a private workspace that covers its range of rows,
/// and the workspaces are then added in order. The parts depend only on the matrix, so the result is bitwise identical
/// for any number of threads.
class ScatterProduct {
 public:
  explicit ScatterProduct(const Matrix& csc);

  void multiply(const Matrix& csc, const Product& product) const;

  /// A range of entries, and the range of rows that they touch.
  struct Part {
    int64_t first_entry;
    int64_t end_entry;
    int64_t first_row;
    int64_t end_row;
    int64_t first_sum = 0;  ///< The offset of the part's partial sums in the workspace.
  };

 private:
  std::vector<Part> parts_;
  int64_t sum_count_ = 0;
  Workspace sums_;
};

}  // namespace sparsa::detail::direct_products
