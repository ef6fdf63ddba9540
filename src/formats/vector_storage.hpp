#pragma once

#include "expressions/loop.hpp"
#include "sparsa/formats/vector.hpp"
#include "sparsa/operators/function.hpp"

namespace sparsa::detail {

/// The data of a Vector. Sparse arrays are immutable once written, so vectors may share them.
struct VectorStorage {
  int64_t size;
  Scalar fill;         ///< Rounded to the element type.
  Array values;        ///< All elements if dense, and otherwise one per index.
  Array indices = {};  ///< Distinct indices if sparse, and otherwise an array without a type.

  /// In sparse storage, the number of elements of `indices` and `values` in use. The rest is spare capacity.
  DeferredCount count = {};

  /// Whether `count` is exactly the number of elements that differ from the fill.
  bool is_count_exact = false;
  bool is_sorted = false;

  [[nodiscard]] bool is_sparse() const { return indices.type() != Type::none; }
  [[nodiscard]] Type type() const { return values.type(); }
  [[nodiscard]] const Device& device() const { return values.device(); }
  [[nodiscard]] Expression fill_constant() const { return constant(fill, type()); }

  /// Returns this storage with the arrays sliced to `count` elements. Waits for the count.
  [[nodiscard]] VectorStorage trimmed() const;

  /// Returns this storage trimmed, and with ascending indices.
  [[nodiscard]] VectorStorage sorted() const;

  /// Returns all elements as a dense array, which is `values` itself if the storage is dense.
  [[nodiscard]] Array elements() const;

  /// Returns an expression for the element at `index`. In sparse storage, it performs a binary search.
  [[nodiscard]] Expression at(const Expression& index) const;

  /// Counts the elements that satisfy `condition`, including implicit ones.
  [[nodiscard]] int64_t count_where(const Function& condition) const;

  /// Returns sparse storage with the elements that satisfy `condition`, of which there must be at most `max_count`. All
  /// other elements become `new_fill`.
  [[nodiscard]] VectorStorage extract_sparse(const Function& condition, Scalar new_fill, int64_t max_count) const;
};

/// Returns a predicate that tests whether an element of `type` differs from `number`. Two NaNs compare equal.
Function differs_from(Scalar number, Type type);

/// Whether sparse storage is cheaper than dense storage, which holds up to a density of 1/8.
constexpr bool prefers_sparse_storage(int64_t entry_count, int64_t size) { return entry_count <= size / 8; }

}  // namespace sparsa::detail
