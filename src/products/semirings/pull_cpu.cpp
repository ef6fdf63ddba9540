// Pull products on the CPU. Terms are evaluated into a buffer in batches and then reduced by row, which also keeps many
// cache misses in flight.
#include <cstring>
#include <numeric>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "products/semirings/host_reducer.hpp"
#include "products/semirings/pull.hpp"

namespace sparsa::detail::semiring_products {
namespace {

/// Storage for elements of any type up to 8 bytes.
using UntypedElementBuffer = std::vector<std::uint64_t>;

/// Computes a masked pull for blocks of `block_rows` rows. The selected rows advance in rounds: each round consumes
/// some entries of every active row. With early exit, the limit per row starts at 1 and doubles in each round.
template <class Bits, class Offset>
class MaskedPullWorker {
 public:
  static constexpr int64_t block_rows = 1024;

  MaskedPullWorker(const MaskedPullArguments& arguments, const HostCode& is_selected, const HostCode& term,
                   const HostReducer& reducer)
      : offsets_(arguments.offsets.data<Offset>()),
        y_(reinterpret_cast<Bits*>(get_host_pointer(arguments.y, 0))),
        can_exit_early_(arguments.semiring.can_exit_early()),
        is_selected_(is_selected),
        term_(term),
        reducer_(reducer) {}

  void run(int64_t first_row, int64_t row_count) {
    reducer_.clear(y_ + first_row, row_count);
    std::uint8_t flags[block_rows];
    is_selected_.fill(flags, first_row, row_count);
    int64_t active_count = 0;
    for (int64_t row = first_row; row < first_row + row_count; ++row) {
      rows_[active_count] = {row, offsets_[row], offsets_[row + 1]};
      active_count += flags[row - first_row] & (offsets_[row] < offsets_[row + 1]);
    }
    reducer_.clear(sums_, active_count);
    for (int64_t entries_per_row = can_exit_early_ ? 1 : term_capacity; active_count > 0;
         entries_per_row = std::min(2 * entries_per_row, term_capacity)) {
      active_count = run_round(active_count, std::min(entries_per_row, term_capacity / active_count));
    }
  }

 private:
  static constexpr int64_t term_capacity = 4 * block_rows;
  static constexpr int64_t unroll_width = 4;

  struct RowCursor {
    int64_t row;
    int64_t next_entry;
    int64_t end;
  };

  /// Runs one round, with up to `entries_per_row` entries of each active row. Returns the number of rows still active.
  int64_t run_round(int64_t active_count, int64_t entries_per_row) {
    int64_t count = 0;
    for (int64_t i = 0; i < active_count; ++i) {
      RowCursor& row = rows_[i];
      const int64_t entry_count = std::min(entries_per_row, row.end - row.next_entry);
      // Writes up to `unroll_width` - 1 extra elements, to avoid an unpredictable branch.
      for (int64_t k = 0; k < entry_count; k += unroll_width)
        std::iota(entries_ + count + k, entries_ + count + k + unroll_width, row.next_entry + k);
      row.next_entry += entry_count;
      count += entry_count;
      ends_[i] = static_cast<int32_t>(count);
    }
    term_.fill(terms_, 0, count, {entries_});
    reducer_.add_segments(terms_, ends_, active_count, sums_);
    const auto zero = static_cast<Bits>(reducer_.identity_bits());
    int64_t remaining = 0;
    for (int64_t i = 0; i < active_count; ++i) {
      const RowCursor row = rows_[i];
      const Bits sum = sums_[i];
      y_[row.row] = sums_[remaining] = sum;
      rows_[remaining] = row;
      remaining += (row.next_entry < row.end) & (!can_exit_early_ | (sum == zero));
    }
    return remaining;
  }

  const Offset* offsets_;
  Bits* y_;
  bool can_exit_early_;
  Evaluator is_selected_;
  Evaluator term_;
  HostReducer reducer_;
  RowCursor rows_[block_rows];
  Bits sums_[block_rows];
  int32_t ends_[block_rows];
  int64_t entries_[term_capacity + unroll_width];
  Bits terms_[term_capacity];
};

}  // namespace

int64_t pull_masked_on_cpu(const MaskedPullArguments& arguments) {
  const HostCode is_selected({cast<bool>(arguments.is_selected)});
  const HostCode term({arguments.term});
  const HostReducer reducer(arguments.semiring.monoid());
  const int64_t row_count = arguments.y.size();
  dispatch_size(arguments.y.type(), [&]<class Bits>() {
    dispatch(IndexTypes{}, arguments.offsets.type(), [&]<class Offset>() {
      constexpr int64_t block = MaskedPullWorker<Bits, Offset>::block_rows;
      parallel_for_ranges(divide_up(row_count, block), 2, [&](int64_t begin, int64_t end) {
        const auto worker = std::make_unique<MaskedPullWorker<Bits, Offset>>(arguments, is_selected, term, reducer);
        for (int64_t i = begin; i < end; ++i) worker->run(i * block, std::min(block, row_count - i * block));
      });
    });
  });
  return Loop()
      .filter(load(arguments.y, item()) != arguments.semiring.monoid().zero_constant())
      .run(Device(), row_count)
      .get();
}

/// Uses the tiles of the conventional product, so the result is bitwise independent of the thread count.
void pull_all_on_cpu(const TypedSemiring& semiring, const direct_products::DirectProduct& rows, const Array& values,
                     const Array& x, const Array& y) {
  const RowMajor& structure = rows.structure();
  const HostCode term(
      {semiring.build_term(semiring.load_value(structure, values, item()), load(x, load(structure.columns, item())))});
  HostReducer shared_reducer(semiring.monoid());
  const int64_t element_size = size_of(y.type());
  const Array carries = Array::uninitialized(y.type(), rows.tile_count());
  parallel_for_ranges(rows.tile_count(), 2, [&](int64_t first_tile, int64_t end_tile) {
    HostReducer reducer = shared_reducer;
    Evaluator evaluator(term, structure.columns.size());
    UntypedElementBuffer terms(std::min(direct_products::DirectProduct::host_tile_entries, structure.columns.size()));
    UntypedElementBuffer sums;
    std::vector<int32_t> ends;
    for (int64_t tile = first_tile; tile < end_tile; ++tile) {
      // The tile's first row and first entry, followed by those of the next tile.
      const int64_t* start = rows.tile_starts().data<int64_t>() + 2 * tile;
      const int64_t finished_rows = start[2] - start[0];
      ends.resize(finished_rows + 1);
      dispatch(IndexTypes{}, structure.offsets.type(), [&]<class Offset>() {
        const Offset* row_ends = structure.offsets.data<Offset>() + start[0] + 1;
        for (int64_t i = 0; i < finished_rows; ++i) ends[i] = static_cast<int32_t>(row_ends[i] - start[1]);
      });
      ends[finished_rows] = static_cast<int32_t>(start[3] - start[1]);
      sums.resize(finished_rows + 1);
      reducer.clear(sums.data(), finished_rows + 1);
      evaluator.fill(terms.data(), start[1], start[3] - start[1]);
      reducer.add_segments(terms.data(), ends.data(), finished_rows + 1, sums.data());
      std::memcpy(get_host_pointer(y, start[0]), sums.data(), finished_rows * element_size);
      std::memcpy(get_host_pointer(carries, tile),
                  reinterpret_cast<std::byte*>(sums.data()) + finished_rows * element_size, element_size);
    }
  });
  // Adds the carries of rows that span several tiles. A split is (row, first tile, end tile).
  for (int64_t i = 0; i < rows.split_row_count(); ++i) {
    const int64_t* split = rows.split_rows().data<int64_t>() + 3 * i;
    const auto carry_count = static_cast<int32_t>(split[2] - split[1]);
    shared_reducer.add_segments(get_host_pointer(carries, split[1]), &carry_count, 1, get_host_pointer(y, split[0]));
  }
}

}  // namespace sparsa::detail::semiring_products
