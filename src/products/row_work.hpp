#pragma once

#include "core/parallel.hpp"
#include "device/workspace.hpp"
#include "formats/derived_cache.hpp"
#include "formats/host_indices.hpp"
#include "formats/row_major.hpp"
#include "sparsa/products/dense.hpp"

namespace sparsa::detail {

/// The rows of a matrix as a list of work items, for products with many sums per row: SpMM and operator blocks.
/// row_work.cl is the GPU counterpart.
///
/// A row with more than `segment_length` entries is split into segments for load balance, and a second kernel reduces
/// their partial sums in order. The list has all segments first, and then one item per row; the item of a split row is
/// empty.
class RowWorkList {
 public:
  static constexpr int64_t segment_length = 512;

  /// Returns the work list of `a`, which is built on first use and shared by the copies of `a`.
  static const RowWorkList& get_cached(const Matrix& a, const Device& device);
  RowWorkList(const Matrix& a, const Device& device);

  [[nodiscard]] int64_t segment_count() const { return segment_rows.size(); }
  [[nodiscard]] int64_t row_count() const { return csr.offsets.size() - 1; }
  [[nodiscard]] int64_t work_item_count() const { return segment_count() + row_count(); }

  /// Calls `task(begin, end)` on ranges that cover all work items, on the host's threads. `grain` is the minimum number
  /// of rows per task.
  template <class Task>
  void run_in_parallel(int64_t grain, const Task& task) const {
    parallel_for_ranges(segment_count(), 8, task);
    parallel_for_ranges(row_count(), grain,
                        [&](int64_t begin, int64_t end) { task(segment_count() + begin, segment_count() + end); });
  }

  /// Returns `specialization` with the types and constants that row_work.cl needs.
  [[nodiscard]] Specialization specialize(Specialization specialization) const;

  RowMajor csr;
  int64_t max_row_length = 0;
  Array segment_rows;                ///< The row of each segment. int64, as are the next two arrays.
  Array segment_offsets;             ///< The first segment of each row, then the total. Empty if no row is split.
  Array segment_row_lengths;         ///< For each segment, the length of its whole row.
  std::array<Workspace, 2> scratch;  ///< For the sums and the arg indices of the segments.
  mutable DerivedCache derived;
};

/// The output of a row-wise product: y = alpha * (reduction of the row's terms) + beta * y.
struct RowOutput {
  DenseMatrix y;
  Scalar alpha;
  Scalar beta;
  Reduction reduction = Reduction::sum;
  DenseMatrix arg_indices = {};  ///< Optional: the id of the entry that `max` or `min` selects.
};

/// Scratch memory for the partial results of split rows: one row of y, and of its arg indices, per segment.
class RowSegmentSums {
 public:
  RowSegmentSums(const RowWorkList& work, const RowOutput& out);

  [[nodiscard]] const Array& sums() const { return sums_.memory; }
  [[nodiscard]] const Array& arg_indices() const { return arg_indices_.memory; }

  /// Queues the kernel that reduces the segments of each split row and stores the result in y.
  void reduce_and_store() const;

 private:
  const RowWorkList& work_;
  const RowOutput& out_;
  Workspace::Lease sums_;
  Workspace::Lease arg_indices_;
};

/// Host view of a RowWorkList. The CPU loops query it once per work item, so they need not be instantiated for each
/// index type.
class HostRowWorkList {
 public:
  struct WorkItem {
    int64_t row;  ///< -1 for the empty item of a split row.
    int64_t begin;
    int64_t end;
  };

  explicit HostRowWorkList(const RowWorkList& work)
      : offsets(work.csr.offsets),
        columns(work.csr.columns),
        segment_count(work.segment_count()),
        order_(work.csr.order),
        segment_rows_(work.segment_rows),
        segment_offsets_(work.segment_offsets) {}

  [[nodiscard]] WorkItem get_work_item(int64_t work_index) const {
    const int64_t row = work_index < segment_count ? segment_rows_[work_index] : work_index - segment_count;
    const int64_t begin =
        offsets[row] +
        (work_index < segment_count ? (work_index - segment_offsets_[row]) * RowWorkList::segment_length : 0);
    const int64_t end = offsets[row + 1];
    if (work_index < segment_count) return {row, begin, std::min(end, begin + RowWorkList::segment_length)};
    return end - begin > RowWorkList::segment_length ? WorkItem{-1, 0, 0} : WorkItem{row, begin, end};
  }

  /// Maps the index of an entry in CSR order to its index in the matrix's storage order.
  [[nodiscard]] int64_t get_storage_index(int64_t entry) const { return order_[entry]; }

  HostIndices offsets;
  HostIndices columns;
  int64_t segment_count;

 private:
  HostIndices order_;
  HostIndices segment_rows_;
  HostIndices segment_offsets_;
};

}  // namespace sparsa::detail
