// Sorts each segment separately, on the host. Highway compiles this file once for each instruction set.
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <vector>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "device/primitives/primitives.hpp"
#include "device/primitives/sort.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/primitives/sort_segments.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sparsa::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Up to this length, comparing all pairs of keys is faster than sorting them.
constexpr int64_t max_rank_sort_length = 128;

/// Rank sort: a key's output position is the number of keys that must precede it. Each SIMD lane counts for one key.
template <class Key, class Position>
void argsort_by_rank(const Key* keys, int64_t first, int64_t size, Position* order) {
  const hn::CappedTag<int32_t, 16> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  HWY_ALIGN int32_t padded[max_rank_sort_length];
  HWY_ALIGN int32_t ranks[max_rank_sort_length];
  for (int64_t i = 0; i < size; i += lanes) {
    if constexpr (sizeof(Key) == sizeof(int32_t)) {
      hn::Store(hn::MaskedLoad(hn::FirstN(tag, size - i), tag, keys + first + i), tag, padded + i);
    } else {
      for (int64_t j = i; j < i + lanes; ++j) padded[j] = static_cast<int32_t>(keys[first + std::min(j, size - 1)]);
    }
  }
  for (int64_t i = 0; i < size; i += lanes) {
    const auto lane_keys = hn::Load(tag, padded + i);
    const auto lane_indices = hn::Iota(tag, static_cast<int32_t>(i));
    auto rank = hn::Zero(tag);
    for (int32_t j = 0; j < size; ++j) {
      // A true mask is -1, so an equal key counts as smaller if it is earlier.
      const auto other = hn::Set(tag, padded[j]) + hn::VecFromMask(tag, hn::Set(tag, j) < lane_indices);
      rank -= hn::VecFromMask(tag, other < lane_keys);
    }
    hn::Store(rank, tag, ranks + i);
  }
  for (int64_t i = 0; i < size; ++i) order[first + ranks[i]] = static_cast<Position>(first + i);
}

template <class Offset, class Key, class Position>
void argsort_typed_segments(const Offset* offsets, int64_t segments, const Key* keys, Position* order) {
  const hwy::Sorter sorter;
  std::vector<std::uint64_t> keys_with_indices;
  for (int64_t segment = 0; segment < segments; ++segment) {
    const int64_t first = offsets[segment];
    const int64_t size = offsets[segment + 1] - first;
    // A masked load may touch a full vector.
    if (size <= max_rank_sort_length && first + size + 16 <= offsets[segments]) {
      argsort_by_rank(keys, first, size, order);
      continue;
    }
    keys_with_indices.resize(size);
    for (int64_t i = 0; i < size; ++i) keys_with_indices[i] = static_cast<std::uint64_t>(keys[first + i]) << 32 | i;
    sorter(keys_with_indices.data(), keys_with_indices.size(), hwy::SortAscending());
    for (int64_t i = 0; i < size; ++i)
      order[first + i] = static_cast<Position>(first + (keys_with_indices[i] & UINT32_MAX));
  }
}

}  // namespace

void argsort_segment_range(const Array& offsets, const Array& keys, const Array& order) {
  dispatch_indices(offsets.type(), keys.type(), [&]<class Offset, class Key>() {
    dispatch(IndexTypes{}, order.type(), [&]<class Position>() {
      argsort_typed_segments(offsets.data<Offset>(), offsets.size() - 1, keys.data<Key>(), order.data<Position>());
    });
  });
}

}  // namespace sparsa::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sparsa::detail {

HWY_EXPORT(argsort_segment_range);

std::optional<Array> argsort_segments(const Array& offsets, const Array& keys, Type type) {
  if (keys.device().backend() != Backend::cpu) return {};
  const int64_t max_balanced_length = keys.size() / (int64_t{4} * omp_get_max_threads());
  if (find_max_segment_length(offsets) >= std::clamp<int64_t>(max_balanced_length, 1 << 16, INT32_MAX)) return {};
  Array order = Array::uninitialized(type, keys.size());
  dispatch(IndexTypes{}, offsets.type(), [&]<class Offset>() {
    const Offset* starts = offsets.data<Offset>();
    const auto find_first_segment = [&](int64_t key) {
      return std::lower_bound(starts, starts + offsets.size(), key) - starts;
    };
    parallel_for_ranges(keys.size(), 1 << 14, [&](int64_t begin, int64_t end) {
      const int64_t first = find_first_segment(begin);
      HWY_DYNAMIC_DISPATCH(argsort_segment_range)(offsets.slice(first, find_first_segment(end) - first + 1), keys,
                                                  order);
    });
  });
  return order;
}

}  // namespace sparsa::detail
#endif
