#pragma once

#include <string_view>

#include "core/integers.hpp"
#include "formats/derived_cache.hpp"
#include "sparsa/formats/block_specification.hpp"
#include "sparsa/operators/function.hpp"

namespace sparsa::detail {

/// The coefficient tensor C of a block specification: an entry computes y_i += Σ C_ijk f_j x_k. The factors f are the
/// entry's values or, for a block that is nonlinear in them, functions of its values.
struct BlockTensor {
  /// Only the `sparse` form stores `terms`. In the other forms each block element is one value, at a computed index.
  enum Form : std::uint8_t { dense, dense_transposed, symmetric, sparse };

  /// Creates a sparse tensor: sorts `terms`, sums duplicates and drops zeros. Throws InvalidArgument for a coefficient
  /// that is not finite.
  static std::shared_ptr<BlockTensor> from_terms(Shape shape, int64_t factor_count, std::vector<blocks::Term> terms);

  /// Returns the terms of any form, sorted by output, input and factor.
  [[nodiscard]] std::vector<blocks::Term> expand_terms() const;

  /// The number of structural nonzeros of a block: the (output, input) pairs that have a term.
  [[nodiscard]] int64_t element_count() const;

  /// Returns the tensor with outputs and inputs swapped, which is computed once and cached.
  [[nodiscard]] const BlockTensor& transposed() const;

  Form form = sparse;
  Shape shape;
  int64_t value_count = 0;
  int64_t factor_count = 0;
  std::vector<blocks::Term> terms;
  std::vector<Function> factors;  ///< Functions of an entry's values. Empty if the factors are the values.
  bool is_galerkin = false;
  mutable DerivedCache derived;
};

/// Throws InvalidArgument unless `count` is in [1, blocks::max_terms]. `quantity` names it, such as "rows".
void check_block_extent(std::string_view quantity, int64_t count);

}  // namespace sparsa::detail
