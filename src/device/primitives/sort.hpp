#pragma once

#include <array>
#include <optional>

#include "core/integers.hpp"
#include "sparsa/device/array.hpp"

namespace sparsa::detail {

/// Contiguous arrays that are permuted with the keys. An untyped array is an absent payload.
using Payloads = std::array<Array, 3>;

struct SortJob {
  Array keys;
  int64_t max_key = 0;  ///< An upper bound on the keys, which must be >= 0.
  Payloads payloads = {};

  /// Unless `none`, the type of a generated first payload: each key's position before the sort. payloads[0] must then
  /// be absent.
  Type order_type = Type::none;

  bool returns_keys = true;  ///< If false, the result may omit the sorted keys.

  /// Unless `none`, the type of the result's max_key + 2 offsets: where each key value starts, and then the size.
  Type offset_type = Type::none;

  bool forces_partitioning = false;  ///< For tests: partition the input as for a very large sort.
};

struct SortResult {
  Array keys;
  Payloads payloads;
  Array offsets;
};

/// A stable sort, queued on the keys' stream, that leaves its inputs unchanged. A sort that needs much of a GPU's
/// memory synchronizes the stream.
SortResult sort(const SortJob& job);

/// Returns the permutation, of `type`, that stably sorts the keys within each segment. Keys must be below 2^31. Returns
/// nothing where a global sort is faster: on a GPU, or if one segment is so long that it would unbalance the threads.
std::optional<Array> argsort_segments(const Array& offsets, const Array& keys, Type type);

/// One radix pass of sort.cpp: a stable reordering by the digit of radix `digits` that starts at bit `shift` of the
/// key.
struct SortPass {
  const SortResult& from;
  const SortResult& to;  ///< Its keys are empty if they need not be written.
  int shift;
  int64_t digits;            ///< The radix: the number of values that a digit can have.
  bool generates_indices;    ///< Whether the first payload is each key's position, instead of being read.
  bool drops_digit = false;  ///< Whether to remove the digit, which must be the lowest, from the keys.
};

/// The pass's offsets, if any, are the buckets of sort.cl. If `from` has more than one bucket, the digit must be the
/// lowest.
void sort_pass_on_gpu(const SortPass& pass);

/// If `to.offsets` is not empty, the digit must be the key's highest, and `digits` need not be a power of two.
void sort_pass_on_host(const SortPass& pass);

}  // namespace sparsa::detail
