#pragma once

#include "products/plan/layout.hpp"

namespace sparsa::detail::planning {

/// The diagonal (DIA) layout of a partition. multiply_diagonals.cl has a diagram.
struct Diagonals {
  static constexpr int64_t max_count = 32;
  static constexpr int64_t block_rows = 32;

  Array shifts;  ///< Column minus row for each diagonal, in ascending order.
  Array masks;   ///< One per row, as int8, int16 or int32, padded to a multiple of block_rows.
  PackedValues values;

  [[nodiscard]] int64_t count() const { return shifts.size(); }
};

void multiply_diagonals_on_cpu(const Diagonals& diagonals, const Product& product);

}  // namespace sparsa::detail::planning
