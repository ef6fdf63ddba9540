// The CPU counterpart of multiply_cells.cl. A row block is processed in strips of up to six rows, whose sums stay in
// registers between the product with J and the product with J'. Highway compiles this file once per instruction set.
#include "products/blocks/host_cells.hpp"

#include "products/host_arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/blocks/host_cells.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sparsa::detail::block_products::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int max_strip_rows = 6;

/// The sums of a strip of `Height` rows, in scalar code. `a` points to the strip's rows of a cell with `width` columns.
template <class T, int Height>
struct ScalarStrip {
  /// sums[r] += Σ_c a[r, c] x[c].
  void accumulate_rows(const T* a, int64_t width, const T* x, bool conjugates) {
    for (int64_t c = 0; c < width; ++c) {
      for (int r = 0; r < Height; ++r) sums[r] += times(widen_value<T>(a[r * width + c], conjugates), x[c]);
    }
  }

  /// y[c] += Σ_r a[r, c] sums[r].
  void accumulate_columns(const T* a, int64_t width, T* y, bool conjugates) const {
    for (int64_t c = 0; c < width; ++c) {
      T sum = y[c];
      for (int r = 0; r < Height; ++r) sum += times(widen_value<T>(a[r * width + c], conjugates), sums[r]);
      y[c] = sum;
    }
  }

  void reduce_lanes() {}
  void set_sum(int r, T value) { sums[r] = value; }
  [[nodiscard]] T get_sum(int r) const { return sums[r]; }

  T sums[Height]{};
};

#if HWY_MEM_OPS_MIGHT_FAULT || HWY_HAVE_SCALABLE
template <class T, int Height>
using Strip = ScalarStrip<T, Height>;
#else
/// The SIMD version of ScalarStrip, for real types. Masked loads handle every width, so mixed widths cause no branch
/// mispredictions.
template <class T, int Height>
struct MaskedStrip {
  MaskedStrip() {
    for (int r = 0; r < Height; ++r) sums[r] = hn::Zero(tag);
  }

  void accumulate_rows(const T* a, int64_t width, const T* x, bool /*conjugates*/) {
    for (int64_t c = 0; c < width; c += lanes) {
      const auto mask = hn::FirstN(tag, std::min(width - c, lanes));
      const auto x_values = hn::MaskedLoad(mask, tag, x + c);
      for (int r = 0; r < Height; ++r)
        sums[r] = hn::MulAdd(hn::MaskedLoad(mask, tag, a + r * width + c), x_values, sums[r]);
    }
  }

  void accumulate_columns(const T* a, int64_t width, T* y, bool /*conjugates*/) const {
    for (int64_t c = 0; c < width; c += lanes) {
      const auto mask = hn::FirstN(tag, std::min(width - c, lanes));
      auto terms = hn::MaskedLoad(mask, tag, a + c) * sums[0];
      for (int r = 1; r < Height; ++r) terms = hn::MulAdd(hn::MaskedLoad(mask, tag, a + r * width + c), sums[r], terms);
      hn::BlendedStore(hn::MaskedLoad(mask, tag, y + c) + terms, mask, tag, y + c);
    }
  }

  void reduce_lanes() {
    for (int r = 0; r < Height; ++r) sums[r] = hn::SumOfLanes(tag, sums[r]);
  }
  void set_sum(int r, T value) { sums[r] = hn::Set(tag, value); }
  [[nodiscard]] T get_sum(int r) const { return hn::GetLane(sums[r]); }

  static constexpr hn::ScalableTag<T> tag{};
  static constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(tag));
  hn::Vec<hn::ScalableTag<T> > sums[Height];
};

template <class T, int Height>
using Strip = std::conditional_t<Complex<T>, ScalarStrip<T, Height>, MaskedStrip<T, Height> >;
#endif

/// Prefetches 2 KiB past `cell`. Cells usually form a few sequential streams, which the hardware prefetcher is slow to
/// resume at each page boundary.
HWY_INLINE void prefetch_after(const void* cell) {
  for (int line = 0; line < 3; ++line) __builtin_prefetch(static_cast<const char*>(cell) + 2048 + 64 * line);
}

template <class T>
struct Operands {
  HostProduct<T> product;
  const T* values;
  T* scratch;
  BlockProductMode mode;
  bool conjugates;
};

/// Processes the `Height` rows from `row`, which lie in row block `block`.
template <class T, int Height>
HWY_INLINE void multiply_strip(const HostCellRange& range, const Operands<T>& operands, int64_t block, int64_t row) {
  const auto& [product, values, scratch, mode, conjugates] = operands;
  const int64_t row_in_block = row - range.row_starts[block];
  Strip<T, Height> strip;
  if (mode == BlockProductMode::transpose) {
    for (int r = 0; r < Height; ++r) strip.set_sum(r, product.x[(row + r) * product.x_stride]);
  } else {
    for (int64_t i = range.offsets[block]; i < range.offsets[block + 1]; ++i) {
      const auto [position, column, width] = range.cells[i];
      prefetch_after(values + position);
      strip.accumulate_rows(values + position + row_in_block * width, width, product.x + column,
                            conjugates && mode == BlockProductMode::forward);
    }
    strip.reduce_lanes();
  }
  if (mode == BlockProductMode::forward) {
    for (int r = 0; r < Height; ++r) product.store(row + r, strip.get_sum(r));
    return;
  }
  for (int64_t i = range.offsets[block]; i < range.offsets[block + 1]; ++i) {
    const auto [position, column, width] = range.cells[i];
    prefetch_after(values + position);
    strip.accumulate_columns(values + position + row_in_block * width, width, scratch + range.scratch_offsets[i],
                             conjugates);
  }
}

struct Cursor {
  int64_t block;
  int64_t row;
};

/// Processes strips from `cursor` while their height is `Height`, which in most matrices holds to the end of the range.
/// Returns the position of the next strip.
template <class T, int Height>
HWY_NOINLINE HWY_FLATTEN Cursor multiply_strips(const HostCellRange& cells, const Operands<T>& operands_argument,
                                                Cursor cursor) {
  // Local copies tell the compiler that the stores do not alias these fields.
  const HostCellRange range = cells;
  const Operands<T> operands = operands_argument;
  do {
    multiply_strip<T, Height>(range, operands, cursor.block, cursor.row);
    cursor.row += Height;
    cursor.block += cursor.row == range.row_starts[cursor.block + 1] ? 1 : 0;
  } while (cursor.block < range.end_block &&
           std::min<int64_t>(range.row_starts[cursor.block + 1] - cursor.row, max_strip_rows) == Height);
  return cursor;
}

template <class T>
void multiply_range(const HostCellRange& range, const Operands<T>& operands) {
  for (Cursor cursor{range.first_block, range.row_starts[range.first_block]}; cursor.block < range.end_block;) {
    dispatch_constant<1, 2, 3, 4, 5>(range.row_starts[cursor.block + 1] - cursor.row, [&]<int Height>() {
      cursor = multiply_strips<T, (Height > 0 ? Height : max_strip_rows)>(range, operands, cursor);
    });
  }
}

}  // namespace

void multiply_cells(const HostCellRange& cells, const BlockProduct& product, const Array& scratch) {
  dispatch(FloatingTypes{}, product.type(), [&]<class T>() {
    multiply_range<T>(cells, {HostProduct<T>(product), product.values.data<T>(),
                              scratch.size() > 0 ? scratch.data<T>() : nullptr, product.mode, product.conjugates});
  });
}

}  // namespace sparsa::detail::block_products::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sparsa::detail::block_products {

HWY_EXPORT(multiply_cells);

void multiply_host_cells(const HostCellRange& cells, const BlockProduct& product, const Array& scratch) {
  HWY_DYNAMIC_DISPATCH(multiply_cells)(cells, product, scratch);
}

}  // namespace sparsa::detail::block_products
#endif
