#pragma once

#include <memory>
#include <string>
#include <vector>

#include "products/plan/row_partition.hpp"
#include "products/plan/tuning.hpp"
#include "products/plan/values/packed_values.hpp"
#include "products/product.hpp"

namespace sparsa::detail::planning {

/// The packed representation of one RowPartition, with its product kernel.
class Layout {
 public:
  virtual ~Layout() = default;

  /// Computes `product`, whose y covers only the rows of the partition. On the CPU, x must be contiguous.
  virtual void multiply(const Product& product) const = 0;

  /// The value arrays that PackedValues::update must fill.
  [[nodiscard]] virtual std::vector<PackedValues*> values() = 0;

  /// Writes the row, column and value of each entry to `entries`, at the entry's index in the original value array.
  virtual void unpack(const UnpackedEntries& entries) const = 0;

  [[nodiscard]] virtual int64_t nbytes() const = 0;
  [[nodiscard]] virtual std::string describe() const = 0;
};

/// Returns the diagonal layout, or null unless the entries densely fill a few diagonals and have no duplicates.
std::unique_ptr<Layout> try_diagonal_layout(const RowPartition& partition, const Tuning& tuning);

/// Returns the general CPU layout, which accepts any partition.
std::unique_ptr<Layout> plan_host_tiles(const RowPartition& partition, const Tuning& tuning);

/// Returns the general GPU layout, which accepts any partition. `value_type` is the type of the matrix values, and
/// `packed_type` is the narrowest type that represents the current values exactly.
std::unique_ptr<Layout> plan_gpu_layout(const RowPartition& partition, const Tuning& tuning, Type value_type,
                                        Type packed_type);

}  // namespace sparsa::detail::planning
