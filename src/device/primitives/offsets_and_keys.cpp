#include <algorithm>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "device/primitives/primitives.hpp"
#include "device/program.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

constexpr int64_t span_bytes = int64_t{warp_size} * 16;
constexpr int64_t gap_block = 256;
constexpr int64_t host_grain = 1 << 15;

template <class Offset, class Key>
void expand_on_host(const Offset* offsets, int64_t segments, Key* keys, int64_t size) {
  parallel_for_ranges(size, host_grain, [=](int64_t begin, int64_t end) {
    // Writing a fixed number of keys, and overwriting any excess later, avoids a mispredicted loop exit in most
    // segments.
    constexpr int64_t burst = 32;
    int64_t segment = std::upper_bound(offsets, offsets + segments, begin) - offsets - 1;
    for (int64_t i = begin; i < end; ++segment) {
      const int64_t segment_end = std::min<int64_t>(offsets[segment + 1], end);
      if (i + burst <= end) {
        std::fill_n(keys + i, burst, static_cast<Key>(segment));
        i += burst;
      }
      if (i < segment_end) std::fill(keys + i, keys + segment_end, static_cast<Key>(segment));
      i = segment_end;
    }
  });
}

template <class Offset, class Key>
void compress_on_host(const Key* keys, int64_t size, Offset* offsets, int64_t segments) {
  parallel_for_ranges(segments + 1, host_grain / 8, [=](int64_t begin, int64_t end) {
    constexpr int64_t burst = 32;
    int64_t position = std::lower_bound(keys, keys + size, begin) - keys;
    for (int64_t segment = begin; segment < end; ++segment) {
      offsets[segment] = static_cast<Offset>(position);
      // Counting within a burst vectorizes, and has no branch to mispredict.
      int in_burst = 0;
      if (position + burst <= size && keys[position + burst - 1] > segment) {
        for (int64_t i = 0; i < burst; ++i) in_burst += keys[position + i] == static_cast<Key>(segment) ? 1 : 0;
        position += in_burst;
        continue;
      }
      int64_t search_length = burst;
      while (position + search_length < size && keys[position + search_length] <= segment) search_length *= 2;
      position = std::upper_bound(keys + position, keys + std::min(position + search_length, size), segment) - keys;
    }
  });
}

struct OffsetKeyKernels {
  OffsetKeyKernels(const Device& device, Type offset, Type key, int64_t spans, bool is_aligned, bool probes)
      : group_size(device.context().limits().has_native_warps ? 256 : warp_size),
        program(device, kernels::offsets_and_keys,
                {{{"Offset", offset}, {"Key", key}},
                 {{"GROUP_SIZE", group_size},
                  {"RESIDENT_GROUPS", 8},
                  {"SPANS", spans},
                  {"GAP_BLOCK", gap_block},
                  {"ALIGNED", is_aligned},
                  {"PROBES", probes}}}) {}

  [[nodiscard]] int64_t count_groups(int64_t warps) const { return divide_up(warps * warp_size, group_size); }

  int group_size;
  Program program;
};

}  // namespace
}  // namespace backends

Array compress_sorted_keys(const Array& keys, int64_t count, Type type) {
  using namespace backends;
  const Device& device = keys.device();
  if (count == INT64_MAX) fail<OutOfMemory>("{} segments are too many to have an offset each", count);
  if (keys.size() == 0) return Array::zeros(type, count + 1, device);
  Array offsets = Array::uninitialized(type, count + 1, device);
  if (device.backend() == Backend::cpu) {
    dispatch_indices(type, keys.type(), [&]<class Offset, class Key>() {
      compress_on_host(keys.data<Key>(), keys.size(), offsets.data<Offset>(), count);
    });
    return offsets;
  }
  const int64_t spans = 4;
  const int64_t span = span_bytes / size_of(keys.type());
  const OffsetKeyKernels gpu(device, type, keys.type(), spans, get_misalignment(keys, 16) == 0,
                             keys.size() > 24 * count);
  const int64_t gap_groups = count / gap_block / gpu.group_size + 1;
  gpu.program.launch("compress_keys",
                     {gap_groups + gpu.count_groups(divide_up(keys.size(), spans * span)), gpu.group_size}, keys,
                     keys.size(), count, gap_groups, offsets);
  return offsets;
}

Array expand_offsets(const Array& offsets, int64_t size, Type type) {
  using namespace backends;
  const Device& device = offsets.device();
  const int64_t segments = offsets.size() - 1;
  Array keys = Array::uninitialized(type, size, device);
  if (device.backend() == Backend::cpu) {
    dispatch_indices(offsets.type(), type, [&]<class Offset, class Key>() {
      expand_on_host(offsets.data<Offset>(), segments, keys.data<Key>(), size);
    });
    return keys;
  }
  const int64_t spans = size_of(type);
  const int64_t span = span_bytes / size_of(type);
  const OffsetKeyKernels gpu(device, offsets.type(), type, spans, true, false);
  // Each warp starts with a search. Two windows amortize it, if that leaves enough warps to fill the device.
  const int64_t all_windows = divide_up(size, spans * span);
  const int64_t windows = std::clamp<int64_t>(all_windows / (int64_t{128} * device.info().compute_units), 1, 2);
  gpu.program.launch("expand_offsets", {gpu.count_groups(divide_up(all_windows, windows)), gpu.group_size}, offsets,
                     segments, size, windows, keys);
  return keys;
}

}  // namespace sparsa::detail
