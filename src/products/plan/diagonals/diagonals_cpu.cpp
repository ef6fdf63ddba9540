// The CPU counterpart of multiply_diagonals.cl. Highway compiles this file once for each instruction set.
#include <algorithm>

#include "core/parallel.hpp"
#include "products/host_arithmetic.hpp"
#include "products/plan/diagonals/diagonals.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/plan/diagonals/diagonals_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/plan/values/widen-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sparsa::detail::planning::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int block_rows = Diagonals::block_rows;
constexpr int max_slots = block_rows * Diagonals::max_count;

/// A block of 32 rows, with one mask per row and the values ordered by diagonal.
template <class T>
struct DiagonalRowBlock {
  int64_t first_row;
  const int32_t* shifts;
  int64_t diagonals;
  const std::uint32_t* masks;
  const T* values;
  const std::byte* prefetch_values;
  int64_t value_bytes;  // The size of a packed value, or 0 if there is nothing to prefetch.
};

template <class T>
void sum_rows_scalar(const DiagonalRowBlock<T>& block, const HostProduct<T>& product, T* HWY_RESTRICT sums) {
  std::fill_n(sums, block_rows, T());
  for (int64_t d = 0; d < block.diagonals; ++d) {
    const int64_t first_column = block.first_row + block.shifts[d];
    for (int row = 0; row < block_rows; ++row) {
      if ((block.masks[row] >> d & 1) == 0) continue;
      const T operand = product.x[first_column + row];
      sums[row] = add(sums[row], times(block.values[d * block_rows + row], operand));
    }
  }
}

/// Loads x for absent entries too, so every diagonal must stay within the bounds of x for the whole block.
template <class T>
void sum_rows_simd(const DiagonalRowBlock<T>& block, const T* x, T* HWY_RESTRICT sums) {
  const hn::CappedTag<T, block_rows> tag;
  const hn::RebindToUnsigned<decltype(tag)> bits_tag;
  const hn::Rebind<std::uint32_t, decltype(tag)> mask_tag;
  const auto load_masks = [&](std::size_t row) {
    if constexpr (sizeof(T) == 4) {
      return hn::LoadU(bits_tag, block.masks + row);
    } else {
      return hn::PromoteTo(bits_tag, hn::LoadU(mask_tag, block.masks + row));
    }
  };
  alignas(64) T accumulators[block_rows] = {};
  auto bit = hn::Set(bits_tag, 1);
  for (int64_t d = 0; d < block.diagonals; ++d, bit = hn::Add(bit, bit)) {
    const T* operands = x + block.first_row + block.shifts[d];
    const int64_t value_bytes = block.value_bytes * block_rows;
    for (int64_t line = 0; line < value_bytes; line += host_cache_line_bytes)
      __builtin_prefetch(block.prefetch_values + d * value_bytes + line);
    HWY_UNROLL(8)
    for (std::size_t row = 0; row < block_rows; row += hn::Lanes(tag)) {
      const auto is_present = hn::RebindMask(tag, hn::TestBit(load_masks(row), bit));
      const auto sum =
          hn::MulAdd(hn::LoadU(tag, block.values + d * block_rows + row),
                     hn::IfThenElseZero(is_present, hn::LoadU(tag, operands + row)), hn::Load(tag, accumulators + row));
      hn::Store(sum, tag, accumulators + row);
    }
  }
  std::copy_n(accumulators, block_rows, sums);
}

template <class Mask>
void load_masks(const Array& masks, int64_t first_row, std::uint32_t* HWY_RESTRICT to) {
  const auto* from = static_cast<const Mask*>(to_pointer(masks.address())) + first_row;
  std::copy_n(from, block_rows, to);
}

template <class T>
void multiply_row_blocks(const Diagonals& diagonals, const Product& untyped, int64_t first_row, int64_t end_row) {
  const HostProduct<T> product(untyped);
  const PackedValueReader<T> reader(diagonals.values.array(), untyped.conjugates);
  const int64_t count = diagonals.count();
  const int32_t* shifts = diagonals.shifts.data<int32_t>();
  const Type mask_type = diagonals.masks.type();
  const auto read_masks = mask_type == Type::int8    ? &load_masks<std::uint8_t>
                          : mask_type == Type::int16 ? &load_masks<std::uint16_t>
                                                     : &load_masks<std::uint32_t>;
  UninitializedBuffer<T, max_slots> values;
  UninitializedBuffer<T, block_rows> sums;
  std::uint32_t masks[block_rows];

  bool can_vectorize = std::floating_point<T>;
  const bool has_row_values = reader.element_bytes() > 0 && !diagonals.values.is_lane_constant();
  if (!has_row_values) {
    const T* constants = reader.read(0, count, sums.data());
    for (int64_t d = 0; d < count; ++d) {
      const T constant = constants != nullptr ? constants[d] : T(1);
      std::fill_n(values.data() + d * block_rows, block_rows, constant);
      // The SIMD loop multiplies the constant by zero for absent entries, so the constant must be finite.
      can_vectorize = can_vectorize && times(constant, T()) == T();
    }
  }

  for (int64_t row = first_row; row < end_row; row += block_rows) {
    read_masks(diagonals.masks, row, masks);
    const DiagonalRowBlock<T> block{
        row,
        shifts,
        count,
        masks,
        has_row_values ? reader.read(row * count, block_rows * count, values.data()) : values.data(),
        has_row_values ? reader.prefetch_address(row * count) : nullptr,
        has_row_values ? reader.element_bytes() : 0};
    if (can_vectorize && row + shifts[0] >= 0 && row + block_rows + shifts[count - 1] <= untyped.x.size()) {
      if constexpr (std::floating_point<T>) sum_rows_simd(block, product.x, sums.data());
    } else {
      sum_rows_scalar(block, product, sums.data());
    }
    product.store(row, sums.data(), std::min<int64_t>(block_rows, end_row - row));
  }
}

}  // namespace

void multiply_diagonal_rows(const Diagonals& diagonals, const Product& product, int64_t first_row, int64_t end_row) {
  const auto multiply = dispatch(ValueTypes{}, product.type(), []<class T>() { return &multiply_row_blocks<T>; });
  multiply(diagonals, product, first_row, end_row);
}

}  // namespace sparsa::detail::planning::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sparsa::detail::planning {

HWY_EXPORT(multiply_diagonal_rows);

void multiply_diagonals_on_cpu(const Diagonals& diagonals, const Product& product) {
  constexpr int64_t task_rows = 32 * Diagonals::block_rows;
  const int64_t rows = product.y.size();
  parallel_for_static(
      divide_up(rows, task_rows),
      [&](int64_t task) {
        HWY_DYNAMIC_DISPATCH(multiply_diagonal_rows)
        (diagonals, product, task * task_rows, std::min(rows, (task + 1) * task_rows));
      },
      rows * diagonals.count() >= min_nnz_for_threads);
}

}  // namespace sparsa::detail::planning
#endif
