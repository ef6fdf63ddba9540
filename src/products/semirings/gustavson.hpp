// Shared code for Gustavson's row-by-row SpGEMM on the CPU. Each thread has a dense workspace over B's columns, in
// which it records the columns of the current row.
#pragma once

#include <algorithm>
#include <ranges>

#include "core/parallel.hpp"
#include "core/per_thread.hpp"
#include "products/semirings/spgemm.hpp"

namespace sparsa::detail::semiring_products::gustavson {

/// Raw pointers to the structure of a CSR matrix.
struct CsrPointers {
  explicit CsrPointers(const Matrix& csr)
      : offsets(csr.offsets().data<int64_t>()), columns(csr.columns().data<int32_t>()) {}

  const int64_t* offsets;
  const int32_t* columns;
};

/// Partitions the rows of A into ranges with about equal numbers of entries plus rows. `run` calls `task(range_index,
/// first_row, end_row, workspace)` for the ranges in parallel.
///
/// A workspace element covers `columns_per_element` columns of B. Each thread's workspace starts as zeros and is reused
/// for its next range, so a task must restore the zeros.
template <class Element>
class RowRanges {
 public:
  explicit RowRanges(const SpgemmOperands& operands, int64_t columns_per_element = 1)
      : operands_(operands), workspace_size_(divide_up(operands.b.shape().columns, columns_per_element)) {}

  [[nodiscard]] int64_t count() const { return (operands_.a.nnz() + operands_.a.shape().rows) / work_per_range + 1; }

  template <class Task>
  void run(const Task& task) {
    parallel_for(count(), [&](int64_t range_index) {
      Array& workspace = workspaces_.local();
      if (workspace.type() == Type::none) workspace = Array::zeros(type_of<Element>, workspace_size_);
      task(range_index, find_first_row(range_index), find_first_row(range_index + 1), workspace.data<Element>());
    });
  }

  [[nodiscard]] int64_t find_first_row(int64_t range_index) const {
    const auto rows = std::views::iota(int64_t{0}, operands_.a.shape().rows);
    const int64_t* offsets = CsrPointers(operands_.a).offsets;
    return std::ranges::partition_point(
               rows, [&](int64_t row) { return offsets[row] + row < range_index * work_per_range; }) -
           rows.begin();
  }

 private:
  static constexpr int64_t work_per_range = 2048;

  const SpgemmOperands& operands_;
  int64_t workspace_size_;
  PerThread<Array> workspaces_;
};

/// Calls `visit(a_entry, b_begin, b_end)` for each entry in `row` of A, with the entry range of the matching row of B.
/// `last_entry` is A's last entry index, which bounds the prefetches.
template <class Visit>
void for_each_b_row(CsrPointers a, CsrPointers b, int64_t row, int64_t last_entry, const Visit& visit) {
  for (int64_t entry = a.offsets[row]; entry < a.offsets[row + 1]; ++entry) {
    __builtin_prefetch(b.offsets + a.columns[std::min(entry + 8, last_entry)]);
    __builtin_prefetch(b.columns + b.offsets[a.columns[std::min(entry + 4, last_entry)]]);
    visit(entry, b.offsets[a.columns[entry]], b.offsets[a.columns[entry] + 1]);
  }
}

}  // namespace sparsa::detail::semiring_products::gustavson
