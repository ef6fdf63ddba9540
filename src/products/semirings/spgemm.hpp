// Sparse matrix-matrix multiplication (SpGEMM), C = A B, in two phases. The symbolic phase computes the pattern of C.
// The numeric phase reduces the terms that fall on a given pattern, so a masked product needs only that phase.
#pragma once

#include "products/semirings/typed_semiring.hpp"

namespace sparsa::detail::semiring_products {

/// All matrices in both phases are CSR with int64 offsets and int32 columns. The rows of `b` are sorted.
struct SpgemmOperands {
  Matrix a;
  Matrix b;
};

/// The symbolic phase. The pattern has sorted rows without duplicates.
Matrix run_spgemm_symbolic_on_cpu(const SpgemmOperands& operands);
Matrix run_spgemm_symbolic_on_gpu(const SpgemmOperands& operands);

/// The arguments of the numeric phase.
struct SpgemmNumericArguments {
  const SpgemmOperands& operands;
  const TypedMonoid& monoid;
  Expression term;        ///< An expression of the int64 entry indices in A (parameter 0) and B (parameter 1).
  const Matrix& pattern;  ///< Sorted, without duplicates.
  Array sums;             ///< Output: the value of each entry of `pattern`.
  Array term_flags;       ///< Output, int32: whether each entry received a term. Type::none if there is no mask.
  /// Whether the product is unmasked plus-times, with A, B and `sums` of one floating-point type.
  bool is_plus_times;
};

void run_spgemm_numeric_on_cpu(const SpgemmNumericArguments& arguments);
void run_spgemm_numeric_on_gpu(const SpgemmNumericArguments& arguments);

}  // namespace sparsa::detail::semiring_products
