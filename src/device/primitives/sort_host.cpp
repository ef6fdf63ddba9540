// The CPU counterpart of sort.cl. Each thread has one contiguous range of the keys, and a counter for each digit value.
//
// With a large radix and scattered keys, every write would miss the cache. Such keys are first distributed to buckets
// of consecutive digit values, and each bucket is then sorted within the cache.
#include <omp.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "device/context.hpp"
#include "device/primitives/primitives.hpp"
#include "device/primitives/sort.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

/// In elements: far enough for a cache line to arrive from memory, even if only one target in 16 is on a new line.
constexpr int64_t scatter_prefetch_distance = 256;

/// With fewer buckets, each would exceed the cache; with more, there would be too many concurrent write streams.
constexpr int bucket_bits = 8;

/// Target positions are computed for this many keys at a time, so that each array is then moved by its own tight loop.
constexpr int64_t scatter_batch_size = 8192;

/// to[targets[i]] = element(i). `targets` must have `scatter_prefetch_distance` spare elements. `prefetch_offset` is
/// added to each prefetched position.
template <class T, class Count, class Element>
void scatter_to(T* __restrict to, const Count* targets, int64_t count, int64_t prefetch_offset,
                const Element& element) {
  for (int64_t i = 0; i < count; ++i) {
    __builtin_prefetch(to + targets[i + scatter_prefetch_distance] + prefetch_offset, 1);
    to[targets[i]] = element(i);
  }
}

/// Scatters `count` elements of `from`, starting at `first`, to `targets`. Does nothing if `to` is untyped.
template <class Count>
void move_elements(const Array& from, int64_t first, const Array& to, const Count* targets, int64_t count,
                   int64_t prefetch_offset) {
  const auto move = [&]<std::size_t Bytes>() {
    using Element = std::array<std::byte, Bytes>;
    const auto* source = reinterpret_cast<const Element*>(get_host_pointer(from, first));
    scatter_to(reinterpret_cast<Element*>(get_host_pointer(to, 0)), targets, count, prefetch_offset,
               [source](int64_t i) { return source[i]; });
  };
  if (size_of(to.type()) == 2) move.template operator()<2>();
  if (size_of(to.type()) == 4) move.template operator()<4>();
  if (size_of(to.type()) == 8) move.template operator()<8>();
  if (size_of(to.type()) == 16) move.template operator()<16>();
}

template <class Key, class Count>
class HostRadixPass {
 public:
  /// If `low_bits` is not null, it receives the bits of each key below the pass's digit.
  explicit HostRadixPass(const SortPass& pass, std::uint16_t* low_bits = nullptr)
      : pass_(pass),
        low_bits_(low_bits),
        keys_(pass.from.keys.data<Key>()),
        size_(pass.from.keys.size()),
        mask_(pass.to.offsets.size() > 0 ? Key{-1} : static_cast<Key>(pass.digits - 1)),
        // The counters may take about as much memory as the keys.
        range_count_(std::clamp<int64_t>(std::min(size_ / 65536, 2 * size_ / std::max<int64_t>(pass.digits, 1)), 1,
                                         omp_get_max_threads())),
        counters_(Array::zeros(type_of<Count>, range_count_ * pass.digits)) {}

  void run() const {
    parallel_for(range_count_, [&](int64_t range) { count(range); });
    const Array offsets =
        pass_.to.offsets.size() > 0 ? pass_.to.offsets : Array::uninitialized(type_of<Count>, pass_.digits + 1);
    Count* starts = offsets.data<Count>();
    for_each_digit([&](int64_t digit) {
      Count total = 0;
      for (int64_t s = 0; s < range_count_; ++s) total += std::exchange(get_counters(s)[digit], total);
      starts[digit] = total;
    });
    exclusive_scan(offsets);
    for_each_digit([&](int64_t digit) {
      for (int64_t s = 0; s < range_count_; ++s) get_counters(s)[digit] += starts[digit];
    });
    parallel_for(range_count_, [&](int64_t range) { move(range); });
  }

 private:
  [[nodiscard]] Count* get_counters(int64_t range) const { return first_counter_ + range * pass_.digits; }
  [[nodiscard]] int64_t get_range_start(int64_t range) const { return size_ * range / range_count_; }

  template <class Visit>
  void for_each_digit(const Visit& visit) const {
    parallel_for_ranges(pass_.digits, 1 << 14, [&](int64_t begin, int64_t end) {
      for (int64_t digit = begin; digit < end; ++digit) visit(digit);
    });
  }

  void count(int64_t range) const {
    Count* __restrict counters = get_counters(range);
    const auto [keys, shift, mask] = std::tuple(keys_, pass_.shift, mask_);
    for (int64_t i = get_range_start(range), end = get_range_start(range + 1); i < end; ++i)
      ++counters[keys[i] >> shift & mask];
  }

  void move(int64_t range) const {
    Count* __restrict next = get_counters(range);
    const Key* keys = keys_;
    const int shift = pass_.shift;
    const Key mask = mask_;
    const Payloads& from = pass_.from.payloads;
    const Payloads& to = pass_.to.payloads;
    // With a small radix, each digit value's output is a sequential stream, so prefetch ahead in it.
    const int64_t prefetch_offset = pass_.digits <= 1 << 12 ? 16 : 0;
    std::array<Count, scatter_batch_size + scatter_prefetch_distance> target_buffer{};
    Count* __restrict targets = target_buffer.data();
    for (int64_t first = get_range_start(range), end = get_range_start(range + 1); first < end;
         first += scatter_batch_size) {
      const int64_t count = std::min(scatter_batch_size, end - first);
      const Key* batch = keys + first;
      for (int64_t i = 0; i < count; ++i) targets[i] = next[batch[i] >> shift & mask]++;
      move_elements(pass_.from.keys, first, pass_.to.keys, targets, count, prefetch_offset);
      for (std::size_t p = pass_.generates_indices ? 1 : 0; p < to.size(); ++p) {
        move_elements(from[p], first, to[p], targets, count, prefetch_offset);
      }
      if (pass_.generates_indices) {
        dispatch(IndexTypes{}, to[0].type(), [&]<class Position>() {
          scatter_to(to[0].data<Position>(), targets, count, prefetch_offset,
                     [first](int64_t i) { return static_cast<Position>(first + i); });
        });
      }
      if (low_bits_ != nullptr) {
        scatter_to(low_bits_, targets, count, 2 * prefetch_offset,
                   [=](int64_t i) { return static_cast<std::uint16_t>(batch[i] & ((1 << shift) - 1)); });
      }
    }
  }

  const SortPass& pass_;
  std::uint16_t* low_bits_;
  const Key* keys_;
  int64_t size_;
  Key mask_;
  int64_t range_count_;
  Array counters_;
  Count* first_counter_ = counters_.data<Count>();
};

/// Whether a direct scatter would miss the cache: the input and radix are large, and most sampled keys are far from a
/// key shortly before them.
template <class Key>
bool are_scattered(const Key* keys, int64_t size, int64_t digits) {
  constexpr int64_t samples = 256;
  if (size < 1 << 20 || digits < 1 << 12) return false;
  int64_t distant_count = 0;
  for (int64_t i = 7; i < size; i += size / samples) distant_count += std::abs(keys[i] - keys[i - 7]) > 1 << 11 ? 1 : 0;
  return distant_count > samples / 2;
}

/// Sorts the payloads in [begin, end) by `low_bits`, and writes the position at which each value of those starts.
template <class Count>
void finish_bucket(const Payloads& payloads, const std::uint16_t* low_bits, Count begin, Count end,
                   std::span<Count> starts) {
  std::ranges::fill(starts, 0);
  for (Count i = begin; i < end; ++i) ++starts[low_bits[i]];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), begin);
  std::vector<Count> next(starts.begin(), starts.end());
  std::vector<Count> targets(end - begin + scatter_prefetch_distance);
  for (Count i = begin; i < end; ++i) targets[i - begin] = next[low_bits[i]]++;
  for (const Array& payload : payloads) {
    if (payload.type() == Type::none) continue;
    move_elements(payload.slice(begin, end - begin).copy(Device()), 0, payload, targets.data(), end - begin, 0);
  }
}

template <class Key, class Count>
void sort_through_buckets(const SortPass& pass) {
  const int shift = std::clamp(ceil_log2(pass.digits) - bucket_bits, 0, 16);
  const int64_t width = int64_t{1} << shift;
  const int64_t buckets = divide_up(pass.digits, width);
  const SortResult in_buckets{{}, pass.to.payloads, Array::uninitialized(type_of<Count>, buckets + 1)};
  const Array low_bit_memory = Array::uninitialized(Type::int16, pass.from.keys.size());
  auto* low_bits = reinterpret_cast<std::uint16_t*>(low_bit_memory.data<std::int16_t>());
  HostRadixPass<Key, Count>({pass.from, in_buckets, shift, buckets, pass.generates_indices}, low_bits).run();

  const Count* bucket_starts = in_buckets.offsets.data<Count>();
  Count* offsets = pass.to.offsets.data<Count>();
  parallel_for(buckets, [&](int64_t b) {
    finish_bucket(pass.to.payloads, low_bits, bucket_starts[b], bucket_starts[b + 1],
                  std::span(offsets + b * width, std::min(width, pass.digits - b * width)));
  });
  offsets[pass.digits] = bucket_starts[buckets];
}

}  // namespace
}  // namespace backends

void sort_pass_on_host(const SortPass& pass) {
  using namespace backends;
  const Array& keys = pass.from.keys;
  const bool is_only_pass = pass.to.offsets.size() > 0;
  dispatch_indices(keys.type(), is_only_pass ? pass.to.offsets.type() : index_type_for(keys.size()),
                   [&]<class Key, class Count>() {
                     if (is_only_pass && are_scattered(keys.data<Key>(), keys.size(), pass.digits)) {
                       sort_through_buckets<Key, Count>(pass);
                     } else {
                       HostRadixPass<Key, Count>(pass).run();
                     }
                   });
}

}  // namespace sparsa::detail
