#include "products/direct/scatter_product.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "products/direct/host_values.hpp"

namespace sparsa::detail::direct_products {
namespace {

using ScatterPart = ScatterProduct::Part;

/// Partial sums that exceed a core's private cache are prefetched, because the processor overlaps few of their misses
/// by itself. For sums that fit the cache, prefetching would add a sixth to the time.
constexpr int64_t max_cached_sum_bytes = 2 << 20;
constexpr int64_t scatter_prefetch_entries = 128;

/// Sets each part's first_sum, and returns the total number of partial sums.
int64_t assign_sum_offsets(std::vector<ScatterPart>& parts) {
  int64_t count = 0;
  for (ScatterPart& part : parts) part.first_sum = std::exchange(count, count + part.end_row - part.first_row);
  return count;
}

/// Accumulates the terms of one part into its range of `all_sums`.
template <class T, class Offset, class Index, bool Prefetches>
void scatter_part(const Matrix& csc, const Product& product, const ScatterPart& part, T* all_sums) {
  const HostProduct<T> typed(product);
  const Offset* offsets = csc.offsets().data<Offset>();
  const Index* rows = csc.rows().data<Index>();
  T* __restrict sums = all_sums + part.first_sum;
  const int64_t first_row = part.first_row;
  std::fill_n(sums, part.end_row - first_row, T());
  int64_t column = std::upper_bound(offsets, offsets + csc.shape().columns, part.first_entry) - offsets - 1;
  for (int64_t begin = part.first_entry; begin < part.end_entry; begin += DirectProduct::host_tile_entries) {
    const int64_t end = std::min(part.end_entry, begin + DirectProduct::host_tile_entries);
    const T* values =
        csc.type() == Type::none ? nullptr : load_tile_values<T>(csc.values(), {}, product.conjugates, begin, end);
    const Index* prefetch_rows = rows + std::min(scatter_prefetch_entries, part.end_entry - end);
    for (int64_t entry = begin;; ++column) {
      const T operand = typed.x[column * typed.x_stride];
      for (const int64_t stop = std::min<int64_t>(offsets[column + 1], end); entry < stop; ++entry) {
        if constexpr (Prefetches) __builtin_prefetch(sums + (prefetch_rows[entry] - first_row));
        T& sum = sums[rows[entry] - first_row];
        sum = add(sum, values != nullptr ? times(values[entry - begin], operand) : operand);
      }
      if (entry == end) break;
    }
  }
}

/// Adds the partial sums of the rows [first, end) in the order of the parts, and stores the results to y.
template <class T>
void reduce_scatter_parts(const std::vector<ScatterPart>& parts, const T* all_sums, const Product& product,
                          int64_t first, int64_t end) {
  constexpr int64_t batch = 512;
  T sums[batch];
  for (; first < end; first += batch) {
    const int64_t stop = std::min(end, first + batch);
    std::fill_n(sums, stop - first, T());
    for (const ScatterPart& part : parts) {
      const int64_t shift = part.first_sum - part.first_row;
      for (int64_t row = std::max(first, part.first_row), last = std::min(stop, part.end_row); row < last; ++row) {
        sums[row - first] = add(sums[row - first], all_sums[shift + row]);
      }
    }
    HostProduct<T>(product).store(first, sums, stop - first);
  }
}

}  // namespace

ScatterProduct::ScatterProduct(const Matrix& csc) {
  const int64_t entries = csc.nnz();
  if (entries == 0) return;
  parts_.resize(std::min<int64_t>(ceil_power_of_two(entries / (2 * min_nnz_for_threads)), 256));
  const int64_t count = std::ssize(parts_);
  dispatch(IndexTypes{}, csc.rows().type(), [&]<class Index>() {
    parallel_for(count, [&](int64_t p) {
      const int64_t first = entries / count * p;
      const int64_t end = p + 1 == count ? entries : first + entries / count;
      const auto [lowest, highest] = std::ranges::minmax(std::span(csc.rows().data<Index>() + first, end - first));
      parts_[p] = {first, end, lowest, int64_t{highest} + 1};
    });
  });
  // Parts with overlapping row ranges duplicate partial sums. Adjacent parts are merged until the sums exceed the row
  // count by at most nnz / 4, or by at most nnz / 64 while more than 32 parts remain for the threads.
  while ((sum_count_ = assign_sum_offsets(parts_)) > csc.shape().rows + entries / (parts_.size() > 32 ? 64 : 4)) {
    for (std::size_t p = 0; 2 * p < parts_.size(); ++p) {
      const Part& left = parts_[2 * p];
      const Part& right = parts_[2 * p + 1];
      parts_[p] = {left.first_entry, right.end_entry, std::min(left.first_row, right.first_row),
                   std::max(left.end_row, right.end_row)};
    }
    parts_.resize(parts_.size() / 2);
  }
}

void ScatterProduct::multiply(const Matrix& csc, const Product& product) const {
  const Workspace::Lease lease = sums_.lease(product.device(), product.type(), sum_count_);
  dispatch(ValueTypes{}, product.type(), [&]<class T>() {
    T* sums = sum_count_ > 0 ? lease.memory.data<T>() : nullptr;
    const bool prefetches = sum_count_ * int64_t{sizeof(T)} > max_cached_sum_bytes * std::ssize(parts_);
    const auto scatter = dispatch_indices(csc.offsets().type(), csc.rows().type(), [&]<class Offset, class Index>() {
      return prefetches ? &scatter_part<T, Offset, Index, true> : &scatter_part<T, Offset, Index, false>;
    });
    parallel_for(std::ssize(parts_), [&](int64_t p) { scatter(csc, product, parts_[p], sums); });
    parallel_for_ranges(product.y.size(), min_nnz_for_threads,
                        [&](int64_t first, int64_t end) { reduce_scatter_parts(parts_, sums, product, first, end); });
  });
}

}  // namespace sparsa::detail::direct_products
