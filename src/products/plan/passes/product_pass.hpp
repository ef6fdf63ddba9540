#pragma once

#include "products/plan/layout.hpp"

namespace sparsa::detail::planning {

/// The columns that a pass can read past the end of x. panels.hpp has a diagram.
struct ExtraColumns {
  int64_t start = 0;  ///< The column of the workspace's first element.
  Array workspace;
  int64_t hot_columns = 0;             ///< The number of copies of hot columns at the start of the workspace.
  bool has_partial_sums = true;        ///< Whether the pass may read zeros or segment sums.
  bool follows_staged_panels = false;  ///< Whether the previous kernel staged panels in shared memory.
};

/// The row and column of each value slot.
struct SlotCoordinates {
  Array rows;
  Array columns;
};

/// EntryRuns in a packed GPU format, with the kernel that multiplies them in one launch. The implementations are in
/// tiles/ and column_sorted/.
class ProductPass {
 public:
  explicit ProductPass(PackedValues packed) : values(std::move(packed)) {}
  virtual ~ProductPass() = default;

  virtual void multiply(const Product& product, const ExtraColumns& extra) const = 0;

  /// Decodes the coordinates of all slots, for unpacking.
  [[nodiscard]] virtual SlotCoordinates locate_slots(const Device& device) const = 0;
  [[nodiscard]] virtual int64_t nbytes() const = 0;
  [[nodiscard]] virtual std::string describe() const = 0;

  PackedValues values;
};

}  // namespace sparsa::detail::planning
