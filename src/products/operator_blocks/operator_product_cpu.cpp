// The OperatorMatrix product on the CPU, the counterpart of multiply_entries.cl and multiply_tensor.cl. Each form of
// block has a class whose `sum_entries(begin, end, output)` sums the outputs over a range of a row's entries. Highway
// compiles this file once per instruction set.
#include <algorithm>

#include "products/host_arithmetic.hpp"
#include "products/operator_blocks/operator_product.hpp"
#include "products/operator_blocks/tensor_pairs.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/operator_blocks/operator_product_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sparsa::detail::operator_products::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct BlockOperands {
  [[nodiscard]] const T* get_factors(int64_t entry) const {
    return factors + work.get_storage_index(entry) * tensor.factor_count;
  }
  [[nodiscard]] const T* get_inputs(int64_t entry) const { return x + work.columns[entry] * tensor.shape.columns; }

  const BlockTensor& tensor;
  HostRowWorkList work;
  const T* factors;
  const T* x;
};

/// For a block given as a list of terms. The SIMD lanes hold different entries of a row. Each product of a factor and
/// an input that the tensor reads is summed over the entries, and the tensor is then applied to those sums.
template <class T>
class TensorRowKernel {
 public:
  explicit TensorRowKernel(const BlockOperands<T>& operands)
      : operands_(operands),
        pairs_(operands.tensor.derived.template get<TensorPairs>(operands.tensor)),
        max_steps_(operands.tensor.factor_count + operands.tensor.shape.columns > 1 << 16 ? 1 : 8) {}

  void sum_entries(int64_t begin, int64_t end, T* sums) const {
    const int64_t height = operands_.tensor.shape.rows;
    T* outputs = outputs_.template data<T>();
    std::fill_n(outputs, height * lanes_, T());
    for (int64_t first = begin; first < end; first += max_steps_ * lanes_) {
      const int64_t count = std::min(end - first, max_steps_ * lanes_);
      dispatch_constant<1, 2, 3, 4, 5, 6, 7>(divide_up(count, lanes_), [&]<int Steps>() {
        add_entries<(Steps > 0 ? Steps : 8)>(first, count, factors_.template data<T>(), inputs_.template data<T>(),
                                             pair_sums_.template data<T>(), outputs);
      });
    }
    for (int64_t i = 0; i < height; ++i)
      sums[i] = hn::GetLane(hn::SumOfLanes(tag, hn::Load(tag, outputs + i * lanes_)));
  }

 private:
  /// Adds the contributions of the `count` entries from `first`, which fill `Steps` vectors, to `outputs`. The entries
  /// are first transposed into the buffers `factors` and `inputs`, and padded with zeros.
  template <int Steps>
  HWY_NOINLINE void add_entries(int64_t first, int64_t count, T* HWY_RESTRICT factors, T* HWY_RESTRICT inputs,
                                T* HWY_RESTRICT pair_sums, T* HWY_RESTRICT outputs) const {
    const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
    const int64_t width = Steps * lanes;
    const auto copy_to_lane = [&](const T* HWY_RESTRICT source, int64_t size, T* HWY_RESTRICT target) {
      for (int64_t j = 0; j < size; ++j) target[j * width] = source != nullptr ? source[j] : T();
    };
    for (int64_t e = 0; e < width; ++e) {
      copy_to_lane(e < count ? operands_.get_factors(first + e) : nullptr, operands_.tensor.factor_count, factors + e);
      copy_to_lane(e < count ? operands_.get_inputs(first + e) : nullptr, operands_.tensor.shape.columns, inputs + e);
    }
    const int32_t* input = pairs_.inputs.data();
    const TensorPairs::Term* term = pairs_.terms.data();
    for (const auto [factor, pair_count, term_count] : pairs_.groups) {
      const T* a = factors + factor * width;
      for (int64_t pair = 0; pair < pair_count; ++pair) {
        const T* x = inputs + *input++ * width;
        auto sum = hn::Load(tag, a) * hn::Load(tag, x);
        for (int s = 1; s < Steps; ++s)
          sum = hn::MulAdd(hn::Load(tag, a + s * lanes), hn::Load(tag, x + s * lanes), sum);
        hn::Store(sum, tag, pair_sums + pair * lanes);
      }
      for (const auto* end = term + term_count; term != end; ++term) {
        T* output = outputs + term->output * lanes;
        const auto coefficient = hn::Set(tag, static_cast<T>(term->coefficient));
        hn::Store(hn::MulAdd(coefficient, hn::Load(tag, pair_sums + term->pair * lanes), hn::Load(tag, output)), tag,
                  output);
      }
    }
  }

  [[nodiscard]] Array allocate_vectors(int64_t count) const { return Array::uninitialized(type_of<T>, count * lanes_); }

  static constexpr hn::CappedTag<T, 64 / sizeof(T)> tag{};
  const BlockOperands<T>& operands_;
  const TensorPairs& pairs_;
  int64_t max_steps_;
  int64_t lanes_ = static_cast<int64_t>(hn::Lanes(tag));
  Array factors_ = allocate_vectors(operands_.tensor.factor_count * max_steps_);
  Array inputs_ = allocate_vectors(operands_.tensor.shape.columns * max_steps_);
  Array pair_sums_ = allocate_vectors(operands_.tensor.shape.columns);
  Array outputs_ = allocate_vectors(operands_.tensor.shape.rows);
};

/// For dense blocks, row-major or column-major. `Size` is the size of a small square block, or 0 for any shape.
template <class T, int Size>
class DenseRowKernel {
 public:
  explicit DenseRowKernel(const BlockOperands<T>& operands) : operands_(operands) {}

  void sum_entries(int64_t begin, int64_t end, T* HWY_RESTRICT y) const {
    const int64_t height = Size > 0 ? Size : operands_.tensor.shape.rows;
    const int64_t width = Size > 0 ? Size : operands_.tensor.shape.columns;
    std::fill_n(y, height, T());
    for (int64_t entry = begin; entry < end; ++entry) {
      const T* HWY_RESTRICT a = operands_.get_factors(entry);
      const T* HWY_RESTRICT x = operands_.get_inputs(entry);
      if (operands_.tensor.form == BlockTensor::dense) {
        for (int64_t r = 0; r < height; ++r) y[r] += dot(a + r * width, x, width);
      } else {
        for (int64_t c = 0; c < width; ++c) {
          for (int64_t r = 0; r < height; ++r) y[r] += a[c * height + r] * x[c];
        }
      }
    }
  }

 private:
  static HWY_INLINE T dot(const T* a, const T* x, int64_t count) {
    T sum = 0;
    int64_t i = 0;
    if (const auto lanes = static_cast<int64_t>(hn::Lanes(tag)); count >= 2 * lanes) {
      auto sums = hn::Zero(tag);
      for (; i + lanes <= count; i += lanes) sums = hn::MulAdd(hn::LoadU(tag, a + i), hn::LoadU(tag, x + i), sums);
      sum = hn::GetLane(hn::SumOfLanes(tag, sums));
    }
    for (; i < count; ++i) sum += a[i] * x[i];
    return sum;
  }

  static constexpr hn::ScalableTag<T> tag{};
  const BlockOperands<T>& operands_;
};

/// For symmetric blocks, whose factor g * size + r is element (r, (r + g) mod size). The terms of the transposed
/// elements are accumulated at the index of their factor, and moved to their rows once after all entries. Shifted
/// accumulation into y would stall on the stores of the previous diagonal.
template <class T, int Size>
class SymmetricRowKernel {
 public:
  explicit SymmetricRowKernel(const BlockOperands<T>& operands) : operands_(operands) {}

  void sum_entries(int64_t begin, int64_t end, T* HWY_RESTRICT y) const {
    const int64_t size = Size > 0 ? Size : operands_.tensor.shape.rows;
    const int64_t count = size * (size + 1) / 2;
    T* HWY_RESTRICT transposed_sums = buffer_.template data<T>();
    T* HWY_RESTRICT repeated_x = transposed_sums + count;  // x twice in a row, which avoids the modulo.
    std::fill_n(y, size, T());
    std::fill_n(transposed_sums, count, T());
    for (int64_t entry = begin; entry < end; ++entry) {
      const T* HWY_RESTRICT a = operands_.get_factors(entry);
      const T* HWY_RESTRICT x = operands_.get_inputs(entry);
      for (int64_t r = 0; r < size; ++r) {
        repeated_x[r] = repeated_x[size + r] = x[r];
        y[r] += a[r] * x[r];
      }
      const auto add_diagonal = [&](int64_t g, int64_t length) {
        for (int64_t r = 0; r < length; ++r) {
          y[r] += a[g * size + r] * repeated_x[g + r];
          transposed_sums[g * size + r] += a[g * size + r] * x[r];
        }
      };
      for (int64_t g = 1; 2 * g < size; ++g) add_diagonal(g, size);
      if (size % 2 == 0) add_diagonal(size / 2, size / 2);
    }
    for (int64_t g = 1; 2 * g <= size; ++g) {
      for (int64_t r = 0; r < size - g; ++r) y[r + g] += transposed_sums[g * size + r];
      for (int64_t r = 0; r < g && 2 * g < size; ++r) y[r] += transposed_sums[(g + 1) * size - g + r];
    }
  }

 private:
  const BlockOperands<T>& operands_;
  Array buffer_ = Array::uninitialized(type_of<T>, operands_.tensor.factor_count + 2 * operands_.tensor.shape.rows);
};

/// Computes all work items in parallel, with one `RowKernel` per task.
template <class RowKernel, class T>
void sum_work_items(const OperatorProduct& product, const BlockOperands<T>& operands) {
  const HostProduct<T> host_product(product);
  const BlockTensor& tensor = product.tensor;
  const int64_t height = tensor.shape.rows;
  const int64_t term_count = std::max(std::ssize(tensor.terms), tensor.factor_count);
  const int64_t work_item_cost = term_count * (1 + product.work.csr.columns.size() / product.work.work_item_count());
  product.work.run_in_parallel(divide_up(min_nnz_for_threads, work_item_cost), [&](int64_t begin, int64_t end) {
    const RowKernel row_kernel(operands);
    std::vector<T> sums(height);
    for (int64_t work_index = begin; work_index < end; ++work_index) {
      const HostRowWorkList::WorkItem work_item = operands.work.get_work_item(work_index);
      if (work_index < operands.work.segment_count) {
        row_kernel.sum_entries(work_item.begin, work_item.end, product.segment_sums.data<T>() + work_index * height);
      } else if (work_item.row >= 0) {
        row_kernel.sum_entries(work_item.begin, work_item.end, sums.data());
        host_product.store(work_item.row * height, sums.data(), height);
      }
    }
  });
}

}  // namespace

void multiply_operator_rows(const OperatorProduct& product) {
  const BlockTensor& tensor = product.tensor;
  const Array x = product.x.stride() == 1 ? product.x : product.x.copy(product.device());
  dispatch(RealTypes{}, product.type(), [&]<class T>() {
    const BlockOperands<T> operands{tensor, HostRowWorkList(product.work), product.factors.data<T>(), x.data<T>()};
    if (tensor.form == BlockTensor::sparse) return sum_work_items<TensorRowKernel<T>>(product, operands);
    dispatch_constant<2, 3, 4, 6, 8>(
        tensor.shape.rows == tensor.shape.columns ? tensor.shape.rows : 0, [&]<int Size>() {
          tensor.form == BlockTensor::symmetric ? sum_work_items<SymmetricRowKernel<T, Size>>(product, operands)
                                                : sum_work_items<DenseRowKernel<T, Size>>(product, operands);
        });
  });
}

}  // namespace sparsa::detail::operator_products::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sparsa::detail::operator_products {

HWY_EXPORT(multiply_operator_rows);

void multiply_operator_blocks_on_cpu(const OperatorProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_operator_rows)(product);
}

}  // namespace sparsa::detail::operator_products
#endif
