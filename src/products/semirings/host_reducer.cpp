#include "products/semirings/host_reducer.hpp"

#include <algorithm>

#include "expressions/host_operations.hpp"

namespace sparsa::detail::semiring_products {
namespace {

template <class T>
using UnsignedBits =
    std::conditional_t<sizeof(T) == 1, std::uint8_t, std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

/// The loops of HostReducer for a monoid whose operation `Add` is known at compile time.
template <class T, T (*Add)(T, T)>
struct CompiledReductionLoops {
  static void add_segments(const void* untyped_terms, const int32_t* ends, int64_t segment_count, void* untyped_sums) {
    constexpr int lane_count = 8;
    const auto* terms = static_cast<const T*>(untyped_terms);
    auto* sums = static_cast<T*>(untyped_sums);
    for (int64_t segment = 0, i = 0; segment < segment_count; ++segment) {
      T sum = sums[segment];
      const int64_t end = ends[segment];
      if (end - i >= 2 * lane_count) {
        T partial_sums[lane_count];
        std::copy_n(terms + i, lane_count, partial_sums);
        for (i += lane_count; i + lane_count <= end; i += lane_count) {
#pragma omp simd
          for (int lane = 0; lane < lane_count; ++lane) partial_sums[lane] = Add(partial_sums[lane], terms[i + lane]);
        }
        for (int lane = 0; lane < lane_count / 2; ++lane)
          sum = Add(sum, Add(partial_sums[lane], partial_sums[lane + lane_count / 2]));
      }
      // Pairwise addition shortens the dependency chain.
      for (; i + 4 <= end; i += 4) sum = Add(sum, Add(Add(terms[i], terms[i + 1]), Add(terms[i + 2], terms[i + 3])));
      for (; i < end; ++i) sum = Add(sum, terms[i]);
      sums[segment] = sum;
    }
  }

  static void scatter_add(const void* terms, const int32_t* indices, int64_t count, void* sums) {
    for (int64_t i = 0; i < count; ++i) {
      T& sum = static_cast<T*>(sums)[indices[i]];
      sum = Add(sum, static_cast<const T*>(terms)[i]);
    }
  }

  static int64_t scatter_add_atomic(const void* terms, const int32_t* indices, int64_t count, void* untyped_sums,
                                    std::uint64_t identity, int32_t* new_indices) {
    using Bits = UnsignedBits<T>;
    auto* sums = static_cast<Bits*>(untyped_sums);
    // An atomic operation waits for all earlier memory accesses, so prefetch to overlap the cache misses.
    for (int64_t i = 0; i < count; ++i) __builtin_prefetch(sums + indices[i], 1);
    int64_t new_count = 0;
    for (int64_t i = 0; i < count; ++i) {
      const std::atomic_ref sum(sums[indices[i]]);
      for (Bits observed = sum.load(std::memory_order_relaxed);;) {
        const auto desired = std::bit_cast<Bits>(Add(std::bit_cast<T>(observed), static_cast<const T*>(terms)[i]));
        if (desired == observed) break;
        if (!sum.compare_exchange_weak(observed, desired, std::memory_order_relaxed)) continue;
        if (observed == identity) new_indices[new_count++] = indices[i];
        break;
      }
    }
    return new_count;
  }

  static HostReducer::LoopTable get_loops() {
    return {select_isa_variant<add_segments>(), scatter_add, scatter_add_atomic};
  }
};

HostReducer::LoopTable select_reduction_loops(const TypedMonoid& monoid) {
  return dispatch(OperandTypes{}, monoid.type(), [&]<class T>() -> HostReducer::LoopTable {
    using TypedOperations = Operations<T>;
    if (monoid.operation() == Operation::add)
      return CompiledReductionLoops<HostElement<T>, TypedOperations::apply_add>::get_loops();
    if (monoid.operation() == Operation::minimum)
      return CompiledReductionLoops<HostElement<T>, TypedOperations::apply_minimum>::get_loops();
    if (monoid.operation() == Operation::maximum)
      return CompiledReductionLoops<HostElement<T>, TypedOperations::apply_maximum>::get_loops();
    using Bits = UnsignedBits<T>;
    if (monoid.operation() == Operation::bit_or)
      return CompiledReductionLoops<Bits, Operations<Bits>::apply_bit_or>::get_loops();
    if (monoid.operation() == Operation::bit_and)
      return CompiledReductionLoops<Bits, Operations<Bits>::apply_bit_and>::get_loops();
    return {};
  });
}

std::uint64_t to_zero_extended_bits(Scalar number, Type type) {
  return dispatch(OperandTypes{}, type,
                  [&]<class T>() -> std::uint64_t { return std::bit_cast<UnsignedBits<T>>(number.as<T>()); });
}

}  // namespace

HostReducer::HostReducer(Type type, std::uint64_t identity, LoopTable loops, std::shared_ptr<const HostCode> code)
    : type_(type), identity_bits_(identity), loops_(loops), code_(std::move(code)) {
  if (code_) add_evaluator_.emplace(*code_);
}

HostReducer::HostReducer(const TypedMonoid& monoid)
    : HostReducer(monoid.type(), to_zero_extended_bits(monoid.zero(), monoid.type()), select_reduction_loops(monoid),
                  select_reduction_loops(monoid).scatter_add != nullptr
                      ? nullptr
                      : std::make_shared<HostCode>(std::vector{monoid.add_expression()})) {}

void HostReducer::clear(void* sums, int64_t count) const {
  dispatch_size(type_,
                [&]<class Bits>() { std::fill_n(static_cast<Bits*>(sums), count, static_cast<Bits>(identity_bits_)); });
}

void HostReducer::add_segments(const void* terms, const int32_t* ends, int64_t segment_count, void* sums) {
  if (!add_evaluator_) return loops_.add_segments(terms, ends, segment_count, sums);
  dispatch_size(type_, [&]<class Bits>() {
    interpret_add_segments(static_cast<const Bits*>(terms), ends, segment_count, static_cast<Bits*>(sums));
  });
}

void HostReducer::scatter_add(const void* terms, const int32_t* indices, int64_t count, void* sums) {
  if (!add_evaluator_) return loops_.scatter_add(terms, indices, count, sums);
  dispatch_size(type_, [&]<class Bits>() {
    interpret_scatter_add(static_cast<const Bits*>(terms), indices, count, static_cast<Bits*>(sums));
  });
}

/// add_segments for an interpreted monoid. As in a GPU's segmented scan, each lane takes an equal range of terms
/// regardless of segment boundaries, and one Evaluator call advances all lanes by one term.
template <class Bits>
void HostReducer::interpret_add_segments(const Bits* terms, const int32_t* ends, int64_t segment_count, Bits* sums) {
  constexpr int64_t chunk = Evaluator::chunk_size;
  const auto identity = static_cast<Bits>(identity_bits_);
  const int64_t count = segment_count > 0 ? ends[segment_count - 1] : 0;
  if (count == 0) return;
  // Odd, so that the lanes map to different cache sets.
  const int64_t terms_per_lane = divide_up(count, chunk / 2) | 1;
  const int64_t lane_count = divide_up(count, terms_per_lane);
  scanned_terms_.resize(lane_count * terms_per_lane);
  auto* scanned = reinterpret_cast<Bits*>(scanned_terms_.data());
  std::fill(std::copy_n(terms, count, scanned), scanned + lane_count * terms_per_lane, identity);
  segment_head_flags_.assign(lane_count * terms_per_lane + 1, 0);
  for (int64_t segment = 0; segment < segment_count; ++segment) segment_head_flags_[ends[segment]] = 1;

  Bits carries[chunk];
  Bits left[chunk];
  Bits right[chunk];
  std::fill_n(carries, lane_count, identity);
  for (int64_t step = 0; step < terms_per_lane; ++step) {
    for (int64_t lane = 0; lane < lane_count; ++lane) {
      const Bits carry_or_identity[] = {carries[lane], identity};
      left[lane] = carry_or_identity[segment_head_flags_[lane * terms_per_lane + step]];
      right[lane] = scanned[lane * terms_per_lane + step];
    }
    add_evaluator_->fill(carries, 0, lane_count, {left, right});
    for (int64_t lane = 0; lane < lane_count; ++lane) scanned[lane * terms_per_lane + step] = carries[lane];
  }

  // A segment's sum is the scan value at its last term, plus the carry-outs of the earlier lanes that it spans.
  for (int64_t first = 0, lane = 0, begin = 0; first < segment_count; first += chunk) {
    const int64_t size = std::min(chunk, segment_count - first);
    for (int64_t i = 0; i < size; ++i) {
      const int64_t end = ends[first + i];
      left[i] = identity;
      for (; (lane + 1) * terms_per_lane < end; ++lane) {
        if (begin >= (lane + 1) * terms_per_lane) continue;
        const Bits earlier = std::exchange(left[i], carries[lane]);
        if (earlier != identity) add_evaluator_->fill(left + i, 0, 1, {&earlier, carries + lane});
      }
      right[i] = end > begin ? scanned[end - 1] : identity;
      begin = end;
    }
    Bits segment_sums[chunk];
    add_evaluator_->fill(segment_sums, 0, size, {left, right});
    add_evaluator_->fill(left, 0, size, {sums + first, segment_sums});
    std::copy_n(left, size, sums + first);
  }
}

/// scatter_add for an interpreted monoid. Strictly ascending indices are distinct, so each such run of terms is added
/// by one Evaluator call.
template <class Bits>
void HostReducer::interpret_scatter_add(const Bits* terms, const int32_t* indices, int64_t count, Bits* sums) {
  Bits old_sums[Evaluator::chunk_size];
  for (int64_t first = 0, size = 0; first < count; first += size) {
    size = 0;
    do {
      old_sums[size] = sums[indices[first + size]];
      ++size;
    } while (size < Evaluator::chunk_size && first + size < count && indices[first + size] > indices[first + size - 1]);
    add_evaluator_->run(0, size, {old_sums, terms + first});
    for (int64_t i = 0; i < size; ++i) sums[indices[first + i]] = add_evaluator_->result<Bits>(0)[i];
  }
}

}  // namespace sparsa::detail::semiring_products
