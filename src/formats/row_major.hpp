#pragma once

#include "sparsa/formats/matrix.hpp"

namespace sparsa::detail {

/// The CSR structure of a matrix in any format, with an indirection to its values, which are not moved.
struct RowMajor {
  Array offsets;
  Array columns;
  Array order;  ///< CSR entry i has the value at index order[i]. An array without a type is the identity.

  [[nodiscard]] bool is_reordered() const { return order.type() != Type::none; }
};

/// Enqueues the conversion on the matrix's stream. The entries of each row keep their relative order.
RowMajor row_major(const Matrix& a);

/// A pattern whose ids are the indices of its entries' values in `values`. Some values may belong to no entry.
struct IndirectValues {
  Matrix pattern;
  Array values;

  static IndirectValues from_matrix(const Matrix& a);
  [[nodiscard]] RowMajor row_major() const;
};

}  // namespace sparsa::detail
