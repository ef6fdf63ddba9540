// The product kernels for the layout of host_tiles.hpp. Highway compiles this file once for each instruction set.
#include <algorithm>
#include <cstring>

#include "core/parallel.hpp"
#include "products/host_arithmetic.hpp"
#include "products/plan/host_tiles/host_tiles.hpp"

// These targets would compile to the same code as the next older target.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/plan/host_tiles/multiply_host_tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/plan/values/widen-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sparsa::detail::planning::HWY_NAMESPACE {
namespace {

using std::uint16_t;

/// `count` segments of one group. `values` is null if all values are 1, and `x` starts at the group's column block.
template <class T>
struct SegmentBatch {
  const uint16_t* codes;
  const T* values;
  const T* x;
  T* sums;
  int64_t count;
  int64_t length;
  int64_t run_length;
};

/// Prefetches `count` elements 2 KiB past `address`, because the hardware prefetcher stops at page boundaries.
template <class T>
HWY_INLINE void prefetch_ahead(const T* address, std::size_t count = 1) {
  HWY_UNROLL(8)
  for (std::size_t line = 0; line < count * sizeof(T); line += host_cache_line_bytes) {
    __builtin_prefetch(reinterpret_cast<const std::byte*>(address) + 2048 + line);
  }
}

/// Loads `count` elements into the cache sequentially, which is several times faster than the random misses that the
/// gathers would cause. It uses real loads, because the processor may drop prefetches.
template <class T>
void preload(const T* first, std::size_t count) {
  const auto* bytes = reinterpret_cast<const volatile char*>(first);
  for (std::size_t line = 0; line < count * sizeof(T); line += host_cache_line_bytes) (void)bytes[line];
}

template <int Lanes, class T>
HWY_INLINE T sum_first_lanes(Quad<T> quad) {
  return Lanes == 2   ? quad[0] + quad[1]
         : Lanes == 3 ? quad[0] + quad[2] + quad[1]
                      : (quad[0] + quad[2]) + (quad[1] + quad[3]);
}

/// Returns the lane-wise sum of `Count` quads of terms, and advances `code` and `value`. A quad is four single entries,
/// or one run.
template <class T, bool HasValues, int RunLength, int Count>
HWY_INLINE Quad<T> sum_quads(const uint16_t*& code, const T*& value, const T* x) {
  Quad<T> sum{};
  HWY_UNROLL(8)
  for (int i = 0; i < Count; ++i) {
    Quad<T> terms = RunLength > 1 ? load_quad(x + code[0]) : Quad<T>{x[code[0]], x[code[1]], x[code[2]], x[code[3]]};
    code += RunLength > 1 ? 1 : 4;
    if constexpr (HasValues) terms *= load_quad(std::exchange(value, value + (RunLength > 1 ? RunLength : 4)));
    sum = i == 0 ? terms : sum + terms;
  }
  return sum;
}

/// Unrolled for each `Length`, because the loop overhead of a short segment would cost as much as its terms.
template <class T, bool HasValues, int RunLength, int Length>
HWY_NOINLINE void sum_short_segments(const SegmentBatch<T>& segments) {
  auto [code, value, x, sums, count, length, run_length] = segments;
  constexpr int quads = RunLength > 1 ? Length : Length / 4;
  for (const uint16_t* end = code + count * (Length + 1); code != end;) {
    if constexpr (Length > 3) prefetch_ahead(code);
    if constexpr (HasValues) prefetch_ahead(value, std::size_t{Length} * RunLength);
    T& target = sums[*code++];
    T sum = target;
    if constexpr (quads > 0)
      sum += sum_first_lanes<(RunLength > 1 ? RunLength : 4), T>(
          sum_quads<T, HasValues, RunLength, quads>(code, value, x));
    for (int i = 0; RunLength == 1 && i < Length % 4; ++i) sum += HasValues ? *value++ * x[*code++] : x[*code++];
    target = sum;
  }
}

/// For segments that are too long to unroll. With RunLength = 1, their length is a multiple of 16.
template <class T, bool HasValues, int RunLength>
HWY_NOINLINE void sum_long_segments(const SegmentBatch<T>& segments) {
  auto [code, value, x, sums, count, length, run_length] = segments;
  constexpr int step = RunLength > 1 ? 4 : 16;
  for (; count > 0; --count) {
    T& target = sums[*code++];
    Quad<T> sum{};
    for (int64_t remaining = length / step; remaining > 0; --remaining) {
      prefetch_ahead(code);
      if constexpr (HasValues) prefetch_ahead(value, std::size_t{step} * RunLength);
      sum += sum_quads<T, HasValues, RunLength, 4>(code, value, x);
    }
    if constexpr (HasValues && RunLength > 1) prefetch_ahead(value, RunLength);
    for (int64_t remaining = length % step; RunLength > 1 && remaining > 0; --remaining)
      sum += sum_quads<T, HasValues, RunLength, 1>(code, value, x);
    target += sum_first_lanes<(RunLength > 1 ? RunLength : 4), T>(sum);
  }
}

template <class T>
using SegmentKernel = void (*)(const SegmentBatch<T>&);

template <class T, bool HasValues, int RunLength>
SegmentKernel<T> select_kernel_by_length(int length) {
  constexpr int max_unrolled_length = RunLength > 1 ? 4 : HostTiles::max_arbitrary_length;
  static constexpr auto by_length = []<int... Shorter>(std::integer_sequence<int, Shorter...> /*lengths*/) {
    return std::array{sum_short_segments<T, HasValues, RunLength, Shorter + 1>...};
  }(std::make_integer_sequence<int, max_unrolled_length>());
  return length <= max_unrolled_length ? by_length[length - 1] : sum_long_segments<T, HasValues, RunLength>;
}

/// The kernel for integer and complex types.
template <class T, bool HasValues>
HWY_NOINLINE void sum_segments_scalar(const SegmentBatch<T>& segments) {
  auto [code, value, x, sums, count, length, run_length] = segments;
  for (; count > 0; --count) {
    T& target = sums[*code++];
    T sum = target;
    for (const uint16_t* end = code + length; code != end; ++code) {
      if constexpr (HasValues) prefetch_ahead(value);
      sum = add(sum, HasValues ? times(*value++, x[*code]) : x[*code]);
      for (int j = 1; j < run_length; ++j) sum = add(sum, HasValues ? times(*value++, x[*code + j]) : x[*code + j]);
    }
    target = sum;
  }
}

template <class T, bool HasValues>
SegmentKernel<T> select_kernel(const SegmentGroup& group) {
  if constexpr (std::floating_point<T>) {
    static constexpr std::array by_run_length{
        select_kernel_by_length<T, HasValues, 1>, select_kernel_by_length<T, HasValues, 2>,
        select_kernel_by_length<T, HasValues, 3>, select_kernel_by_length<T, HasValues, 4>};
    return by_run_length[group.run_length - 1](group.length);
  } else {
    return sum_segments_scalar<T, HasValues>;
  }
}

template <class T>
void multiply_tile(const HostTiles& packed, const HostTile& tile, const Product& untyped, const Array& partial_sums) {
  constexpr int64_t widen_capacity = HostTiles::max_segment_length * HostTiles::run_load_width;
  const HostProduct<T> product(untyped);
  const PackedValueReader<T> reader(packed.values.array(), untyped.conjugates);
  UninitializedBuffer<T, widen_capacity + HostTiles::run_load_width> widened;
  thread_local std::vector<T> sums;
  if (std::ssize(sums) < tile.rows) sums.resize(tile.rows);
  std::memset(static_cast<void*>(sums.data()), 0, tile.rows * sizeof(T));

  const auto* codes = reinterpret_cast<const uint16_t*>(get_host_pointer(packed.codes, tile.first_code));
  int64_t value = tile.first_value;
  for (const SegmentGroup& group : tile.groups) {
    preload(product.x + group.first_column, group.preload_columns);
    const SegmentKernel<T> kernel =
        reader.element_bytes() > 0 ? select_kernel<T, true>(group) : select_kernel<T, false>(group);
    const int64_t entries = int64_t{group.length} * group.run_length;
    const int64_t batch_size = reader.widens() ? widen_capacity / entries : group.segments;
    for (int64_t remaining = group.segments; remaining > 0; remaining -= batch_size) {
      const int64_t count = std::min(remaining, batch_size);
      kernel({codes, reader.read(value, count * entries + HostTiles::run_load_width, widened.data()),
              product.x + group.first_column, sums.data(), count, group.length, group.run_length});
      codes += count * (group.length + 1);
      value += count * entries;
    }
  }
  if (tile.partial_sum_index < 0) return product.store(tile.first_row, sums.data(), tile.rows);
  partial_sums.data<T>()[tile.partial_sum_index] = sums[0];
}

}  // namespace

void multiply_one_tile(const HostTiles& packed, const HostTile& tile, const Product& product,
                       const Array& partial_sums) {
  dispatch(ValueTypes{}, product.type(), []<class T>() { return &multiply_tile<T>; })(packed, tile, product,
                                                                                      partial_sums);
}

}  // namespace sparsa::detail::planning::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sparsa::detail::planning {

HWY_EXPORT(multiply_one_tile);

void multiply_host_tiles(const HostTiles& packed, const Product& product, const Array& partial_sums) {
  parallel_for(
      std::ssize(packed.tiles),
      [&](int64_t t) { HWY_DYNAMIC_DISPATCH(multiply_one_tile)(packed, packed.tiles[t], product, partial_sums); },
      packed.values.slots() + product.y.size() >= min_nnz_for_threads);
  if (packed.partial_sum_count == 0) return;
  dispatch(ValueTypes{}, product.type(), [&]<class T>() {
    T sum{};
    for (auto tile = packed.tiles.begin(); tile != packed.tiles.end(); ++tile) {
      if (tile->partial_sum_index < 0) continue;
      sum = add(sum, partial_sums.data<T>()[tile->partial_sum_index]);
      if (tile + 1 == packed.tiles.end() || tile[1].first_row != tile->first_row) {
        HostProduct<T>(product).store(tile->first_row, std::exchange(sum, T()));
      }
    }
  });
}

}  // namespace sparsa::detail::planning
#endif
