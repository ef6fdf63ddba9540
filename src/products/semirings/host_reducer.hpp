#pragma once

#include <vector>

#include "expressions/evaluator.hpp"
#include "expressions/typed_monoid.hpp"

namespace sparsa::detail::semiring_products {

/// Reduces terms with a monoid on the CPU. The monoids plus, min, max, bit_and and bit_or have precompiled loops; any
/// other is interpreted by an Evaluator, many terms at a time.
///
/// `terms` and `sums` are arrays of the monoid's type. Not thread-safe: each thread needs its own copy.
class HostReducer {
 public:
  explicit HostReducer(const TypedMonoid& monoid);
  HostReducer(const HostReducer& other) : HostReducer(other.type_, other.identity_bits_, other.loops_, other.code_) {}
  HostReducer& operator=(const HostReducer&) = delete;

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] std::uint64_t identity_bits() const { return identity_bits_; }

  /// Sets `count` sums to the monoid's identity.
  void clear(void* sums, int64_t count) const;

  /// Segmented reduction: adds the terms in [ends[s - 1], ends[s]) to sums[s]. Segment 0 starts at term 0.
  void add_segments(const void* terms, const int32_t* ends, int64_t segment_count, void* sums);

  /// Adds terms[i] to sums[indices[i]], in order of i.
  void scatter_add(const void* terms, const int32_t* indices, int64_t count, void* sums);

  /// A scatter_add that other threads may run concurrently on `sums`. The monoid must be idempotent. Writes the indices
  /// whose sum it changed from the identity to `new_indices`, and returns their number.
  int64_t scatter_add_atomic(const void* terms, const int32_t* indices, int64_t count, void* sums,
                             int32_t* new_indices) const {
    return loops_.scatter_add_atomic(terms, indices, count, sums, identity_bits_, new_indices);
  }

  /// The precompiled add_segments, scatter_add and scatter_add_atomic. All are null for an interpreted monoid.
  struct LoopTable {
    void (*add_segments)(const void*, const int32_t*, int64_t, void*) = nullptr;
    void (*scatter_add)(const void*, const int32_t*, int64_t, void*) = nullptr;
    int64_t (*scatter_add_atomic)(const void*, const int32_t*, int64_t, void*, std::uint64_t, int32_t*) = nullptr;
  };

 private:
  HostReducer(Type type, std::uint64_t identity, LoopTable loops, std::shared_ptr<const HostCode> code);

  template <class Bits>
  void interpret_add_segments(const Bits* terms, const int32_t* ends, int64_t segment_count, Bits* sums);
  template <class Bits>
  void interpret_scatter_add(const Bits* terms, const int32_t* indices, int64_t count, Bits* sums);

  Type type_;
  std::uint64_t identity_bits_;
  LoopTable loops_;
  std::shared_ptr<const HostCode> code_;  // This and the following members serve only an interpreted monoid.
  std::optional<Evaluator> add_evaluator_;
  std::vector<std::uint64_t> scanned_terms_;
  std::vector<std::uint8_t> segment_head_flags_;
};

}  // namespace sparsa::detail::semiring_products
