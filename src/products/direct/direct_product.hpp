#pragma once

#include "device/program.hpp"
#include "device/workspace.hpp"
#include "formats/row_major.hpp"
#include "products/product.hpp"
#include "sparsa/products/multiply.hpp"

namespace sparsa::detail::direct_products {

/// SpMV without a plan. The object depends only on the sparsity structure, and reads the values in place on every call.
///
/// Unsorted COO, and CSC on a GPU, are accessed through a row-major index of their entries. Scattering their terms
/// instead would require floating-point atomics, whose order is not reproducible.
class DirectProduct {
 public:
  /// The maximum number of entries in a CPU tile.
  static constexpr int64_t host_tile_entries = 8192;

  DirectProduct(const Matrix& a, const Device& device);

  void multiply(const Array& values, const Product& product, Method method) const;

  [[nodiscard]] const RowMajor& structure() const { return structure_; }
  [[nodiscard]] int64_t max_row_length() const { return max_row_length_; }  ///< Capped at 2^31 - 1.

  /// The tile boundaries and the rows that span several tiles, in the formats of partition_csr.cl.
  [[nodiscard]] const Array& tile_starts() const { return tile_starts_; }
  [[nodiscard]] const Array& split_rows() const { return split_rows_; }
  [[nodiscard]] int64_t tile_count() const { return tile_starts_.size() / 2 - 1; }
  [[nodiscard]] int64_t split_row_count() const { return split_rows_.size() / 3; }

 private:
  struct Kernels {
    Kernel balanced;
    Kernel add_carries;
    Kernel warp_per_row;
  };

  /// Whether the kernel may overlap with the end of the previous one. On a large matrix, the kernel variant that
  /// supports the overlap loses more time than the overlap saves.
  [[nodiscard]] bool starts_early() const { return structure_.columns.size() < 1 << 23; }

  [[nodiscard]] const Kernels& get_kernels(const Product& product, Type value_type) const;
  void multiply_on_cpu(const Array& values, const Product& product, const Array& carries) const;

  RowMajor structure_;
  int64_t max_row_length_;
  Array tile_starts_;
  Array split_rows_;
  Workspace carries_;
  Workspace contiguous_x_;
  KernelMemo<ProductVariant, Kernels> kernels_;
};

}  // namespace sparsa::detail::direct_products
