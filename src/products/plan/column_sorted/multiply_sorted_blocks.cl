// y = alpha A x + beta y for matrices with scattered columns. A group keeps the sums of many thousands of rows in
// shared memory, and processes their entries in column order. A warp's loads of x thus share cache lines, and all
// groups sweep over x at the same time.
//
//   block         whole rows, with their entries sorted by column; the work of one group
//   round         one chunk for each warp
//   chunk         RUNS_PER_LANE steps
//   step          32 entries (runs of length 1), one per lane, whose columns are deltas from the step's base column
//   accumulator   a partial sum in shared memory; a row distributes its entries round-robin over one or more
//   code          | accumulator: 15 bits | phase: 17 - DELTA_BITS | column delta: DELTA_BITS |
//
// Entries of one round that add to the same accumulator have different conflict phases, which barriers separate. The
// kernel therefore needs no atomics, and its summation order is fixed.
#include "products/plan/column_sorted/sorted_block_codes.cl"
#include "products/plan/passes/operands.cl"

#define CHUNK (WARP_SIZE * RUNS_PER_LANE)
#define ROW_BATCH 8
#define VALUE_WORDS (RUNS_PER_LANE * Value_BYTES / 4)

typedef struct {
  UInt codes[RUNS_PER_LANE];
  Int base_columns[RUNS_PER_LANE];
} ChunkIndices;

typedef struct {
  UInt codes[RUNS_PER_LANE];
  Scalar x[RUNS_PER_LANE];
  UInt partial_sum_mask;  // Bit k is set if x[k] is a partial sum, which must not be multiplied.
  union {
    Value at[RUNS_PER_LANE];
    UInt words[VALUE_WORDS + !HAS_VALUES];
  } values;
} ChunkOperands;

FUNCTION void load_indices(GLOBAL const UInt* codes, GLOBAL const Int* base_columns, Long chunk,
                           ChunkIndices* indices) {
  load_interleaved(codes, chunk, indices->codes, RUNS_PER_LANE);
  UNROLL
  for (Int k = 0; k < RUNS_PER_LANE; k += 4)
    load_streaming(base_columns + chunk * RUNS_PER_LANE + k, (UInt*)indices->base_columns + k, 4);
}

// Loads a lane's matrix values for `chunk`, and gathers the elements of x that `indices` refer to.
FUNCTION void load_chunk_operands(Context context, const ChunkIndices* indices, GLOBAL const Int* explicit_columns,
                                  GLOBAL const UInt* values, Long chunk, ExtendedVector input, PartialSumBounds bounds,
                                  ChunkOperands* operands) {
  load_interleaved(values, chunk, operands->values.words, VALUE_WORDS);
  operands->partial_sum_mask = 0;
  UNROLL
  for (Int k = 0; k < RUNS_PER_LANE; ++k) {
    const UInt column = decode_column(indices->codes[k], indices->base_columns[k], explicit_columns,
                                      thread_id() % WARP_SIZE, DELTA_BITS);
    operands->codes[k] = indices->codes[k];
    operands->x[k] = load_operand(context, input, column);
    operands->partial_sum_mask |= is_partial_sum(bounds, column) << k;
  }
}

FUNCTION Scalar sum_accumulators(Context context, SHARED const Scalar* accumulators, Int accumulator, Int end) {
  Scalar sum = accumulators[accumulator++];
  // Unrolled by four, so that the loads of a long row overlap.
  NO_UNROLL
  for (; accumulator + 4 <= end; accumulator += 4) {
    sum = add(sum, add(add(accumulators[accumulator], accumulators[accumulator + 1]),
                       add(accumulators[accumulator + 2], accumulators[accumulator + 3])));
  }
  NO_UNROLL
  for (; accumulator < end; ++accumulator) sum = add(sum, accumulators[accumulator]);
  return sum;
}

// Sums the accumulators of the rows [first_row, end_row), and stores the results to y. No other group is resident to
// hide the latency, so each thread issues ROW_BATCH loads at a time.
FUNCTION void store_rows(Context context, GLOBAL const UShort* row_ends, Int first_row, Int end_row,
                         SHARED const Scalar* accumulators, Int first_accumulator, Scalar alpha, Scalar beta,
                         GLOBAL Scalar* y, Long y_stride) {
  NO_UNROLL
  for (Int first = first_row + thread_id(); first < end_row; first += ROW_BATCH * GROUP_SIZE) {
    Int begins[ROW_BATCH];
    Int ends[ROW_BATCH];
    UNROLL
    for (Int k = 0; k < ROW_BATCH; ++k) {
      const Int row = MIN(first + k * GROUP_SIZE, end_row - 1);
      begins[k] = row > first_row ? row_ends[row - 1] : first_accumulator;
      ends[k] = row_ends[row];
    }
    UNROLL
    for (Int k = 0; k < ROW_BATCH; ++k) {
      const Int row = first + k * GROUP_SIZE;
      if (row >= end_row) break;
      store_result(&ELEMENT(y, row), alpha,
                   sum_accumulators(context, accumulators, begins[k] - first_accumulator, ends[k] - first_accumulator),
                   beta);
    }
  }
}

// Processes one block per group. row_ends[row] is the end of the row's accumulators within its block. `last_phases`
// holds the highest phase of each round at the round's first chunk. `capacity` is the number of accumulators that fit
// in shared memory. operands.cl describes the workspace.
GROUP_KERNEL multiply_sorted_blocks(IN(SortedBlock) blocks, IN(UShort) row_ends, IN(UInt) codes, IN(Int) base_columns,
                                    IN(Int) explicit_columns, IN(Int) last_phases, IN_UNTYPED(UInt) values,
                                    Long capacity, Scalar alpha, IN(Scalar) x, Long x_stride, Long x_size,
                                    IN(Scalar) workspace, Long workspace_start, Long workspace_size, Scalar beta,
                                    OUT(Scalar) y, Long y_stride, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  SHARED Scalar* accumulators = (SHARED Scalar*)group_memory;
  const SortedBlock block = blocks[group_id()];
  const SortedBlock next = blocks[group_id() + 1];
  const Int last_chunk = next.first_chunk - 1;
  const Int warp_index = thread_id() / WARP_SIZE;
  const PartialSumBounds bounds = {(UInt)x_size, 0, 0};
  ExtendedVector input = {x, x_stride, (UInt)x_size, workspace, (UInt)workspace_start, (UInt)workspace_size};

  // With a wider vector type than the plan was made for, the accumulators may not all fit. The block is then traversed
  // once for each range of rows that does fit.
  NO_UNROLL
  for (Int first_row = block.first_row, first_accumulator = 0; first_row < next.first_row;) {
    Long end_row = next.first_row;
    if (!BLOCKS_FIT)
      PARTITION_POINT(end_row, first_row, next.first_row, row_ends[end_row] - first_accumulator <= capacity);
    const UInt accumulator_count = row_ends[end_row - 1] - first_accumulator;

    // A software pipeline: while round r is summed, the operands of round r + 1 and the indices of round r + 2 load.
    ChunkIndices indices;
    ChunkOperands operands;
    load_indices(codes, base_columns, MIN(block.first_chunk + warp_index, last_chunk), &indices);
    for (UInt accumulator = thread_id(); accumulator < accumulator_count; accumulator += GROUP_SIZE)
      accumulators[accumulator] = zero();
    wait_for_input(&input);
    load_chunk_operands(context, &indices, explicit_columns, values, MIN(block.first_chunk + warp_index, last_chunk),
                        input, bounds, &operands);
    load_indices(codes, base_columns, MIN(block.first_chunk + warp_index + WARPS, last_chunk), &indices);
    Int next_last_phase = last_phases[block.first_chunk];
    group_barrier();

    NO_UNROLL
    for (Int round = block.first_chunk; round <= last_chunk; round += WARPS) {
      const Int chunk = round + warp_index;
      const Int last_phase = next_last_phase;
      Scalar terms[RUNS_PER_LANE];
      UInt targets[RUNS_PER_LANE];
      Int phases[RUNS_PER_LANE];
      UNROLL
      for (Int k = 0; k < RUNS_PER_LANE; ++k) {
        terms[k] = operands.partial_sum_mask >> k & 1 ? operands.x[k] : term(operands.values.at[k], operands.x[k]);
        targets[k] = decode_accumulator(operands.codes[k]) - first_accumulator;
        phases[k] =
            chunk <= last_chunk && targets[k] < accumulator_count ? decode_phase(operands.codes[k], DELTA_BITS) : -1;
      }
      load_chunk_operands(context, &indices, explicit_columns, values, MIN(chunk + WARPS, last_chunk), input, bounds,
                          &operands);
      load_indices(codes, base_columns, MIN(chunk + 2 * WARPS, last_chunk), &indices);
      next_last_phase = last_phases[MIN(round + WARPS, last_chunk)];

      NO_UNROLL
      for (Int phase = 0; phase <= last_phase; ++phase) {
        UNROLL
        for (Int k = 0; k < RUNS_PER_LANE; ++k) {
          if (phases[k] == phase) terms[k] = add(accumulators[targets[k]], terms[k]);
        }
        UNROLL
        for (Int k = 0; k < RUNS_PER_LANE; ++k) {
          if (phases[k] == phase) accumulators[targets[k]] = terms[k];
        }
        group_barrier();
      }
    }

    store_rows(context, row_ends, first_row, (Int)end_row, accumulators, first_accumulator, alpha, beta, y, y_stride);
    if (BLOCKS_FIT) break;
    group_barrier();
    first_row = (Int)end_row;
    first_accumulator += accumulator_count;
  }
}
