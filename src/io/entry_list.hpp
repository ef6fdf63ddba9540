#pragma once

#include <functional>
#include <span>

#include "core/integers.hpp"
#include "sparsa/formats/matrix.hpp"

namespace sparsa::detail::io {

/// A host array that grows by mremap, without a copy. Readers extend it as data arrives, so that memory use depends on
/// the content of a file and not on the sizes in its header.
class GrowingArray {
 public:
  explicit GrowingArray(Type type) : type_(type) {}

  /// Sets the element count. Invalidates earlier views, because the mapping may move.
  void resize(int64_t size);

  /// Returns an Array that shares the ownership of the memory.
  [[nodiscard]] Array view() const;
  [[nodiscard]] Type type() const { return type_; }

 private:
  struct Mapping {
    Mapping() = default;
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    void* address = nullptr;
    int64_t bytes = 0;
  };

  Type type_;
  int64_t size_ = 0;
  std::shared_ptr<Mapping> mapping_ = std::make_shared<Mapping>();
};

/// Growable COO arrays, in file order. Indices are int32 until one requires int64.
class EntryList {
 public:
  explicit EntryList(Type value_type) : values_(value_type) {}

  [[nodiscard]] int64_t size() const { return size_; }

  /// Sets the entry count to `size`, and widens the index type if `max_index` requires it.
  void resize(int64_t size, int64_t max_index);

  /// Removes all entries, and keeps the capacity.
  void clear() { resize(0, 0); }

  /// Overwrites the entries from index `first` on. Threads may write disjoint ranges concurrently. `values` points to
  /// `rows.size()` elements of the list's value type.
  void set_entries(int64_t first, std::span<const int64_t> rows, std::span<const int64_t> columns,
                   const void* values) const;

  /// How the value of (j, i) is derived from that of (i, j).
  enum class TransposedValue : std::uint8_t { same, negated, conjugated };

  /// Appends (j, i) for each off-diagonal entry (i, j). If the list already has both, instead calls
  /// `on_listed_pair(row, column, values_are_equal)` once, with row < column.
  void add_transposed_entries(TransposedValue transposed_value,
                              const std::function<void(int64_t, int64_t, bool)>& on_listed_pair);

  /// Returns a COO matrix that shares the list's memory.
  [[nodiscard]] Matrix view_as_coo(Shape shape) const;

  /// Returns a COO view for use before the shape is known: a square matrix that is large enough for every index.
  [[nodiscard]] Matrix view_as_batch() const { return view_as_coo({max_index_ + 1, max_index_ + 1}); }

 private:
  template <class Index, class T>
  void add_typed_transposed_entries(TransposedValue transposed_value,
                                    const std::function<void(int64_t, int64_t, bool)>& on_listed_pair);

  int64_t size_ = 0;
  int64_t max_index_ = 0;
  GrowingArray rows_{Type::int32};
  GrowingArray columns_{Type::int32};
  GrowingArray values_;
};

}  // namespace sparsa::detail::io
