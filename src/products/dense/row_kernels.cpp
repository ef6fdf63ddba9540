// Implements row_kernels.hpp. Highway compiles this file once per instruction set.
#include "products/dense/row_kernels.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/dense/row_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sparsa::detail::dense_products::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Loads one vector, converting 16-bit elements to float.
template <class Tag, class Stored>
HWY_INLINE auto load_widened(Tag tag, const Stored* source) {
  if constexpr (sizeof(Stored) > 2) {
    return hn::LoadU(tag, source);
  } else if constexpr (HWY_MAX_BYTES < 16 || hn::MaxLanes(Tag()) == 1) {
    return hn::Set(tag, *source);
  } else {
    using Narrow = std::conditional_t<std::same_as<Stored, Half>, hwy::float16_t, hwy::bfloat16_t>;
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<Narrow, Tag>(), reinterpret_cast<const Narrow*>(source)));
  }
}

template <int Bytes>
HWY_INLINE void prefetch_row(const void* row) {
  for (int offset = 0; offset < Bytes; offset += 64) __builtin_prefetch(static_cast<const char*>(row) + offset);
  if (Bytes > 16) __builtin_prefetch(static_cast<const char*>(row) + Bytes - 1);
}

/// Computes `width` columns of one row's weighted sum over the entries [begin, end), in `Count` <= 8 vector registers.
/// The last vector ends at `width`, so it may overlap the previous one.
template <class Tag, int Count, class Stored, class T>
HWY_INLINE void sum_column_block(const Stored* x, int64_t x_stride, const int32_t* columns, const T* weights,
                                 int64_t begin, int64_t end, int64_t width, T* sums) {
  const Tag tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const int64_t last = width - lanes;
  // Scalable vectors cannot be an array's elements.
  auto s0 = hn::Zero(tag), s1 = s0, s2 = s0, s3 = s0, s4 = s0, s5 = s0, s6 = s0, s7 = s0;
  const auto for_each_sum = [&](const auto& visit) HWY_ATTR {
    int k = 0;
    [&](auto&... accumulators) HWY_ATTR {
      ((k < Count ? visit(accumulators, k == Count - 1 ? last : k * lanes) : void(), ++k), ...);
    }(s0, s1, s2, s3, s4, s5, s6, s7);
  };
  for (int64_t e = begin; e < end; ++e) {
    constexpr int64_t bytes = Count * hn::MaxLanes(Tag()) * sizeof(Stored);
    prefetch_row<bytes>(x + columns[e + std::min(row_prefetch_distance, 3072 / bytes)] * x_stride);
    const Stored* row = x + columns[e] * x_stride;
    const auto weight = hn::Set(tag, weights[e]);
    for_each_sum([&](auto& sum, int64_t offset)
                     HWY_ATTR { sum = hn::MulAdd(weight, load_widened(tag, row + offset), sum); });
  }
  for_each_sum([&](auto& sum, int64_t offset) HWY_ATTR { hn::StoreU(sum, tag, sums + offset); });
}

/// Processes each row in column blocks of eight vectors, followed by a last block of `Count` vectors.
template <class Tag, int Count, class Stored>
HWY_FLATTEN void compute_weighted_sums(const SparseRowBatch& batch, const void* untyped_x, int64_t x_stride,
                                       int64_t width, void* untyped_sums, int64_t stride) {
  using T = ComputeType<Stored>;
  const auto [row_count, row_ends, columns, untyped_weights] = batch;
  const auto* x = static_cast<const Stored*>(untyped_x);
  const auto* weights = static_cast<const T*>(untyped_weights);
  const auto block_width = static_cast<int64_t>(8 * hn::Lanes(Tag()));
  const int64_t last_block_start = (width - 1) / block_width * block_width;
  for (int64_t row = 0, begin = 0; row < row_count; begin = row_ends[row++]) {
    T* sums = static_cast<T*>(untyped_sums) + row * stride;
    for (int64_t offset = 0; offset < last_block_start; offset += block_width)
      sum_column_block<Tag, 8>(x + offset, x_stride, columns, weights, begin, row_ends[row], block_width,
                               sums + offset);
    sum_column_block<Tag, Count>(x + last_block_start, x_stride, columns, weights, begin, row_ends[row],
                                 width - last_block_start, sums + last_block_start);
  }
}

template <class Tag, class Stored>
HWY_FLATTEN void compute_dot_products(const void* untyped_u, const int64_t* u_starts, const void* untyped_v,
                                      const int64_t* v_starts, int64_t count, int64_t width, void* sums) {
  const Tag tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const int64_t last = width - lanes;
  const int64_t prefetch_distance = std::clamp<int64_t>(768 / width, 8, row_prefetch_distance);
  // The last vector ends at `width`. This mask excludes its lanes that the loop over c also covers.
  const auto tail_mask = hn::Not(hn::FirstN(tag, round_up(width, lanes) - width));
  for (int64_t e = 0; e < count; ++e) {
    const Stored* u = static_cast<const Stored*>(untyped_u) + u_starts[e];
    const Stored* v = static_cast<const Stored*>(untyped_v) + v_starts[e];
    const Stored* prefetched_row = static_cast<const Stored*>(untyped_v) + v_starts[e + prefetch_distance];
    __builtin_prefetch(prefetched_row + width - 1);
    auto sum = hn::IfThenElseZero(tail_mask, load_widened(tag, u + last) * load_widened(tag, v + last));
    for (int64_t c = 0; c < last; c += lanes) {
      __builtin_prefetch(prefetched_row + c);
      sum = hn::MulAdd(load_widened(tag, u + c), load_widened(tag, v + c), sum);
    }
    static_cast<ComputeType<Stored>*>(sums)[e] = hn::GetLane(hn::SumOfLanes(tag, sum));
  }
}

/// Selects the kernels with the widest vectors, of at most `Bytes` bytes, that a row of `width` elements fills.
template <class Stored, int Bytes>
DenseRowKernels select_for_width(int64_t width) {
  using T = ComputeType<Stored>;
  using Tag = hn::CappedTag<T, Bytes / sizeof(T)>;
  const auto lanes = static_cast<int64_t>(hn::Lanes(Tag()));
  if constexpr (Bytes > sizeof(T)) {
    if (width < lanes) return select_for_width<Stored, (Bytes > 16 ? 16 : sizeof(T))>(width);
  }
  DenseRowKernels selected{nullptr, compute_dot_products<Tag, Stored>};
  const int64_t count = (divide_up(width, lanes) - 1) % 8 + 1;
  if constexpr (Bytes > 16) {
    dispatch_constant<1, 2, 3, 4, 5, 6, 7>(count, [&]<int Count>() {
      selected.compute_weighted_sums = compute_weighted_sums<Tag, (Count > 0 ? Count : 8), Stored>;
    });
  } else {
    dispatch_constant<1, 2>(count, [&]<int Count>() {
      selected.compute_weighted_sums = compute_weighted_sums<Tag, (Count > 0 ? Count : 3), Stored>;
    });
  }
  return selected;
}

/// The weighted sums for integer and complex types. The compiler vectorizes the loop over the columns.
template <class T>
void compute_weighted_sums_generic(const SparseRowBatch& batch, const void* untyped_x, int64_t x_stride, int64_t width,
                                   void* untyped_sums, int64_t stride) {
  const auto [row_count, row_ends, columns, weights] = batch;
  const auto* x = static_cast<const T*>(untyped_x);
  for (int64_t row = 0, e = 0; row < row_count; ++row) {
    T* HWY_RESTRICT sums = static_cast<T*>(untyped_sums) + row * stride;
    std::fill_n(sums, width, T());
    for (; e < row_ends[row]; ++e) {
      prefetch_row<128>(x + columns[e + 8] * x_stride);
      const T weight = static_cast<const T*>(weights)[e];
      const T* operands = x + columns[e] * x_stride;
      for (int64_t c = 0; c < width; ++c) sums[c] = add(sums[c], times(weight, operands[c]));
    }
  }
}

}  // namespace

DenseRowKernels select_row_kernels(Type stored_type, int64_t width) {
  if (is_integer(stored_type) || is_complex(stored_type)) {
    return dispatch(TypeList<int32_t, int64_t, std::complex<float>, std::complex<double>>{}, stored_type,
                    []<class T>() { return DenseRowKernels{compute_weighted_sums_generic<T>}; });
  }
  return dispatch(TypeList<float, double, Half, BFloat16>{}, stored_type,
                  [&]<class Stored>() { return select_for_width<Stored, 32>(width); });
}

}  // namespace sparsa::detail::dense_products::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sparsa::detail::dense_products {

HWY_EXPORT(select_row_kernels);

DenseRowKernels DenseRowKernels::select(Type stored_type, int64_t width) {
  if (width == 0) return {};
  return HWY_DYNAMIC_DISPATCH(select_row_kernels)(stored_type, width);
}

}  // namespace sparsa::detail::dense_products
#endif
