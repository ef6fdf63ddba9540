// The general CPU path of SpMM and SDDMM, which evaluates terms for any type, stride and combine function.
// row_kernels.hpp has the fast path for plain products.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "core/arithmetic.hpp"
#include "core/dispatch.hpp"
#include "core/isa_dispatch.hpp"
#include "device/context.hpp"
#include "expressions/evaluator.hpp"
#include "formats/host_indices.hpp"
#include "products/dense/operands.hpp"
#include "products/host_arithmetic.hpp"

namespace sparsa::detail::dense_products {

/// Reads rows of a dense operand, converted to T. An absent operand reads as all ones.
template <class T>
class HostDenseOperand {
 public:
  /// Each column of `operand` is repeated `repeat_count` times, which broadcasts a weight over its head.
  explicit HostDenseOperand(const DenseMatrix& operand, int64_t repeat_count = 1, bool conjugates = false)
      : data(get_host_pointer(operand.corner(), 0)),
        row_stride(operand.row_stride()),
        column_stride_(operand.column_stride()),
        repeat_count_(repeat_count),
        conjugates_(conjugates) {
    if (!is_present(operand)) return;
    dispatch(StoredValueTypes{}, operand.type(), [&]<class Stored>() {
      if constexpr (Complex<T> || !Complex<Stored>) read_ = select_isa_variant<read_as<Stored>>();
    });
  }

  /// Writes the columns [first, first + width) of `count` rows to `output`, row-major. Row i starts at element
  /// starts[i] of `data`.
  void read(const int64_t* starts, int64_t count, int64_t first, int64_t width, T* output) const {
    read_ != nullptr ? read_(this, starts, count, first, width, output)
                     : void(std::fill_n(output, count * width, T(1)));
    if constexpr (Complex<T>) {
      for (int64_t i = 0; conjugates_ && i < count * width; ++i) output[i] = std::conj(output[i]);
    }
  }

  [[nodiscard]] bool is_absent() const { return read_ == nullptr; }

  const void* data;
  int64_t row_stride;

 private:
  template <class Stored>
  static void read_as(const HostDenseOperand* self, const int64_t* starts, int64_t count, int64_t first, int64_t width,
                      T* __restrict output) {
    const int64_t stride = self->column_stride_;
    const int64_t repeat_count = self->repeat_count_;
    const Stored* source = static_cast<const Stored*>(self->data) + first / repeat_count * stride;
    const auto widen = [](Stored value) { return widen_value<T>(static_cast<ComputeType<Stored>>(value), false); };
    if (width == 1) {
      for (int64_t i = 0; i < count; ++i) output[i] = widen(source[starts[i]]);
      return;
    }
    for (int64_t i = 0; i < count; ++i, output += width) {
      const Stored* row = source + starts[i];
      const Stored* prefetch_row = source + starts[std::min(i + 8, count - 1)];
      for (int64_t c = 0; stride == 1 && c < width / repeat_count; c += 64 / sizeof(Stored))
        __builtin_prefetch(prefetch_row + c);
      if (repeat_count == 1 && stride == 1) {
        for (int64_t c = 0; c < width; ++c) output[c] = widen(row[c]);
        continue;
      }
      for (int64_t c = 0; c < width; c += repeat_count, row += stride)
        std::fill_n(output + c, repeat_count, widen(*row));
    }
  }

  int64_t column_stride_;
  int64_t repeat_count_;
  bool conjugates_;
  void (*read_)(const HostDenseOperand*, const int64_t*, int64_t, int64_t, int64_t, T*) = nullptr;
};

/// Evaluates the terms of up to `max_entries` entries at a time, as rows of `width` elements. Each thread needs a
/// separate instance.
template <class T>
class HostTermEvaluator {
 public:
  /// `code` is the combine function. If it is empty, a term is the product of the operands.
  HostTermEvaluator(const std::optional<HostCode>& code, const DenseMatrix& arg_index_mask, int64_t width)
      : max_entries(std::max<int64_t>(2048 / std::max<int64_t>(width, 1), 1)),
        arg_index_mask_(arg_index_mask),
        width_(width) {
    if (code) evaluator_.emplace(*code);
  }

  /// Returns combine(first, second) for `count` entries, whose rows start at `first_starts` and `second_starts`. The
  /// result is valid until the next call.
  T* evaluate(const HostDenseOperand<T>& first, const int64_t* first_starts, const HostDenseOperand<T>& second,
              const int64_t* second_starts, int64_t count) {
    const int64_t size = count * width_;
    T* a = buffer_.template data<T>();
    T* b = a + size;
    T* terms = b + size;
    first.read(first_starts, count, 0, width_, a);
    if (!evaluator_ && second.is_absent()) return a;
    second.read(second_starts, count, 0, width_, b);
    if (evaluator_) evaluator_->fill(terms, 0, size, {a, b});
    for (int64_t i = 0; !evaluator_ && i < size; ++i) terms[i] = times(a[i], b[i]);
    return terms;
  }

  /// Sets terms[c] to zero wherever arg_index_mask[row, c] != id.
  void apply_mask(int64_t row, int64_t id, T* terms) const {
    if (!is_present(arg_index_mask_)) return;
    dispatch(IndexTypes{}, arg_index_mask_.type(), [&]<class Id>() {
      const Id* ids = arg_index_mask_.corner().data<Id>() + row * arg_index_mask_.row_stride();
      for (int64_t c = 0, stride = arg_index_mask_.column_stride(); c < width_; ++c)
        terms[c] = ids[c * stride] == id ? terms[c] : T();
    });
  }

  int64_t max_entries;

 private:
  const DenseMatrix& arg_index_mask_;
  int64_t width_;
  Array buffer_ = Array::uninitialized(type_of<T>, 3 * max_entries * width_);
  std::optional<Evaluator> evaluator_;
};

inline std::optional<HostCode> compile_host_term(const std::optional<Expression>& term) {
  return term ? std::optional(HostCode({*term})) : std::nullopt;
}

/// Whether `operand` is present and has unit column stride, as the kernels of row_kernels.hpp require.
inline bool has_contiguous_rows(const DenseMatrix& operand) {
  return is_present(operand) && (operand.shape().columns == 1 || operand.column_stride() == 1);
}

/// output[i] = indices[first + i] * stride. An array without a type stands for the sequence 0, 1, 2, ...
inline void scale_indices(const Array& indices, int64_t first, int64_t count, int64_t stride, int64_t* output) {
  const HostIndices source(indices);
  for (int64_t i = 0; i < count; ++i) output[i] = source[first + i] * stride;
}

}  // namespace sparsa::detail::dense_products
