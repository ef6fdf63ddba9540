// SIMD kernels for the common case of SpMM and SDDMM on the CPU: the term is a plain product, and the dense rows are
// contiguous.
#pragma once

#include "core/integers.hpp"
#include "sparsa/core/type.hpp"

namespace sparsa::detail::dense_products {

/// The kernels prefetch dense rows up to this many entries ahead, so `columns` and `v_starts` must be readable for this
/// many elements past their end.
constexpr int64_t row_prefetch_distance = 48;

/// Consecutive rows of a sparse matrix. Entry indices are relative to the first entry of the first row.
struct SparseRowBatch {
  int64_t row_count;
  const int32_t* row_ends;  ///< One past the last entry of each row.
  const int32_t* columns;
  const void* weights;
};

/// The kernels for one element type and row width. Weights and sums have the type `get_compute_type(stored_type)`.
struct DenseRowKernels {
  /// Selects the kernels. A pointer is null if the type has no such kernel, or if `width` is 0.
  static DenseRowKernels select(Type stored_type, int64_t width);

  /// sums[row * stride + c] = Σ_e weights[e] x[columns[e] * x_stride + c] over the entries e of each row, for c <
  /// width.
  void (*compute_weighted_sums)(const SparseRowBatch& batch, const void* x, int64_t x_stride, int64_t width, void* sums,
                                int64_t stride) = nullptr;

  /// sums[e] = Σ_c u[u_starts[e] + c] v[v_starts[e] + c] over c < width, for e < count.
  void (*compute_dot_products)(const void* u, const int64_t* u_starts, const void* v, const int64_t* v_starts,
                               int64_t count, int64_t width, void* sums) = nullptr;
};

}  // namespace sparsa::detail::dense_products
