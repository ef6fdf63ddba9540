#include "products/plan/row_partition.hpp"

#include <algorithm>

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"

namespace sparsa::detail::planning {
namespace {

/// Returns the last row in [low, high] that starts at or before `entry`. Requires offsets[low] <= entry.
int64_t find_last_row_starting_by(const Array& offsets, int64_t entry, int64_t low, int64_t high) {
  if (read_index(offsets, high) <= entry) return high;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    (read_index(offsets, middle) <= entry ? low : high) = middle;
  }
  return low;
}

RowPartition extract_row_partition(const RowMajor& structure, int64_t first_row, Shape shape, int64_t first_entry,
                                   int64_t entries) {
  Array offsets = structure.offsets.slice(first_row, shape.rows + 1);
  if (offsets.type() != Type::int32 || entries != structure.columns.size()) {
    const Array rebased = Array::uninitialized(Type::int32, offsets.size(), offsets.device());
    Program(offsets.device(), kernels::row_partition, {{{"Offset", offsets.type()}}})
        .for_each("rebase_offsets", offsets.size(), offsets, first_entry, entries, rebased);
    offsets = rebased;
  }
  Array columns = structure.columns.slice(first_entry, entries);
  if (columns.type() != Type::int32) columns = converted(columns, Type::int32);
  return {first_row, first_entry, shape, offsets, columns, structure.order, find_max_segment_length(offsets)};
}

}  // namespace

void for_each_row_partition(const RowMajor& structure, Shape shape, int64_t size,
                            const std::function<void(const RowPartition&)>& visit) {
  const auto [rows, columns] = shape;
  for (int64_t row = 0, entry = 0; row < rows;) {
    // A partition holds whole rows, or part of a single row that has more than `size` entries.
    const int64_t end_row =
        std::max(find_last_row_starting_by(structure.offsets, entry + size, row, std::min(row + size, rows)), row + 1);
    const int64_t end_entry = read_index(structure.offsets, end_row);
    const int64_t first_entry = entry;
    do {
      const int64_t entries = std::min(size, end_entry - entry);
      RowPartition partition = extract_row_partition(structure, row, {end_row - row, columns}, entry, entries);
      partition.continues_rows = entry > first_entry;
      visit(partition);
      entry += entries;
    } while (entry < end_entry);
    row = end_row;
  }
}

}  // namespace sparsa::detail::planning
