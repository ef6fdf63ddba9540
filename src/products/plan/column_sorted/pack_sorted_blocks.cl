// Packs EntryRuns into the format of multiply_sorted_blocks.cl, which defines the terms. A slot is the index of a run
// in that format before interleaving, where the runs of a lane are consecutive.
//
//   accumulator_offsets        the first accumulator of each row, counted over all blocks
//   block_runs                 the first run of each block, followed by the run count
//   row_blocks, chunk_blocks   the block of each row, and of each chunk
//   run_rows, run_slots        the row and the slot of each run
#include "products/plan/column_sorted/sorted_block_codes.cl"
#include "products/plan/values/interleave.cl"

#define LANES 32
#define CHUNK (LANES * RUNS_PER_LANE)

FUNCTION Long get_code_index(Long slot) {
  return interleave_index(slot / RUNS_PER_LANE, slot % RUNS_PER_LANE, LANES, RUNS_PER_LANE, 4);
}
FUNCTION Long get_step(Long slot) { return slot / CHUNK * RUNS_PER_LANE + slot % RUNS_PER_LANE; }
FUNCTION Int get_lane(Long slot) { return (Int)(slot % CHUNK / RUNS_PER_LANE); }

// Counts the accumulators of each row: one per 2^phase_bits runs, rounded up.
ITEM_KERNEL count_accumulators(Items items, IN(Int) offsets, Long phase_bits, OUT(Int) counts) {
  FOR_EACH (row, items) {
    counts[row] = ((offsets[row + 1] - offsets[row] - 1) >> phase_bits) + 1;
  }
}

// Stores (row, first accumulator, first run) for the first row that starts at or after each multiple of `spacing`
// accumulators.
ITEM_KERNEL find_boundary_candidates(Items items, IN(Int) accumulator_offsets, IN(Int) offsets, Long rows, Long spacing,
                                     OUT(Int) candidates) {
  FOR_EACH (candidate, items) {
    Long row = 0;
    PARTITION_POINT(row, 0, rows, accumulator_offsets[row] < candidate * spacing);
    candidates[3 * candidate] = (Int)row;
    candidates[3 * candidate + 1] = accumulator_offsets[row];
    candidates[3 * candidate + 2] = offsets[row];
  }
}

// Stores the end of each row's accumulators, relative to the row's block.
ITEM_KERNEL find_row_ends(Items items, IN(Int) row_blocks, IN(SortedBlock) blocks, IN(Int) accumulator_offsets,
                          OUT(UShort) row_ends) {
  FOR_EACH (row, items) {
    row_ends[row] = (UShort)(accumulator_offsets[row + 1] - accumulator_offsets[blocks[row_blocks[row]].first_row]);
  }
}

// Makes the (block, column) sort keys. The order within a sector of x does not affect the memory traffic, so the keys
// omit the lowest `ignored_bits` of the column.
ITEM_KERNEL make_block_column_keys(Items items, IN(Int) run_rows, IN(Int) row_blocks, IN(Int) columns,
                                   Long ignored_bits, Long column_bits, OUT(Key) keys) {
  FOR_EACH (run, items) {
    keys[run] = (Key)row_blocks[run_rows[run]] << column_bits | columns[run] >> ignored_bits;
  }
}

// Assigns the sorted runs to slots, so that 32 consecutive runs form one step.
ITEM_KERNEL assign_run_slots(Items items, IN(Key) sorted_keys, IN(Int) order, Long column_bits, IN(SortedBlock) blocks,
                             IN(Int) block_runs, OUT(Int) run_slots) {
  FOR_EACH (i, items) {
    const Long block = sorted_keys[i] >> column_bits;
    const Int index = blocks[block].first_chunk * CHUNK + ((Int)i - block_runs[block]);
    run_slots[order[i]] = index / CHUNK * CHUNK + index % LANES * RUNS_PER_LANE + index % CHUNK / LANES;
  }
}

// Finds each step's base column, and flags the wide steps, whose columns span more than `delta_bits` can represent.
ITEM_KERNEL find_base_columns(Items items, IN(Key) sorted_keys, Long ignored_bits, Long column_bits,
                              IN(Int) chunk_blocks, IN(SortedBlock) blocks, IN(Int) block_runs, Long delta_bits,
                              OUT(Int) base_columns, OUT(Int) is_wide) {
  FOR_EACH (step, items) {
    const Int block = chunk_blocks[step / RUNS_PER_LANE];
    const Long first = block_runs[block] + (step - blocks[block].first_chunk * RUNS_PER_LANE) * LANES;
    const Long last = block_runs[block + 1] - 1;
    const Long lowest = sorted_keys[MIN(first, last)];
    base_columns[step] = (Int)((lowest - ((Long)block << column_bits)) << ignored_bits);
    is_wide[step] = (sorted_keys[MIN(first + LANES - 1, last)] - lowest) << ignored_bits >> delta_bits != 0;
  }
}

// Replaces the base column of each wide step by the complement of its offset in explicit_columns.
ITEM_KERNEL link_explicit_columns(Items items, IN(Int) wide_steps, OUT(Int) base_columns) {
  FOR_EACH (i, items) {
    base_columns[wide_steps[i]] = ~(Int)(i * LANES);
  }
}

ITEM_KERNEL write_padding(Items items, OUT(UInt) codes) {
  FOR_EACH (slot, items) {
    codes[slot] = ~0U << ACCUMULATOR_SHIFT;
  }
}

// Writes each run's code. Its phase is the number of earlier runs that use the same accumulator in the same round. A
// round has `round_chunks` chunks, and `last_phases` receives its highest phase at the index of its first chunk.
ITEM_KERNEL write_block_codes(Items items, IN(Int) run_rows, IN(Int) offsets, IN(Int) columns, IN(Int) run_slots,
                              IN(Int) row_blocks, IN(SortedBlock) blocks, IN(Int) accumulator_offsets,
                              IN(Int) base_columns, Long round_chunks, Long delta_bits, OUT(UInt) codes,
                              OUT(Int) explicit_columns, OUT(Int) last_phases) {
  FOR_EACH (run, items) {
    const Int row = run_rows[run];
    const SortedBlock block = blocks[row_blocks[row]];
    const Int accumulator_count = accumulator_offsets[row + 1] - accumulator_offsets[row];
    const Int slot = run_slots[run];
    const Int round = slot / CHUNK - (slot / CHUNK - block.first_chunk) % (Int)round_chunks;
    Int phase = 0;
    for (Long earlier = run - accumulator_count; earlier >= offsets[row]; earlier -= accumulator_count) {
      phase += (UInt)(run_slots[earlier] / CHUNK - round) < round_chunks;
    }
    atomic_update_max(last_phases + round, phase);
    const UInt accumulator =
        accumulator_offsets[row] - accumulator_offsets[block.first_row] + ((Int)run - offsets[row]) % accumulator_count;
    const Int base_column = base_columns[get_step(slot)];
    if (base_column < 0) explicit_columns[~base_column + get_lane(slot)] = columns[run];
    codes[get_code_index(slot)] = accumulator << ACCUMULATOR_SHIFT | (UInt)phase << delta_bits |
                                  (UInt)(base_column < 0 ? 0 : columns[run] - base_column);
  }
}

// Decodes the row and column of each slot. Padding gets the row `row_count`, so that it sorts last.
ITEM_KERNEL locate_block_slots(Items items, IN(Int) chunk_blocks, IN(SortedBlock) blocks, IN(UShort) row_ends,
                               Long row_count, IN(UInt) codes, IN(Int) base_columns, IN(Int) explicit_columns,
                               Long delta_bits, OUT(Int) rows, OUT(Int) columns) {
  FOR_EACH (slot, items) {
    const Int block = chunk_blocks[slot / CHUNK];
    const Int end_row = blocks[block + 1].first_row;
    const UInt code = codes[get_code_index(slot)];
    Long row = 0;
    PARTITION_POINT(row, blocks[block].first_row, end_row, row_ends[row] <= decode_accumulator(code));
    rows[slot] = (Int)(row < end_row ? row : row_count);
    columns[slot] = decode_column(code, base_columns[get_step(slot)], explicit_columns, get_lane(slot), delta_bits);
  }
}

// Makes the (row, column) keys that define the order of the source map.
ITEM_KERNEL make_source_keys(Items items, IN(Int) rows, IN(Int) columns, Long column_bits, OUT(Long) keys) {
  FOR_EACH (i, items) {
    keys[i] = (Long)rows[i] << column_bits | columns[i];
  }
}

// Sets *is_unordered unless the keys are strictly increasing.
ITEM_KERNEL check_key_order(Items items, IN(Long) keys, OUT(Int) is_unordered) {
  FOR_EACH (i, items) {
    atomic_set_bits(is_unordered, keys[i] >= keys[i + 1]);
  }
}

ITEM_KERNEL fill_run_indices(Items items, OUT(Int) indices) {
  FOR_EACH (run, items) {
    indices[run] = (Int)run;
  }
}

ITEM_KERNEL scatter_sources(Items items, IN(Int) sources, IN(Int) run_slots, OUT(Int) slot_sources) {
  FOR_EACH (run, items) {
    slot_sources[run_slots[run]] = sources[run];
  }
}
