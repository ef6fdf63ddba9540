#pragma once

#include <optional>

#include "device/program.hpp"
#include "products/plan/panels/panels.hpp"
#include "products/plan/passes/product_pass.hpp"

namespace sparsa::detail::planning {

/// The boundaries of the column-sorted row blocks, and the bit widths of their codes. multiply_sorted_blocks.cl defines
/// the terms.
struct SortedBlockPartition {
  /// The first row, accumulator and run of a block.
  struct Boundary {
    int32_t row;
    int32_t accumulator;
    int32_t run;
  };

  int phase_bits = 0;            ///< An accumulator receives at most 2^phase_bits runs.
  Array accumulator_offsets;     ///< The first accumulator of each row, counted over all blocks.
  std::vector<Boundary> starts;  ///< One per block, followed by the totals.

  [[nodiscard]] int delta_bits() const { return 17 - phase_bits; }
};

/// Divides split.rows into blocks. Returns nothing if the runs are too sparse over the columns for short deltas, or if
/// a row needs too many accumulators. `split` must have no hot columns.
std::optional<SortedBlockPartition> partition_sorted_blocks(const PanelSplit& split, const Tuning& tuning);

/// The index arrays of the format of multiply_sorted_blocks.cl. The values are in a PackedValues object.
struct SortedBlocks {
  static constexpr int64_t runs_per_lane = 4;

  int group_size = 0;
  int delta_bits = 0;
  int64_t max_accumulators = 0;  ///< The maximum over all blocks.
  Array blocks;                  ///< The first row and first chunk of each block, followed by the totals.
  Array row_ends;                ///< The end of each row's accumulators, relative to its block.
  Array codes;
  Array base_columns;      ///< One per step.
  Array explicit_columns;  ///< The columns of the steps that are too wide for deltas.
  Array last_phases;       ///< The highest phase of each round, at the index of its first chunk.

  int64_t run_count = 0;
  int64_t column_bound = 0;  ///< All columns, including those of the workspace, are below this bound.

  [[nodiscard]] int64_t count() const { return blocks.size() / 2 - 1; }
  [[nodiscard]] int64_t nbytes() const {
    return blocks.nbytes() + row_ends.nbytes() + codes.nbytes() + base_columns.nbytes() + explicit_columns.nbytes() +
           last_phases.nbytes();
  }
};

/// Packs split.rows, and builds the source map of their values.
std::pair<SortedBlocks, PackedValues> pack_sorted_blocks(const RowPartition& partition, const PanelSplit& split,
                                                         const SortedBlockPartition& block_partition,
                                                         const Tuning& tuning);

/// Decodes the row and column of each value slot.
SlotCoordinates locate_slots(const SortedBlocks& blocks, const Device& device);

/// Returns the kernels of pack_sorted_blocks.cl, compiled for sort keys of `key_type`.
Program make_sorted_block_program(const Device& device, Type key_type = Type::int32);

std::unique_ptr<ProductPass> make_sorted_block_pass(std::pair<SortedBlocks, PackedValues> packed);

}  // namespace sparsa::detail::planning
