// Parallel primitives for all back ends. Each is queued on the stream of its first array.
#pragma once

#include <vector>

#include "core/integers.hpp"
#include "sparsa/device/array.hpp"

namespace sparsa::detail {

/// Sets every byte of a contiguous array.
void fill(const Array& array, std::uint8_t byte);

/// Allocates an array and sets every byte to `byte`: 0xff gives integers of -1.
Array make_filled_array(Type type, int64_t size, std::uint8_t byte, const Device& device);

/// to[i] = from[i], converted as a C++ cast does, but to bool or unsigned only from a type that promotes to it.
/// Either may be strided.
void convert(const Array& from, const Array& to);

/// Returns a contiguous copy of `from`, converted to `type`.
Array converted(const Array& from, Type type);

/// result[i] = from[positions[i]].
Array gather_elements(const Array& from, const Array& positions);

/// Returns one element of an int32 or int64 array. Synchronizes the stream.
int64_t read_index(const Array& indices, int64_t position);

/// Copies an index array to the host, as int64.
inline std::vector<int64_t> download_indices(const Array& indices) {
  return converted(indices.to(Device()), Type::int64).to_vector<int64_t>();
}

/// In-place exclusive prefix sum of a contiguous int32 or int64 array. The last input element is ignored, so n counts
/// followed by a spare element become n + 1 offsets.
void exclusive_scan(const Array& counts);

/// Runs `exclusive_scan`, and returns the total, which is the last offset. Synchronizes the stream.
int64_t counts_to_offsets(const Array& counts);

struct CompactionResult {
  Array positions;      ///< The indices of the set flags, ascending.
  Array prefix_counts;  ///< prefix_counts[i] is the number of set flags before index i.
};

/// Stream compaction of n flags, each 0 or 1, followed by a spare element. `flags` is overwritten by the prefix counts.
CompactionResult compact(const Array& flags);

struct Sorted {
  Array keys;
  Array order;  ///< The sorting permutation: keys[i] was input element order[i].
};

/// Stably sorts keys in [0, 2^bits), leaving the input unchanged. sort.hpp has the general form.
Sorted sort(const Array& keys, int bits);

/// Converts contiguous sorted keys in [0, count) to the count + 1 offsets, of `type`, at which each key's segment
/// starts, as from COO row indices to CSR row offsets.
Array compress_sorted_keys(const Array& keys, int64_t count, Type type);

/// The inverse of `compress_sorted_keys`: returns, as `type`, the segment that contains each position in [0, size).
Array expand_offsets(const Array& offsets, int64_t size, Type type);

/// Returns the maximum difference between consecutive offsets, capped at 2^31 - 1. Synchronizes the stream.
int64_t find_max_segment_length(const Array& offsets);

}  // namespace sparsa::detail
