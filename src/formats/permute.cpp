// Row gathering and permutation: take_rows and permuted.
#include <algorithm>
#include <cstring>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/checks.hpp"
#include "formats/entries.hpp"

namespace sparsa {
namespace detail::formats {
namespace {

Program get_permute_program(const Array& indices, Type offset_type, Type position_type) {
  return {indices.device(),
          kernels::permute,
          {{{"Index", indices.type()}, {"Offset", offset_type}, {"Position", position_type}}}};
}

/// A validated permutation of one axis, and its inverse. Both arrays have no type for the identity.
struct Permutation {
  Permutation(const Array& indices, const Device& device, int64_t extent, Type index_type,
              std::string_view description) {
    if (indices.type() == Type::none) return;
    if (indices.size() != extent) fail("{} must have {} elements, got {}", description, extent, indices.size());
    order = validate_indices(indices, device, extent, description);
    inverse = make_filled_array(std::max(index_type, index_type_for(extent)), extent, 0xff, device);
    get_permute_program(order, inverse.type(), inverse.type())
        .for_each("invert_permutation", extent, order, Array::zeros(Type::int32, divide_up(extent, 32), device),
                  inverse);
    if (const auto missing = find_first_out_of_range(inverse, extent)) {
      fail("{} is not a permutation: index {} is missing", description, *missing);
    }
  }

  [[nodiscard]] bool is_identity() const { return order.type() == Type::none; }
  [[nodiscard]] Array renumber(const Array& indices) const {
    return is_identity() ? indices : gather_elements(inverse, indices);
  }

  Array order;
  Array inverse;
};

/// Gathers rows on the CPU with one memcpy per row, which is cheaper than an index per entry. Result entry i in row r
/// is source entry i + shifts[r].
MatrixParts copy_rows(const Matrix& csr, const Array& shifts, const Array& new_offsets, Ids policy) {
  MatrixParts parts = apply_id_policy(policy, csr).parts();
  const int64_t* starts = new_offsets.data<int64_t>();
  const int64_t row_count = shifts.size();
  const bool generates_ids = policy == Ids::keep && csr.ids().type() == Type::none;
  std::vector<std::pair<Array, Array>> copies;
  for (Array* array : {&parts.columns, &parts.values, &parts.ids}) {
    if (array->type() == Type::none) continue;
    const Array source_data = std::exchange(*array, Array::uninitialized(array->type(), starts[row_count]));
    copies.emplace_back(source_data, *array);
  }
  if (generates_ids) parts.ids = Array::uninitialized(shifts.type(), starts[row_count]);
  dispatch(IndexTypes{}, shifts.type(), [&]<class Position>() {
    const Position* shift = shifts.data<Position>();
    Position* ids = generates_ids ? parts.ids.data<Position>() : nullptr;
    parallel_for_ranges(starts[row_count], 1 << 14, [&](int64_t begin, int64_t end) {
      const int64_t first_row = std::upper_bound(starts, starts + row_count, begin) - starts - 1;
      const auto for_each_row = [=](const auto& visit) {
        for (int64_t row = first_row; starts[row] < end; ++row) {
          const int64_t first = std::max(starts[row], begin);
          visit(row, first, std::min(starts[row + 1], end) - first);
        }
      };
      // Short rows are written with a fixed size, which avoids a call or a mispredicted loop. Later rows overwrite the
      // excess.
      constexpr int64_t fixed_copy_count = 16;
      for (const auto& copy : copies) {
        const std::byte* source_data = get_host_pointer(copy.first, 0);
        std::byte* destination = get_host_pointer(copy.second, 0);
        const int64_t element_size = size_of(copy.first.type());
        for_each_row([=, size = copy.first.size()](int64_t row, int64_t first, int64_t count) {
          // Prefetch up to 1 KiB of the source row that is 16 rows ahead.
          const int64_t prefetch_row = std::min(row + 16, row_count - 1);
          const std::byte* prefetch_address = source_data + (starts[prefetch_row] + shift[prefetch_row]) * element_size;
          const int64_t length =
              std::min<int64_t>((starts[prefetch_row + 1] - starts[prefetch_row]) * element_size, 1024);
          for (int64_t offset = 0; offset < length; offset += 64) __builtin_prefetch(prefetch_address + offset);
          if (length > 0) __builtin_prefetch(prefetch_address + length - 1);
          if (count == 0) return;
          const int64_t source = first + shift[row];
          if (count * element_size <= 4 * fixed_copy_count && element_size >= 4 && first + fixed_copy_count <= end &&
              source + fixed_copy_count <= size) {
            std::memcpy(destination + first * element_size, source_data + source * element_size, 4 * fixed_copy_count);
          } else {
            std::memcpy(destination + first * element_size, source_data + source * element_size, count * element_size);
          }
        });
      }
      if (!generates_ids) return;
      for_each_row([=](int64_t row, int64_t first, int64_t count) {
        const auto source = static_cast<std::make_unsigned_t<Position>>(first + shift[row]);
        int64_t i = 0;
        for (; i < count && first + i + fixed_copy_count <= end; i += fixed_copy_count) {
          for (unsigned k = 0; k < fixed_copy_count; ++k) (ids + first + i)[k] = static_cast<Position>(source + i + k);
        }
        for (; i < count; ++i) ids[first + i] = static_cast<Position>(source + i);
      });
    });
  });
  return parts;
}

MatrixParts gather_validated_rows(const Matrix& csr, const Array& rows, Ids policy) {
  const Device& device = csr.device();
  const Array& offsets = csr.offsets();
  const Array new_offsets = Array::uninitialized(Type::int64, rows.size() + 1, device);
  get_permute_program(rows, offsets.type(), get_entry_id_type(csr))
      .for_each("gather_row_lengths", rows.size(), rows, offsets, new_offsets);
  const int64_t entry_count = counts_to_offsets(new_offsets);

  const Type position_type =
      std::max({get_entry_id_type(csr), index_type_for(entry_count), index_type_for(rows.size())});
  const Program program = get_permute_program(rows, offsets.type(), position_type);
  const Array shifts = Array::uninitialized(position_type, rows.size(), device);
  program.for_each("compute_row_shifts", rows.size(), rows, offsets, new_offsets, shifts);
  const auto gather_on_gpu = [&] {
    const Array entry_indices = expand_offsets(new_offsets, entry_count, position_type);
    program.for_each("compute_source_indices", entry_count, shifts, entry_indices);
    return gather_entries(csr, entry_indices, policy);
  };
  MatrixParts parts = device.backend() == Backend::cpu ? copy_rows(csr, shifts, new_offsets, policy) : gather_on_gpu();
  parts.shape.rows = rows.size();
  parts.rows = converted(new_offsets, std::max(offsets.type(), index_type_for(entry_count)));
  parts.by_columns = Sortedness::unknown;
  return parts;
}

Matrix apply_permutations(const Matrix& a, const Permutation& rows, const Permutation& columns, Ids policy) {
  if (a.format() == Format::csc) return transposed(apply_permutations(transposed(a), columns, rows, policy));
  if (rows.is_identity() && columns.is_identity()) return apply_id_policy(policy, a);
  const bool moves_entries = a.format() == Format::csr && !rows.is_identity();
  MatrixParts parts = moves_entries ? gather_validated_rows(a, rows.order, policy) : apply_id_policy(policy, a).parts();
  if (a.format() == Format::coo) parts.rows = rows.renumber(parts.rows);
  parts.columns = columns.renumber(parts.columns);
  parts.by_columns = Sortedness::unknown;
  if (a.format() == Format::coo || !columns.is_identity()) parts.by_rows = Sortedness::unknown;
  return Matrix(std::move(parts));
}

}  // namespace
}  // namespace detail::formats

Matrix take_rows(const Matrix& a, const Array& rows, Ids policy) {
  const Array indices = detail::validate_indices(rows, a.device(), a.shape().rows, "take_rows: rows");
  return Matrix(detail::formats::gather_validated_rows(to_csr(a, policy), indices, policy));
}

Matrix permuted(const Matrix& a, const Array& row_order, const Array& column_order, Ids policy) {
  const detail::MatrixParts& parts = a.parts();
  return detail::formats::apply_permutations(
      a, {row_order, a.device(), a.shape().rows, parts.rows.type(), "permuted: the row permutation"},
      {column_order, a.device(), a.shape().columns, parts.columns.type(), "permuted: the column permutation"}, policy);
}

}  // namespace sparsa
