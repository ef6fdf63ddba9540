// SpMM on the CPU, the counterpart of multiply_dense.cl. Each thread processes a batch of consecutive rows at a time in
// three phases: it computes the offsets of the entries' operands, reduces the terms, and stores the results. Within a
// batch, entry indices are relative to `first_entry_`.
#include "products/dense/dense_product.hpp"
#include "products/dense/host_terms.hpp"
#include "products/dense/row_kernels.hpp"
#include "products/host_arithmetic.hpp"

namespace sparsa::detail::dense_products {
namespace {

/// The buffers and loops of one thread. `Stored` is the element type of X and Y.
template <class Stored>
class SpmmBatchProcessor {
  using T = ComputeType<Stored>;

 public:
  SpmmBatchProcessor(const SpmmArguments& product, const std::optional<HostCode>& code)
      : product_(product),
        work_(product.work),
        x_(product.x),
        weights_(product.weights, width_ / product.head_count(), product.conjugates) {
    const bool uses_fast_path = !code && !is_max_or_min_ && !is_present(product.arg_index_mask) &&
                                has_contiguous_rows(product.x) && product.x.shape().rows <= INT32_MAX &&
                                (!Complex<T> || is_present(product.weights));
    if (uses_fast_path) kernels_ = DenseRowKernels::select(type_of<Stored>, width_ / product.head_count());
    if (kernels_.compute_weighted_sums == nullptr) term_evaluator_.emplace(code, product.arg_index_mask, width_);
  }

  /// Computes the work items [first_item, end_item).
  void run(int64_t first_item, int64_t end_item) {
    for (int64_t work_index = first_item; work_index < end_item; work_index += row_count_) {
      const HostRowWorkList::WorkItem work_item = work_.get_work_item(work_index);
      const bool is_segment = work_index < work_.segment_count;
      row_count_ = 1;
      if (work_item.row < 0) continue;
      first_entry_ = work_item.begin;
      row_ends_[0] = static_cast<int32_t>(work_item.end - work_item.begin);
      if (!is_segment) extend_batch(work_item.row, std::min(max_rows_, end_item - work_index));
      T* sums = is_segment ? product_.segments.sums().template data<T>() + work_index * width_
                           : get_sum_buffer(work_item.row);
      term_evaluator_ ? reduce_terms(sums) : sum_products(sums);
      if (!is_segment && !sums_in_place_) store_rows(work_item.row, sums);
      if (is_present(product_.out.arg_indices)) store_arg_indices(is_segment, is_segment ? work_index : work_item.row);
    }
  }

 private:
  static constexpr int64_t max_entries = 4 * RowWorkList::segment_length;

  [[nodiscard]] int64_t get_entry_id(int64_t entry) const {
    return HostIndices(product_.ids)[work_.get_storage_index(first_entry_ + entry)];
  }

  /// Extends a batch of one row with the following rows, up to `row_limit` rows or `max_entries` entries, and stops
  /// before a split row.
  void extend_batch(int64_t first_row, int64_t row_limit) {
    const HostIndices offsets = work_.offsets;
    const int64_t first = first_entry_;
    int64_t row_count = 1;
    for (int64_t last = row_ends_[0]; row_count < row_limit; ++row_count) {
      const int64_t end = offsets[first_row + row_count + 1] - first;
      if (end > max_entries || end - last > RowWorkList::segment_length) break;
      row_ends_[row_count] = static_cast<int32_t>(last = end);
    }
    row_count_ = row_count;
  }

  /// Fills `weight_starts_` with the offset of each entry's row of weights.
  void compute_weight_offsets() {
    const RowMajor& csr = product_.work.csr;
    const int64_t count = row_ends_[row_count_ - 1];
    if (!is_present(product_.weights)) return;
    if (product_.weights_are_indexed_by_id) {
      for (int64_t e = 0; e < count; ++e) weight_starts_[e] = get_entry_id(e) * weights_.row_stride;
    } else {
      scale_indices(csr.order, first_entry_, count, weights_.row_stride, weight_starts_.data());
    }
  }

  /// Returns where to accumulate the batch that starts at `row`: directly in y if possible, or else in `sums_`.
  T* get_sum_buffer(int64_t row) {
    if constexpr (std::same_as<T, Stored>) {
      if (sums_in_place_) return product_.out.y.corner().template data<T>() + row * width_;
    }
    return sums_.data();
  }

  /// Returns the column indices of the batch as int32. They are copied only if the matrix has 64-bit indices, or if
  /// prefetching would read past the end of its array.
  const int32_t* get_int32_columns() {
    const Array& all_columns = product_.work.csr.columns;
    const int64_t padded_count = row_ends_[row_count_ - 1] + row_prefetch_distance;
    const int64_t count = std::min(padded_count, all_columns.size() - first_entry_);
    if (all_columns.type() == Type::int32 && count == padded_count) return all_columns.data<int32_t>() + first_entry_;
    for (int64_t e = 0; e < count; ++e) columns_[e] = static_cast<int32_t>(work_.columns[first_entry_ + e]);
    return columns_.data();
  }

  /// The fast path: sums of plain products with a SIMD kernel, one head at a time.
  void sum_products(T* sums) {
    const DenseMatrix& weights = product_.weights;
    const bool reads_weights_in_place =
        weights.type() == type_of<T> && product_.has_sequential_weights() && !product_.conjugates;
    if (!reads_weights_in_place) compute_weight_offsets();
    SparseRowBatch batch{row_count_, row_ends_.data(), get_int32_columns(), batch_weights_.data()};
    const int64_t head_width = width_ / product_.head_count();
    for (int64_t head = 0, first = 0; first < width_; ++head, first += head_width) {
      if (reads_weights_in_place) {
        batch.weights = weights.corner().data<T>() + first_entry_ + head * weights.column_stride();
      } else if (is_present(weights)) {
        weights_.read(weight_starts_.data(), row_ends_[row_count_ - 1], first, 1, batch_weights_.data());
      }
      kernels_.compute_weighted_sums(batch, static_cast<const Stored*>(x_.data) + first, x_.row_stride, head_width,
                                     sums + first, width_);
    }
  }

  /// The general path, for any combine function, reduction and mask.
  void reduce_terms(T* sums) {
    std::fill_n(sums, row_count_ * width_, T());
    std::fill_n(best_entries_.begin(), is_max_or_min_ ? row_count_ * width_ : 0, -1);
    const int64_t count = row_ends_[row_count_ - 1];
    scale_indices(product_.work.csr.columns, first_entry_, count, x_.row_stride, x_starts_.data());
    compute_weight_offsets();
    for (int64_t first = 0, row = 0; first < count; first += term_evaluator_->max_entries) {
      const int64_t end = std::min(count, first + term_evaluator_->max_entries);
      T* terms = term_evaluator_->evaluate(x_, &x_starts_[first], weights_, &weight_starts_[first], end - first);
      for (int64_t e = first; e < end; ++e, terms += width_) {
        while (row_ends_[row] <= e) ++row;
        if (is_present(product_.arg_index_mask))
          term_evaluator_->apply_mask(work_.columns[first_entry_ + e], get_entry_id(e), terms);
        accumulate_(terms, static_cast<int32_t>(e), width_, sums + row * width_,
                    best_entries_.data() + (is_max_or_min_ ? row * width_ : 0));
      }
    }
  }

  /// Accumulates the terms of one entry into `sums`. For max and min, `best` holds the selected entry of each column,
  /// or -1 if there is none yet.
  template <Reduction Kind>
  static void accumulate_terms(const T* __restrict terms, int32_t entry, int64_t width, T* __restrict sums,
                               int32_t* __restrict best) {
    for (int64_t c = 0; c < width; ++c) {
      if constexpr (Kind == Reduction::sum || Complex<T>) {
        sums[c] = add(sums[c], terms[c]);
      } else {
        // A NaN replaces any number, and is never replaced.
        const T current = sums[c];
        const int keeps_current = Kind == Reduction::max ? terms[c] <= current : terms[c] >= current;
        const int replaces =
            int{best[c] < 0} | ((keeps_current ^ 1) & int{current == current});  // NOLINT(misc-redundant-expression)
        sums[c] = replaces != 0 ? terms[c] : current;
        best[c] = replaces != 0 ? entry : best[c];
      }
    }
  }

  /// Stores y = alpha sums + beta y for the batch, after dividing by the row length for the mean.
  void store_rows(int64_t first_row, T* sums) const {
    const RowOutput& out = product_.out;
    const T alpha = out.alpha.as<T>();
    const T beta = out.beta.as<T>();
    const int64_t stride = out.y.column_stride();
    for (int64_t row = 0; row < row_count_; ++row, sums += width_) {
      if constexpr (std::floating_point<T>) {
        const auto count = static_cast<T>(std::max(row_ends_[row] - (row > 0 ? row_ends_[row - 1] : 0), 1));
        for (int64_t c = 0; out.reduction == Reduction::mean && c < width_; ++c) sums[c] /= count;
      }
      Stored* y = out.y.corner().data<Stored>() + (first_row + row) * out.y.row_stride();
      for (int64_t c = 0; c < width_; ++c) {
        const T result = scaled(alpha, sums[c]);
        y[c * stride] = beta == T() ? result : add(result, scaled<T>(beta, y[c * stride]));
      }
    }
  }

  /// Stores the ids of the selected entries. If `is_segment`, `first_row` is the index of the segment.
  void store_arg_indices(bool is_segment, int64_t first_row) const {
    const DenseMatrix output =
        is_segment ? DenseMatrix(product_.segments.arg_indices(), {work_.segment_count, width_}, width_, 1)
                   : product_.out.arg_indices;
    dispatch(IndexTypes{}, output.type(), [&]<class ArgIndex>() {
      for (int64_t row = 0; row < row_count_; ++row) {
        ArgIndex* arg_indices = output.corner().data<ArgIndex>() + (first_row + row) * output.row_stride();
        for (int64_t c = 0; c < width_; ++c) {
          const int32_t entry = best_entries_[row * width_ + c];
          arg_indices[c * output.column_stride()] = static_cast<ArgIndex>(entry < 0 ? -1 : get_entry_id(entry));
        }
      }
    });
  }

  const SpmmArguments& product_;
  HostRowWorkList work_;
  int64_t width_ = product_.width();
  Reduction reduction_ = product_.out.reduction;
  bool is_max_or_min_ = reduction_ == Reduction::max || reduction_ == Reduction::min;
  bool sums_in_place_ = std::same_as<T, Stored> && reduction_ != Reduction::mean && product_.out.alpha == 1 &&
                        product_.out.beta == 0 && has_contiguous_rows(product_.out.y) &&
                        product_.out.y.row_stride() == width_;
  decltype(&accumulate_terms<Reduction::sum>) accumulate_ =
      reduction_ == Reduction::max   ? select_isa_variant<accumulate_terms<Reduction::max>>()
      : reduction_ == Reduction::min ? select_isa_variant<accumulate_terms<Reduction::min>>()
                                     : select_isa_variant<accumulate_terms<Reduction::sum>>();
  HostDenseOperand<T> x_;
  HostDenseOperand<T> weights_;
  DenseRowKernels kernels_;
  std::optional<HostTermEvaluator<T>> term_evaluator_;

  int64_t max_rows_ = std::clamp<int64_t>(8192 / width_, 1, std::min<int64_t>(256, product_.work.row_count()));
  int64_t first_entry_ = 0;
  int64_t row_count_ = 0;
  int64_t entry_capacity_ = std::min(max_entries, product_.work.csr.columns.size()) + row_prefetch_distance;
  std::vector<int32_t> row_ends_ = std::vector<int32_t>(max_rows_);
  std::vector<int64_t> x_starts_ = std::vector<int64_t>(entry_capacity_);
  std::vector<int64_t> weight_starts_ = std::vector<int64_t>(entry_capacity_);
  std::vector<T> batch_weights_ = std::vector<T>(entry_capacity_, T(1));
  std::vector<int32_t> columns_ = std::vector<int32_t>(entry_capacity_);
  std::vector<T> sums_ = std::vector<T>(sums_in_place_ ? 0 : max_rows_ * width_);
  std::vector<int32_t> best_entries_ = std::vector<int32_t>(is_max_or_min_ ? max_rows_ * width_ : 0);
};

}  // namespace

void multiply_dense_on_cpu(const SpmmArguments& product) {
  const std::optional<HostCode> code = compile_host_term(product.term);
  const RowWorkList& work = product.work;
  const int64_t work_item_cost = (1 + work.csr.columns.size() / work.work_item_count()) * divide_up(product.width(), 8);
  dispatch(StoredValueTypes{}, product.out.y.type(), [&]<class Stored>() {
    work.run_in_parallel(divide_up(min_nnz_for_threads, work_item_cost), [&](int64_t begin, int64_t end) {
      SpmmBatchProcessor<Stored>(product, code).run(begin, end);
    });
  });
}

}  // namespace sparsa::detail::dense_products
