#pragma once

#include "device/program.hpp"
#include "linalg/vector_basis.hpp"

namespace sparsa::detail::linalg {

/// Computes the coefficients that orthogonalize a vector against a growing orthonormal basis V.
///
/// They are those of modified Gram-Schmidt, with which GMRES is backward stable, in the form that takes one pass over V
/// and one all-reduce (Świrydowicz et al., 2021): h = (I + L)⁻¹ V'w, where L is the strict lower triangle of V'V. The
/// pass that computes V'w also computes the newest column of V'V.
class GramSchmidt {
 public:
  GramSchmidt(VectorSpace& space, int64_t capacity);

  /// Returns h, with the layout [vector][column], such that w - V h is orthogonal to the first `count` vectors of V.
  /// Successive calls for one basis must have the counts 1, 2, 3 and so on.
  const Array& project(const VectorBasis& basis, int64_t count, const DeviceVector& w);

 private:
  /// These set `dots_` to this rank's inner products of each basis vector with w and with the newest basis vector.
  void compute_dots_on_cpu(const VectorBasis& basis, int64_t count, const Array& w) const;
  void compute_dots_on_gpu(const VectorBasis& basis, int64_t count, const Array& w);

  VectorSpace& space_;
  int64_t capacity_;
  Grid grid_;
  Array partial_dots_;  // [vector][part][column][2] on a GPU, and [part][vector][2][column] on the CPU.
  Array dots_;          // [vector][2][column]
  Array gram_matrix_;   // The upper triangle of V'V, as [matrix column][matrix row][column].
  Array coefficients_;
  Kernel solve_projection_;
  std::optional<Program> gpu_kernels_;
};

}  // namespace sparsa::detail::linalg
