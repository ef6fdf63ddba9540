// SDDMM on the CPU, the counterpart of sample_products.cl.
#include <numeric>

#include "core/parallel.hpp"
#include "products/dense/dense_product.hpp"
#include "products/dense/host_terms.hpp"
#include "products/dense/row_kernels.hpp"
#include "products/host_arithmetic.hpp"

namespace sparsa::detail::dense_products {
namespace {

/// Computes the outputs of the entries [begin, end) in batches: with the SIMD dot product kernel if it applies, and
/// otherwise by evaluating the terms and summing them per head.
template <class Result>
void sample_entries(const SddmmArguments& product, const std::optional<HostCode>& code, int64_t begin, int64_t end) {
  using T = ComputeType<Result>;
  const int64_t width = product.width;
  const int64_t head_count = product.head_count();
  const int64_t head_width = width / head_count;
  const HostDenseOperand<T> u(product.u);
  const HostDenseOperand<T> v(product.v);
  const HostIndices ids(product.ids);
  const bool uses_fast_path = !code && !is_present(product.arg_index_mask) && has_contiguous_rows(product.u) &&
                              has_contiguous_rows(product.v) && (head_width > 1 || head_count == 1);
  const DenseRowKernels kernels =
      uses_fast_path ? DenseRowKernels::select(product.stored_type, head_width) : DenseRowKernels();
  HostTermEvaluator<T> term_evaluator(code, product.arg_index_mask, width);
  const int64_t batch_size = kernels.compute_dot_products != nullptr ? 128 : term_evaluator.max_entries;
  std::vector<int64_t> u_starts(batch_size);
  std::vector<int64_t> v_starts(batch_size + row_prefetch_distance);
  std::vector<T> sums(batch_size);
  const auto get_output = [&, out_data = product.out.corner().data<Result>()](int64_t entry, int64_t head) -> Result& {
    return out_data[ids[entry] * product.out.row_stride() + head * product.out.column_stride()];
  };

  for (int64_t first = begin; first < end; first += batch_size) {
    const int64_t count = std::min(batch_size, end - first);
    scale_indices(product.rows, first, count, u.row_stride, u_starts.data());
    scale_indices(product.columns, first, std::min(count + row_prefetch_distance, end - first), v.row_stride,
                  v_starts.data());
    if (kernels.compute_dot_products != nullptr) {
      for (int64_t head = 0; head < head_count; ++head) {
        kernels.compute_dot_products(get_host_pointer(product.u.corner(), head * head_width), u_starts.data(),
                                     get_host_pointer(product.v.corner(), head * head_width), v_starts.data(), count,
                                     head_width, sums.data());
        for (int64_t e = 0; e < count; ++e) get_output(first + e, head) = sums[e];
      }
      continue;
    }
    T* terms = term_evaluator.evaluate(u, u_starts.data(), v, v_starts.data(), count);
    for (int64_t entry = first; entry < first + count; ++entry) {
      term_evaluator.apply_mask(HostIndices(product.rows)[entry], ids[entry], terms);
      for (int64_t head = 0; head < head_count; ++head, terms += head_width) {
        get_output(entry, head) = std::accumulate(terms, terms + head_width, T(), add<T>);
      }
    }
  }
}

}  // namespace

void sample_products_on_cpu(const SddmmArguments& product) {
  const std::optional<HostCode> code = compile_host_term(product.term);
  dispatch(StoredValueTypes{}, product.out.type(), [&]<class Result>() {
    parallel_for_ranges(product.rows.size(), divide_up(min_nnz_for_threads, 1 + product.width / 8),
                        [&](int64_t begin, int64_t end) { sample_entries<Result>(product, code, begin, end); });
  });
}

}  // namespace sparsa::detail::dense_products
