#pragma once

#include <functional>
#include <string>
#include <vector>

#include "device/program.hpp"
#include "products/plan/row_partition.hpp"

namespace sparsa::detail::planning {

/// Returns the narrowest type that represents all `values` exactly, or Type::none if they are all 1.
Type find_narrowest_type(const Array& values);

/// The memory order of a layout's value slots. interleave.cl has a diagram.
struct SlotGeometry {
  int64_t lanes = 0;
  int64_t width = 0;           ///< Slots per lane.
  bool is_vectorized = false;  ///< Whether a lane loads up to 16 bytes at a time, instead of single elements.

  /// The number of elements of `type` per load.
  [[nodiscard]] int64_t packet(Type type) const;
};

/// The COO arrays that unpacking a plan fills, in the order of the original value array.
struct UnpackedEntries {
  Array rows;
  Array columns;
  Array values;
};

/// Maps the slots of a source map to those of a layout that stores its values in a different order.
struct SlotPermutation {
  int64_t count = 0;   ///< The layout's slot count, or 0 if there is no permutation.
  Array cached_slots;  ///< The permutation. It is large, so the first update releases it.
  std::function<Array(const Device&)> recompute;
};

/// The packed values of a layout, and the source map that gives each slot's index in the original value array. A slot
/// is a storage position in the layout, which holds a matrix value or a constant 0 or 1.
class PackedValues {
 public:
  PackedValues() = default;

  /// `sources` holds, for each slot, an entry index within `partition` or a constant of sources.cl. If `samples` gives
  /// one entry for each slot of a lane, values that are equal in all lanes are stored only once.
  PackedValues(const RowPartition& partition, const Array& sources, SlotGeometry geometry, const Array& samples = {});

  /// Stores the value of sources[i] in the slot that `slots` maps i to. All other slots are left undefined.
  void set_slot_permutation(SlotPermutation slots) { permutation_ = std::move(slots); }

  /// Packs the whole matrix's `values`, which may be on any device, as `type` into all `targets`, on `device`'s stream.
  /// A packed array is reallocated only if its encoding changes. The work is complete on return.
  static void update(const std::vector<PackedValues*>& targets, const Array& values, Type type, const Device& device);

  /// Writes this layout's entries to `entries`, given each slot's row within the partition and its column.
  void unpack(const Array& slot_rows, const Array& slot_columns, const UnpackedEntries& entries) const;

  /// The packed values. The array has no type if all values are 1.
  [[nodiscard]] const Array& array() const { return packed_; }
  /// Whether all lanes have the same values, so that array() holds only one lane's.
  [[nodiscard]] bool is_lane_constant() const { return is_lane_constant_; }
  [[nodiscard]] int64_t slots() const { return slots_; }
  [[nodiscard]] int64_t nbytes() const;
  [[nodiscard]] std::string describe() const;

 private:
  class Update;

  [[nodiscard]] int64_t segments() const { return segment_starts_.size() - 1; }
  template <class... Args>
  void for_each_slot(const Program& program, const char* kernel, const Args&... args) const;
  void reserve(Type type, int64_t size, const Device& device);

  [[nodiscard]] Array get_slot_permutation(const Device& device) const;

  SlotGeometry geometry_;
  SlotPermutation permutation_;
  int64_t first_row_ = 0;
  int64_t slots_ = 0;
  Array opcodes_;  // With segment_starts_, the source map of source_map.cl.
  Array segment_starts_;
  Array batch_masks_;  // See pack_values.cl. Computed when values first arrive in batches.
  Array samples_;
  Array packed_;
  bool is_lane_constant_ = false;
};

}  // namespace sparsa::detail::planning
