// Helpers that the matrix conversions share.
#pragma once

#include "device/program.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail {

/// Returns the kernels of coordinates.cl for the types of `rows` and `columns`.
inline Program get_coordinate_program(const Array& rows, const Array& columns) {
  return {rows.device(), kernels::coordinates, {{{"Row", rows.type()}, {"Column", columns.type()}}}};
}

/// Returns `a`, without its ids if `policy` is Ids::drop.
inline Matrix apply_id_policy(Ids policy, const Matrix& a) { return policy == Ids::keep ? a : a.with_ids({}); }

/// Returns the type for ids that enumerate the entries of `a`.
inline Type get_entry_id_type(const Matrix& a) {
  return std::max((a.format() == Format::csc ? a.rows() : a.columns()).type(), index_type_for(a.nnz()));
}

/// Gathers the per-entry arrays of `a` (indices, values and ids) at `entry_indices`. The caller must update the
/// offsets, the shape and the sortedness.
MatrixParts gather_entries(const Matrix& a, const Array& entry_indices, Ids policy);

/// A CSR or COO matrix sorted by (row, column), and the row index of each entry.
struct SortedEntries {
  Matrix matrix;
  Array rows;
};
SortedEntries sort_with_row_indices(const Matrix& a, Ids policy);

/// Returns the entries with min_diagonal <= column - row <= max_diagonal.
Matrix extract_band(const Matrix& a, int64_t min_diagonal, int64_t max_diagonal, Ids policy);

/// Returns the entries whose flag is nonzero. `flags` has one element per entry, of any matrix value type.
Matrix select_flagged_entries(const Matrix& a, const Array& flags, Ids policy);

/// Returns the ascending indices of the nonzero elements of `values`.
Array find_nonzero_indices(const Array& values);

}  // namespace sparsa::detail
