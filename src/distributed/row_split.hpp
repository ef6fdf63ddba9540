// A rank's rows are split by column ownership, as in PETSc's MPIAIJ. The diagonal block has the columns that this rank
// owns, and is multiplied while the halo is in flight. The off-diagonal block has the other columns, compacted.
//
//      other ranks'   this rank's    other ranks'           off-diagonal block
//    | .  o  .  . |  d  d  .  .  | .  .  .  . |             | o  . |   rows: the boundary rows, 0 and 2
//    | .  .  .  . |  d  d  d  .  | .  .  .  . |             | o  o |   columns: the halo columns, 1 and 10
//    | .  o  .  . |  .  d  d  d  | .  .  o  . |
#pragma once

#include <optional>

#include "core/integers.hpp"
#include "sparsa/algorithms/distributed.hpp"

namespace sparsa::detail::distributed {

/// Assigns each of a rank's entries to the diagonal or the off-diagonal block.
class EntrySplit {
 public:
  EntrySplit(const Array& columns, Range owned_columns);

  [[nodiscard]] int64_t entry_count() const { return entry_count_; }
  [[nodiscard]] int64_t nbytes() const { return off_diagonal_entries_.nbytes(); }

  /// Splits each of `arrays`, which have `width` elements per entry, into {diagonal part, off-diagonal part}.
  [[nodiscard]] std::vector<std::array<Array, 2>> split(const std::vector<Array>& arrays, int64_t width = 1) const;

 private:
  int64_t entry_count_;
  // Entry indices. The diagonal block usually has most entries, so its indices are recomputed on demand.
  Array off_diagonal_entries_;
};

/// The structure of a rank's diagonal and off-diagonal block.
struct RowSplit {
  /// `pattern` is this rank's rows in COO format, with global column indices.
  RowSplit(const Matrix& pattern, Range owned_columns);

  EntrySplit entry_split;
  std::vector<Matrix> patterns;       ///< {diagonal, off-diagonal}, as COO in the original entry order.
  std::vector<int64_t> halo_columns;  ///< The global index of each off-diagonal column, ascending.

  /// The local index of each row of the off-diagonal block. nullopt if over half of the rows have off-diagonal entries;
  /// the block then keeps all rows.
  std::optional<std::vector<int64_t>> boundary_rows;
};

}  // namespace sparsa::detail::distributed
