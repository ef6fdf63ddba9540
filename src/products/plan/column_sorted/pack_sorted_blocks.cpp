#include <algorithm>

#include "device/primitives/primitives.hpp"
#include "products/plan/column_sorted/sorted_blocks.hpp"

namespace sparsa::detail::planning {
namespace {

constexpr int ignored_column_bits = 2;

Array compute_source_keys(const SortedBlocks& packed, const Array& rows, const Array& columns) {
  Array keys = Array::uninitialized(Type::int64, rows.size(), rows.device());
  make_sorted_block_program(rows.device())
      .for_each("make_source_keys", keys.size(), rows, columns, ceil_log2(packed.column_bound), keys);
  return keys;
}

/// Returns the slots of all runs, without the padding, sorted by row and then by column.
Array sort_slots_by_coordinates(const SortedBlocks& packed, const Device& device) {
  const SlotCoordinates slots = locate_slots(packed, device);
  const int bits = ceil_log2(packed.column_bound) + ceil_log2(packed.row_ends.size() + 1);
  return sort(compute_source_keys(packed, slots.rows, slots.columns), bits).order.slice(0, packed.run_count);
}

/// Builds the source map in (row, column) order. In slot order, the sources would be random and take 4 bytes each. The
/// permutation between the two orders is recomputed from the codes when it is needed.
PackedValues build_source_map(const RowPartition& partition, const EntryRuns& runs, const SortedBlocks& packed,
                              const Array& run_rows, Array run_slots) {
  const Device& device = runs.device();
  const Program program = make_sorted_block_program(device);
  Array sources = runs.sources;
  if (sources.type() == Type::none) {
    sources = Array::uninitialized(Type::int32, runs.size(), device);
    program.for_each("fill_run_indices", runs.size(), sources);
  }
  // The runs are usually in (row, column) order already, which avoids a sort.
  const Array is_unordered = Array::zeros(Type::int32, 1, device);
  program.for_each("check_key_order", runs.size() - 1, compute_source_keys(packed, run_rows, runs.columns),
                   is_unordered);
  if (read_index(is_unordered, 0) != 0) {
    const Array slot_sources = Array::uninitialized(Type::int32, packed.codes.size(), device);
    program.for_each("scatter_sources", runs.size(), sources, run_slots, slot_sources);
    run_slots = sort_slots_by_coordinates(packed, device);
    sources = gather_elements(slot_sources, run_slots);
  }
  PackedValues values(partition, sources, {warp_size, SortedBlocks::runs_per_lane, true});
  values.set_slot_permutation({packed.codes.size(), run_slots, [packed](const Device& target_device) {
                                 return sort_slots_by_coordinates(packed, target_device);
                               }});
  return values;
}

}  // namespace

Program make_sorted_block_program(const Device& device, Type key_type) {
  return {device, kernels::pack_sorted_blocks, {{{"Key", key_type}}, {{"RUNS_PER_LANE", SortedBlocks::runs_per_lane}}}};
}

std::pair<SortedBlocks, PackedValues> pack_sorted_blocks(const RowPartition& partition, const PanelSplit& split,
                                                         const SortedBlockPartition& block_partition,
                                                         const Tuning& tuning) {
  const EntryRuns& runs = split.rows;
  const Device& device = runs.device();
  const auto allocate_int32 = [&](int64_t size) { return Array::uninitialized(Type::int32, size, device); };
  SortedBlocks packed;
  packed.group_size = tuning.sorted_block_group_size;
  packed.delta_bits = block_partition.delta_bits();
  packed.run_count = runs.size();
  packed.column_bound = split.workspace_start + split.workspace_size();

  // The two fields of each SortedBlock: its first row and its first chunk.
  std::vector<int32_t> fields;
  std::vector<int32_t> first_runs;
  int64_t chunks = 0;
  SortedBlockPartition::Boundary previous = block_partition.starts[0];
  for (const SortedBlockPartition::Boundary& start : block_partition.starts) {
    chunks += divide_up(start.run - previous.run, warp_size * SortedBlocks::runs_per_lane);
    packed.max_accumulators = std::max<int64_t>(packed.max_accumulators, start.accumulator - previous.accumulator);
    fields.insert(fields.end(), {start.row, static_cast<int32_t>(chunks)});
    first_runs.push_back(start.run);
    previous = start;
  }
  packed.blocks = Array::copy_of(fields, device);
  const Array block_runs = Array::copy_of(first_runs, device);
  const auto expand_field = [&](int field, int64_t size) {
    return expand_offsets(packed.blocks.slice(field, packed.count() + 1, 2).copy(device), size, Type::int32);
  };
  const Array row_blocks = expand_field(0, runs.rows());
  const Array run_rows = expand_offsets(runs.offsets, runs.size(), Type::int32);

  const int column_bits = std::max(ceil_log2(packed.column_bound) - ignored_column_bits, 0);
  const int key_bits = column_bits + ceil_log2(packed.count());
  const Type key_type = key_bits < 32 ? Type::int32 : Type::int64;
  const Program program = make_sorted_block_program(device, key_type);
  const Array run_slots = allocate_int32(runs.size());
  const int64_t steps = chunks * SortedBlocks::runs_per_lane;
  const Array is_wide = allocate_int32(steps + 1);
  packed.base_columns = allocate_int32(steps);
  {
    const Array keys = Array::uninitialized(key_type, runs.size(), device);
    program.for_each("make_block_column_keys", keys.size(), run_rows, row_blocks, runs.columns, ignored_column_bits,
                     column_bits, keys);
    const Sorted sorted = sort(keys, key_bits);
    program.for_each("assign_run_slots", keys.size(), sorted.keys, sorted.order, column_bits, packed.blocks, block_runs,
                     run_slots);
    program.for_each("find_base_columns", steps, sorted.keys, ignored_column_bits, column_bits, expand_field(1, chunks),
                     packed.blocks, block_runs, packed.delta_bits, packed.base_columns, is_wide);
  }
  const Array wide_steps = compact(is_wide).positions;
  program.for_each("link_explicit_columns", wide_steps.size(), wide_steps, packed.base_columns);
  packed.explicit_columns = Array::zeros(Type::int32, wide_steps.size() * warp_size, device);

  packed.row_ends = Array::uninitialized(Type::int16, runs.rows(), device);
  program.for_each("find_row_ends", runs.rows(), row_blocks, packed.blocks, block_partition.accumulator_offsets,
                   packed.row_ends);
  packed.codes = allocate_int32(steps * warp_size);
  packed.last_phases = Array::zeros(Type::int32, chunks, device);
  program.for_each("write_padding", packed.codes.size(), packed.codes);
  program.for_each("write_block_codes", runs.size(), run_rows, runs.offsets, runs.columns, run_slots, row_blocks,
                   packed.blocks, block_partition.accumulator_offsets, packed.base_columns,
                   packed.group_size / warp_size, packed.delta_bits, packed.codes, packed.explicit_columns,
                   packed.last_phases);
  return {packed, build_source_map(partition, runs, packed, run_rows, run_slots)};
}

SlotCoordinates locate_slots(const SortedBlocks& blocks, const Device& device) {
  const int64_t count = blocks.codes.size();
  const Array first_chunks = blocks.blocks.to(device).slice(1, blocks.count() + 1, 2).copy(device);
  SlotCoordinates slots{Array::uninitialized(Type::int32, count, device),
                        Array::uninitialized(Type::int32, count, device)};
  make_sorted_block_program(device).for_each(
      "locate_block_slots", count, expand_offsets(first_chunks, blocks.last_phases.size(), Type::int32), blocks.blocks,
      blocks.row_ends, blocks.row_ends.size(), blocks.codes, blocks.base_columns, blocks.explicit_columns,
      blocks.delta_bits, slots.rows, slots.columns);
  return slots;
}

}  // namespace sparsa::detail::planning
