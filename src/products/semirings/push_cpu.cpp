// The CPU counterpart of push.cl. Each thread collects edges into a batch, and evaluates the batch with one call.
#include <numeric>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "core/per_thread.hpp"
#include "products/semirings/host_reducer.hpp"
#include "products/semirings/push.hpp"

namespace sparsa::detail::semiring_products {
namespace {

constexpr int64_t push_batch_capacity = Evaluator::chunk_size;

/// The accumulators that all threads update atomically, and the list of targets that changed from the zero.
struct SharedPushAccumulators {
  /// `count` must be at most `push_batch_capacity`.
  void add(const HostReducer& reducer, const void* terms, const int32_t* targets, int64_t count) {
    int32_t batch_targets[push_batch_capacity];
    const int64_t new_count = reducer.scatter_add_atomic(terms, targets, count, accumulators, batch_targets);
    std::copy_n(batch_targets, new_count,
                new_targets + new_target_count.fetch_add(new_count, std::memory_order_relaxed));
  }

  void* accumulators;
  int32_t* new_targets;
  std::atomic<int64_t> new_target_count = 0;
};

/// One thread's buffer of edges, which is evaluated and accumulated whenever it is full.
class PushEdgeBatch {
 public:
  /// If `private_accumulators` is not empty, the terms are added to it, without atomics, instead of to `shared`.
  PushEdgeBatch(const HostCode& code, const HostReducer& reducer, SharedPushAccumulators& shared,
                const Array& private_accumulators)
      : evaluator_(code), reducer_(reducer), shared_(shared), private_accumulators_(private_accumulators) {}

  /// Appends the entries from `begin` to `end` of source number `source`.
  void add(int64_t source, int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t append_count = std::min(end - begin, push_batch_capacity - count_);
      // Writes up to `unroll_width` - 1 extra elements, to avoid an unpredictable branch.
      for (int64_t k = 0; k < append_count; k += unroll_width) {
        std::fill_n(sources_ + count_ + k, unroll_width, source);
        std::iota(entries_ + count_ + k, entries_ + count_ + k + unroll_width, begin + k);
      }
      begin += append_count;
      count_ += append_count;
      if (count_ == push_batch_capacity) flush();
    }
  }

  void flush() {
    evaluator_.run(0, count_, {sources_, entries_});
    dispatch_size(reducer_.type(), [&]<class Bits>() {
      const auto* all_targets = evaluator_.result<int32_t>(0);
      const auto* all_terms = evaluator_.result<Bits>(1);
      const auto* is_active = evaluator_.result<std::uint8_t>(2);
      int32_t targets[push_batch_capacity];
      Bits terms[push_batch_capacity];
      int64_t active_count = 0;
      for (int64_t i = 0; i < count_; ++i) {
        targets[active_count] = all_targets[i];
        terms[active_count] = all_terms[i];
        active_count += is_active[i];
      }
      if (private_accumulators_.size() == 0) return shared_.add(reducer_, terms, targets, active_count);
      reducer_.scatter_add(terms, targets, active_count, get_host_pointer(private_accumulators_, 0));
    });
    count_ = 0;
  }

 private:
  static constexpr int64_t unroll_width = 8;

  Evaluator evaluator_;
  HostReducer reducer_;
  SharedPushAccumulators& shared_;
  const Array& private_accumulators_;
  int64_t count_ = 0;
  int64_t sources_[push_batch_capacity + unroll_width];
  int64_t entries_[push_batch_capacity + unroll_width];
};

}  // namespace

int64_t push_on_cpu(const TypedMonoid& monoid, const Frontier& frontier, const PushEdge& edge,
                    const Array& accumulators, const Array& new_targets) {
  const HostCode code({edge.target, edge.term, edge.is_active});
  const HostReducer reducer(monoid);
  const RowMajor& structure = frontier.columns.structure();
  const int64_t count = frontier.sources.indices.size();
  const int32_t* sources = frontier.sources.indices.data<int32_t>();
  SharedPushAccumulators shared{get_host_pointer(accumulators, 0), new_targets.data<int32_t>()};
  // With many terms per accumulator, threads would contend for cache lines. Each thread then uses private accumulators,
  // which are merged at the end.
  PerThread<Array> private_accumulators;
  const bool is_contended = frontier.edge_offsets.size() > 0 &&
                            frontier.edge_count > 2 * std::ssize(private_accumulators.all) * accumulators.size();
  dispatch(IndexTypes{}, structure.offsets.type(), [&]<class Offset>() {
    const Offset* offsets = structure.offsets.data<Offset>();
    const int64_t* edge_offsets = frontier.has_edge_offsets() ? frontier.edge_offsets.data<int64_t>() : nullptr;
    const int64_t max_column_length = frontier.columns.max_row_length();
    const auto get_first_edge = [&](int64_t source) {
      return edge_offsets != nullptr ? edge_offsets[source] : source * max_column_length;
    };
    parallel_for_ranges(frontier.edge_count, 8192, [&](int64_t begin, int64_t end) {
      Array& thread_accumulators = private_accumulators.local();
      if (is_contended && thread_accumulators.size() == 0) {
        thread_accumulators = Array::uninitialized(accumulators.type(), accumulators.size());
        reducer.clear(get_host_pointer(thread_accumulators, 0), thread_accumulators.size());
      }
      PushEdgeBatch edge_batch(code, reducer, shared, thread_accumulators);
      int64_t source = edge_offsets != nullptr
                           ? std::upper_bound(edge_offsets, edge_offsets + count, begin) - edge_offsets - 1
                           : begin / max_column_length;
      for (; source < count && get_first_edge(source) < end; ++source) {
        __builtin_prefetch(offsets + sources[std::min(source + 16, count - 1)]);
        const Offset* column_offsets = offsets + sources[source];
        __builtin_prefetch(get_host_pointer(structure.columns, column_offsets[0]));
        const int64_t edge_to_entry = column_offsets[0] - get_first_edge(source);
        edge_batch.add(source, std::max<int64_t>(column_offsets[0], begin + edge_to_entry),
                       std::min<int64_t>(column_offsets[1], end + edge_to_entry));
      }
      edge_batch.flush();
    });
  });
  parallel_for(is_contended ? divide_up(accumulators.size(), push_batch_capacity) : 0, [&](int64_t batch_index) {
    int32_t rows[push_batch_capacity];
    const int64_t size = std::min(push_batch_capacity, accumulators.size() - batch_index * push_batch_capacity);
    std::iota(rows, rows + size, static_cast<int32_t>(batch_index * push_batch_capacity));
    for (const Array& thread_accumulators : private_accumulators.all) {
      if (thread_accumulators.size() > 0)
        shared.add(reducer, get_host_pointer(thread_accumulators, batch_index * push_batch_capacity), rows, size);
    }
  });
  return shared.new_target_count;
}

}  // namespace sparsa::detail::semiring_products
