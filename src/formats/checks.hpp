// Validation of contiguous arrays on their device. A function that reads the elements synchronizes the stream.
#pragma once

#include <optional>

#include "core/integers.hpp"
#include "sparsa/formats/matrix.hpp"

namespace sparsa::detail {

/// Returns the first i for which indices[i] is not in [0, bound).
std::optional<int64_t> find_first_out_of_range(const Array& indices, int64_t bound);

/// Returns the first i with indices[i] > indices[i + 1].
std::optional<int64_t> find_first_decrease(const Array& indices);

/// Returns the first i with indices[i] > indices[i + 1] where both entries are in the same row. `rows` holds CSR
/// offsets if `is_compressed`, and otherwise the row of each entry.
std::optional<int64_t> find_first_unsorted_in_row(const Array& rows, bool is_compressed, const Array& indices);

/// Returns the first i for which `type` cannot represent values[i], even after floating-point rounding.
std::optional<int64_t> find_first_unrepresentable(const Array& values, Type type);

/// Throws InvalidArgument unless the argument of an `update_values` has the given `type` and `size`.
void check_new_values(const Array& values, Type type, int64_t size);

/// Returns `indices` as a contiguous array on `device`. Throws InvalidArgument, naming `description`, unless they are
/// int32 or int64 and in [0, bound).
Array validate_indices(const Array& indices, const Device& device, int64_t bound, std::string_view description);

/// Returns the degree to which COO entries are sorted by (major, minor).
Sortedness detect_sortedness(const Array& major, const Array& minor);

}  // namespace sparsa::detail
