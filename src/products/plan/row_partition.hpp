#pragma once

#include <functional>

#include "core/integers.hpp"
#include "formats/row_major.hpp"

namespace sparsa::detail::planning {

/// A range of consecutive rows that is planned independently, in CSR form. A partition is small enough for 32-bit
/// indices, which also bounds the planner's temporary memory. Only the largest matrices have more than one.
struct RowPartition {
  int64_t first_row = 0;
  int64_t first_entry = 0;
  Shape shape;
  Array offsets;  ///< int32, relative to first_entry.
  Array columns;  ///< int32.
  Array order;    ///< RowMajor::order of the whole matrix.
  int64_t max_row_length = 0;

  /// Whether an earlier partition holds other entries of the same row, so that this partition must add to y.
  bool continues_rows = false;

  [[nodiscard]] const Device& device() const { return offsets.device(); }
  [[nodiscard]] int64_t entries() const { return columns.size(); }
};

/// Calls `visit` with each partition in row order. A partition has at most `size` entries and at most `size` rows.
void for_each_row_partition(const RowMajor& structure, Shape shape, int64_t size,
                            const std::function<void(const RowPartition&)>& visit);

}  // namespace sparsa::detail::planning
