// The numeric phase of SpGEMM on the CPU, by Gustavson's method.
#include "core/dispatch.hpp"
#include "device/primitives/primitives.hpp"
#include "products/semirings/gustavson.hpp"
#include "products/semirings/host_reducer.hpp"

namespace sparsa::detail::semiring_products {
namespace {

using gustavson::RowRanges;

/// A binary search in a row of B costs about as much as scanning this many of its entries.
constexpr int64_t min_ratio_for_search = 64;

/// Buffers the pairs of A and B entries that fall on the pattern, so that their terms are evaluated in batches.
class SpgemmTermBatch {
 public:
  SpgemmTermBatch(const SpgemmNumericArguments& arguments, const HostCode& term, const HostReducer& reducer,
                  bool needs_entries)
      : arguments_(arguments), term_(term), reducer_(reducer), needs_entries_(needs_entries) {}

  /// Adds the pairs of `a_entry` with B's entries from `begin` to `end` whose column is in the pattern's current row.
  /// slots[column] is 1 + the column's pattern entry relative to `base_entry`, or 0 if the column is absent.
  void add_by_scan(int64_t a_entry, int64_t begin, int64_t end, const int32_t* columns, const int32_t* slots) {
    while (begin < end) {
      const int64_t batch_end = std::min(end, begin + capacity - count_);
      int64_t count = count_;
      if (needs_entries_) {
        for (; begin < batch_end; ++begin) {
          const int32_t slot = slots[columns[begin]];
          slots_[count] = slot - 1;
          a_entries_[count] = a_entry;
          b_entries_[count] = begin;
          count += slot != 0;
        }
      } else {
#pragma GCC unroll 4
        for (; begin < batch_end; ++begin) {
          const int32_t slot = slots[columns[begin]];
          slots_[count] = slot - 1;
          count += slot != 0;
        }
      }
      count_ = count;
      if (count_ > capacity / 2) flush();
    }
  }

  /// Like add_by_scan, for a row of B that is much longer than the pattern's row: binary-searches B's row for each
  /// pattern entry from `first` up to, but excluding, `last`.
  void add_by_search(int64_t a_entry, int64_t begin, int64_t end, const int32_t* columns, int64_t first, int64_t last) {
    const int32_t* pattern_columns = arguments_.pattern.columns().data<int32_t>();
    for (int64_t entry = first; entry < last; ++entry) {
      begin = std::lower_bound(columns + begin, columns + end, pattern_columns[entry]) - columns;
      for (; begin < end && columns[begin] == pattern_columns[entry]; ++begin) {
        slots_[count_] = static_cast<int32_t>(entry - base_entry);
        a_entries_[count_] = a_entry;
        b_entries_[count_] = begin;
        if (++count_ > capacity / 2) flush();
      }
    }
  }

  void flush() {
    term_.fill(terms_, 0, count_, {a_entries_, b_entries_});
    reducer_.scatter_add(terms_, slots_, count_, get_host_pointer(arguments_.sums, base_entry));
    if (arguments_.term_flags.type() != Type::none) {
      int32_t* term_flags = arguments_.term_flags.data<int32_t>() + base_entry;
      for (int64_t i = 0; i < count_; ++i) term_flags[slots_[i]] = 1;
    }
    count_ = 0;
  }

  int64_t base_entry = 0;  ///< The pattern entry that slots are relative to, so that they fit in int32.

 private:
  static constexpr int64_t capacity = 2 * Evaluator::chunk_size;

  const SpgemmNumericArguments& arguments_;
  Evaluator term_;
  HostReducer reducer_;
  bool needs_entries_;
  int64_t count_ = 0;
  int32_t slots_[capacity];
  int64_t a_entries_[capacity];
  int64_t b_entries_[capacity];
  std::uint64_t terms_[capacity];
};

/// The fast path for plus-times: accumulates directly in a dense row, without buffering terms.
template <class T>
void accumulate_plus_times(const SpgemmNumericArguments& arguments) {
  const gustavson::CsrPointers a(arguments.operands.a);
  const gustavson::CsrPointers b(arguments.operands.b);
  const gustavson::CsrPointers c(arguments.pattern);
  const T* a_values = arguments.operands.a.values().data<T>();
  const T* b_values = arguments.operands.b.values().data<T>();
  T* sums = arguments.sums.data<T>();
  RowRanges<T>(arguments.operands)
      .run([&](int64_t /*range_index*/, int64_t first_row, int64_t end_row, T* __restrict dense_row) {
        for (int64_t row = first_row; row < end_row; ++row) {
          for_each_b_row(a, b, row, arguments.operands.a.nnz() - 1, [&](int64_t entry, int64_t b_begin, int64_t b_end) {
            const T factor = a_values[entry];
#pragma GCC unroll 4
            for (int64_t i = b_begin; i < b_end; ++i) dense_row[b.columns[i]] += factor * b_values[i];
          });
          for (int64_t i = c.offsets[row]; i < c.offsets[row + 1]; ++i)
            sums[i] = std::exchange(dense_row[c.columns[i]], 0);
        }
      });
}

}  // namespace

void run_spgemm_numeric_on_cpu(const SpgemmNumericArguments& arguments) {
  if (arguments.is_plus_times)
    return dispatch(RealTypes{}, arguments.sums.type(), [&]<class T>() { accumulate_plus_times<T>(arguments); });
  const gustavson::CsrPointers a(arguments.operands.a);
  const gustavson::CsrPointers b(arguments.operands.b);
  const gustavson::CsrPointers c(arguments.pattern);
  const HostCode term({arguments.term});
  const HostReducer reducer(arguments.monoid);
  const bool needs_entries = arguments.operands.a.type() != Type::none || arguments.operands.b.type() != Type::none;
  fill(arguments.term_flags, 0);
  RowRanges<int32_t>(arguments.operands)
      .run([&](int64_t /*range_index*/, int64_t first_row, int64_t end_row, int32_t* slots) {
        SpgemmTermBatch batch(arguments, term, reducer, needs_entries);
        batch.base_entry = c.offsets[first_row];
        for (int64_t row = first_row; row < end_row; ++row) {
          const int64_t begin = c.offsets[row];
          const int64_t end = c.offsets[row + 1];
          if (begin == end) continue;
          if (end - batch.base_entry > INT32_MAX) {
            batch.flush();
            batch.base_entry = begin;
          }
          reducer.clear(get_host_pointer(arguments.sums, begin), end - begin);
          for (int64_t i = begin; i < end; ++i) slots[c.columns[i]] = static_cast<int32_t>(i - batch.base_entry + 1);
          for_each_b_row(a, b, row, arguments.operands.a.nnz() - 1, [&](int64_t entry, int64_t b_begin, int64_t b_end) {
            if (b_end - b_begin > min_ratio_for_search * (end - begin)) {
              batch.add_by_search(entry, b_begin, b_end, b.columns, begin, end);
            } else {
              batch.add_by_scan(entry, b_begin, b_end, b.columns, slots);
            }
          });
          for (int64_t i = begin; i < end; ++i) slots[c.columns[i]] = 0;
        }
        batch.flush();
      });
}

}  // namespace sparsa::detail::semiring_products
