#include "distributed/row_split.hpp"

#include "device/primitives/primitives.hpp"
#include "distributed/vector_index_set.hpp"
#include "expressions/loop.hpp"

namespace sparsa::detail::distributed {
namespace {

/// Gathers groups of `width` consecutive elements of `source`, at the group indices in `indices`.
Array gather_element_groups(const Array& source, const Array& indices, int64_t width) {
  if (width == 1) return gather_elements(source, indices);
  const Expression index = cast(load(indices, item() / width), Type::int64) * width + item() % width;
  return tabulate(load(source, index), indices.size() * width, source.device());
}

}  // namespace

EntrySplit::EntrySplit(const Array& columns, Range owned_columns) : entry_count_(columns.size()) {
  const Type type = index_type_for(entry_count_ + 1);
  const Array flags = Array::uninitialized(type, entry_count_ + 1, columns.device());
  const Expression column = cast(load(columns, item()), Type::int64);
  Loop()
      .store(flags, item(),
             cast(column < owned_columns.first || column >= owned_columns.first + owned_columns.size, type))
      .run(columns.device(), entry_count_);
  off_diagonal_entries_ = compact(flags).positions;
}

std::vector<std::array<Array, 2>> EntrySplit::split(const std::vector<Array>& arrays, int64_t width) const {
  const Device& device = off_diagonal_entries_.device();
  Array diagonal_entries;
  if (off_diagonal_entries_.size() > 0) {
    const Array flags = tabulate(constant(1, off_diagonal_entries_.type()), entry_count_ + 1, device);
    Loop()
        .store(flags, load(off_diagonal_entries_, item()), constant(0, flags.type()))
        .run(device, off_diagonal_entries_.size());
    diagonal_entries = compact(flags).positions;
  }
  std::vector<std::array<Array, 2>> parts;
  for (const Array& input : arrays) {
    if (!input.device().shares_memory_with(device) || input.device().native_stream() != device.native_stream()) {
      input.device().synchronize();
    }
    const Array array = input.to(device);
    parts.push_back(off_diagonal_entries_.size() == 0 || array.type() == Type::none
                        ? std::array{array, array.slice(0, 0)}
                        : std::array{gather_element_groups(array, diagonal_entries, width),
                                     gather_element_groups(array, off_diagonal_entries_, width)});
  }
  return parts;
}

RowSplit::RowSplit(const Matrix& pattern, Range owned_columns) : entry_split(pattern.columns(), owned_columns) {
  const auto [rows, columns] = pattern.shape();
  const auto coordinates = entry_split.split({pattern.rows(), pattern.columns()});
  const auto& [diagonal_rows, off_diagonal_rows] = coordinates[0];
  const auto& [diagonal_columns, off_diagonal_columns] = coordinates[1];
  // Both blocks renumber their rows and columns monotonically, so they inherit the sortedness of `pattern`.
  const auto append_pattern = [&](Shape shape, const Array& block_rows, const Array& block_columns) {
    const Type type = index_type_for(std::max(shape.rows, shape.columns));
    const auto convert_if_needed = [&](const Array& array) {
      return array.type() == type ? array : converted(array, type);
    };
    patterns.emplace_back(MatrixParts{Format::coo,
                                      shape,
                                      convert_if_needed(block_rows),
                                      convert_if_needed(block_columns),
                                      {},
                                      {},
                                      false,
                                      pattern.by_rows(),
                                      pattern.by_columns()});
  };
  const Expression shifted = cast(load(diagonal_columns, item()), Type::int64) - owned_columns.first;
  append_pattern({rows, owned_columns.size}, diagonal_rows,
                 owned_columns.first == 0 ? diagonal_columns
                                          : tabulate(cast(shifted, index_type_for(owned_columns.size)),
                                                     diagonal_columns.size(), pattern.device()));

  const UniqueKeys halo_keys(off_diagonal_columns, columns);
  halo_columns = download_indices(halo_keys.keys);
  const UniqueKeys boundary_keys(off_diagonal_rows, rows);
  if (boundary_keys.keys.size() > rows / 2) {
    append_pattern({rows, halo_keys.keys.size()}, off_diagonal_rows, halo_keys.inverse);
  } else {
    boundary_rows = download_indices(boundary_keys.keys);
    append_pattern({boundary_keys.keys.size(), halo_keys.keys.size()}, boundary_keys.inverse, halo_keys.inverse);
  }
}

}  // namespace sparsa::detail::distributed
