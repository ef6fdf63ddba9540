#include "formats/checks.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/entries.hpp"

namespace sparsa::detail {
namespace formats {
namespace {

/// Runs a search kernel in the two passes that find_first.cl describes: the first finds the window of 4096 elements
/// that contains the first match, and the second finds the match in that window.
template <class... Args>
std::optional<int64_t> find_first_match(const Program& program, const char* kernel, int64_t item_count,
                                        const Args&... args) {
  int64_t first = 0;
  for (const int window_bits : {12, 0}) {
    const int64_t window_count = divide_up(item_count, 1 << window_bits);
    const Array found = Array::zeros(Type::int32, 1, program.device());
    program.for_each(kernel, item_count, first, window_bits, window_count, found, args...);
    const int64_t windows_from_end = read_index(found, 0);
    if (windows_from_end == 0) return {};
    const int64_t skipped = (window_count - windows_from_end) << window_bits;
    first += skipped;
    item_count = std::min<int64_t>(item_count - skipped, 1 << window_bits);
  }
  return first;
}

Program get_index_check_program(const Array& indices) {
  return {indices.device(), kernels::check_indices, {{{"Index", indices.type()}}}};
}

}  // namespace
}  // namespace formats

std::optional<int64_t> find_first_out_of_range(const Array& indices, int64_t bound) {
  return formats::find_first_match(formats::get_index_check_program(indices), "find_out_of_range", indices.size(),
                                   indices, bound);
}

std::optional<int64_t> find_first_decrease(const Array& indices) {
  return formats::find_first_match(formats::get_index_check_program(indices), "find_decrease", indices.size() - 1,
                                   indices);
}

std::optional<int64_t> find_first_unsorted_in_row(const Array& rows, bool is_compressed, const Array& indices) {
  const Program program(indices.device(), kernels::check_order, {{{"Offset", rows.type()}, {"Index", indices.type()}}});
  return is_compressed ? formats::find_first_match(program, "find_unsorted_csr", indices.size() - 1, rows,
                                                   rows.size() - 1, indices)
                       : formats::find_first_match(program, "find_unsorted_coo", indices.size() - 1, rows, indices);
}

std::optional<int64_t> find_first_unrepresentable(const Array& values, Type type) {
  if (promote(values.type(), type) == type) return {};
  // The smallest magnitude that rounds to infinity in `type`, for types of at most single precision.
  const float overflow_threshold = type == Type::float16 ? 65520 : type == Type::bfloat16 ? 0x1.ffp127F : INFINITY;
  return formats::find_first_match(Program(values.device(), kernels::convert_types, {{{"Value", values.type()}}}),
                                   "find_unrepresentable", values.size(), values, is_integer(values.type()),
                                   is_integer(type) ? 8 * size_of(type) : 0, is_single(get_compute_type(type)),
                                   Argument(overflow_threshold, Type::float32), is_complex(type));
}

void check_new_values(const Array& values, Type type, int64_t size) {
  if (values.type() != type || values.size() != size) {
    fail("update_values: expected {} values of {}, got {} of {}", size, name_of(type), values.size(),
         name_of(values.type()));
  }
}

Array validate_indices(const Array& indices, const Device& device, int64_t bound, std::string_view description) {
  if (!is_index(indices.type())) fail("{} must be int32 or int64, not {}", description, name_of(indices.type()));
  Array contiguous = indices.stride() == 1 ? indices.to(device) : indices.copy(device);
  if (const auto index = find_first_out_of_range(contiguous, bound)) {
    fail("{} has {} at index {}, which is not in [0, {})", description, read_index(contiguous, *index), *index, bound);
  }
  return contiguous;
}

Sortedness detect_sortedness(const Array& major, const Array& minor) {
  const Program program = get_coordinate_program(major, minor);
  const Array flags = Array::zeros(Type::int32, 1, major.device());
  int64_t violations = 0;
  // A first pass over a prefix finds most violations cheaply, so the full pass skips the atomics that report them.
  // detect_order_violations in coordinates.cl defines the bits.
  for (const int64_t pair_count : {std::min<int64_t>(major.size() - 1, 4096), major.size() - 1}) {
    program.for_each("detect_order_violations", pair_count, major, minor, violations, flags);
    violations = read_index(flags, 0);
    if ((violations & 1) != 0) return Sortedness::unknown;
    if (pair_count == major.size() - 1) break;
  }
  return (violations & 2) != 0 ? Sortedness::grouped : violations != 0 ? Sortedness::sorted : Sortedness::unique;
}

}  // namespace sparsa::detail
