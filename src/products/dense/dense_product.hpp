// The interface between the argument checks of SpMM and SDDMM and their CPU and GPU implementations.
#pragma once

#include "products/row_work.hpp"
#include "sparsa/products/dense.hpp"

namespace sparsa::detail::dense_products {

/// The validated arguments of an SpMM. Whole rows are stored in `out.y`, and the segments of split rows in `segments`.
struct SpmmArguments {
  const RowWorkList& work;
  const RowOutput& out;
  const RowSegmentSums& segments;
  DenseMatrix x;
  DenseMatrix weights;  ///< One row per entry and one column per head. If absent, all weights are 1.
  bool weights_are_indexed_by_id;
  bool conjugates;
  Array ids;
  DenseMatrix arg_index_mask;      ///< SpmmOptions::gate.
  std::optional<Expression> term;  ///< An expression of x and the weight. Empty for their product.

  /// Whether each head's weights are contiguous in CSR order.
  [[nodiscard]] bool has_sequential_weights() const {
    return weights.row_stride() == 1 && !weights_are_indexed_by_id && !work.csr.is_reordered();
  }

  [[nodiscard]] int64_t width() const { return out.y.shape().columns; }
  [[nodiscard]] int64_t head_count() const { return std::max<int64_t>(weights.shape().columns, 1); }
  [[nodiscard]] Type type() const { return get_compute_type(out.y.type()); }
  [[nodiscard]] const Device& device() const { return out.y.device(); }
};

void multiply_dense_on_cpu(const SpmmArguments& product);
void multiply_dense_on_gpu(const SpmmArguments& product);

/// The validated arguments of an SDDMM. `rows`, `columns` and `ids` list the entries in storage order.
struct SddmmArguments {
  Array rows;
  Array columns;
  Array ids;
  DenseMatrix u;
  DenseMatrix v;
  DenseMatrix arg_index_mask;
  DenseMatrix out;
  Type stored_type;                ///< The element type of u and v.
  int64_t width;                   ///< The number of columns of u and v.
  std::optional<Expression> term;  ///< An expression of u and v. Empty for their product.

  [[nodiscard]] int64_t head_count() const { return out.shape().columns; }
  [[nodiscard]] Type type() const { return get_compute_type(stored_type); }
  [[nodiscard]] const Device& device() const { return out.device(); }
};

void sample_products_on_cpu(const SddmmArguments& product);
void sample_products_on_gpu(const SddmmArguments& product);

}  // namespace sparsa::detail::dense_products
