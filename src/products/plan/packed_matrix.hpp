#pragma once

#include <vector>

#include "device/workspace.hpp"
#include "products/plan/layout.hpp"

namespace sparsa::detail::planning {

/// A matrix stored as one Layout per RowPartition. Transposition and conjugation are handled by Plan and PlanState.
class PackedMatrix {
 public:
  /// The limit leaves part of the 31-bit column range for the extra columns that panels append (see panels.hpp).
  static constexpr int64_t max_columns = 1'500'000'000;

  /// Packs `a` on the device of its pattern, and synchronizes. The values may be on any device.
  PackedMatrix(const IndirectValues& a, const Tuning& tuning);

  void multiply(const Product& product) const;

  [[nodiscard]] std::vector<PackedValues*> values();

  /// Reconstructs the matrix on `device`'s stream, with the pattern as COO in the order of the original values.
  [[nodiscard]] IndirectValues unpack(const Device& device) const;

  [[nodiscard]] int64_t value_count() const { return value_count_; }
  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] int64_t nnz() const { return nnz_; }
  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] int64_t nbytes() const;
  [[nodiscard]] std::string describe() const;

 private:
  struct PackedPartition {
    int64_t first_row;
    int64_t rows;
    bool continues_rows;
    std::unique_ptr<Layout> layout;
  };

  Shape shape_;
  int64_t nnz_;
  int64_t value_count_;
  Type type_;
  std::vector<PackedPartition> partitions_;
  Workspace contiguous_x_;
};

}  // namespace sparsa::detail::planning
