#pragma once

#include <span>

#include "formats/vector_storage.hpp"

namespace sparsa::detail::masked_operations {

/// The vector indices that an element-wise operation visits: either all of them, or an explicit list. Loop item i
/// visits the i-th index. This class is the only code in which dense or sparse storage determines the amount of work.
class IterationDomain {
 public:
  /// All indices of `prototype`.
  static IterationDomain all(const Vector& prototype) { return {prototype, {}, prototype.size()}; }

  /// A domain that includes the stored entries of all `vectors`. It is dense if one of them is, or if a list would be
  /// too long to save work.
  static IterationDomain cover(std::span<const Vector> vectors);
  static IterationDomain cover(const Vector& vector) { return cover({&vector, 1}); }

  [[nodiscard]] bool is_sparse() const { return indices_.type() != Type::none; }
  [[nodiscard]] const DeferredCount& count() const { return count_; }

  /// The vector index that the current item visits.
  [[nodiscard]] Expression index() const { return is_sparse() ? load(indices_, item()) : item(); }

  /// The element of `vector` at index().
  [[nodiscard]] Expression element(const Vector& vector) const;

  /// Evaluates `value` for each item. Returns a vector with those results at the visited indices, and `fill` elsewhere.
  [[nodiscard]] VectorStorage tabulate_vector(const Expression& value, Scalar fill, const Device& device) const;

 private:
  IterationDomain(const Vector& prototype, Array indices, DeferredCount count, bool is_sorted = false)
      : size_(prototype.size()), indices_(std::move(indices)), count_(std::move(count)), is_sorted_(is_sorted) {}

  int64_t size_;
  Array indices_;
  DeferredCount count_;
  bool is_sorted_;
};

/// Throws InvalidArgument unless both vectors have the same size and device.
void check_same_size_and_device(std::string_view operation, const Vector& first, const Vector& second);

}  // namespace sparsa::detail::masked_operations
