// Products with a BlockMatrix J that read the caller's values in place. block_tiles.hpp declares the schedule.
//
//   FORWARD:  y = alpha Jx + beta y      TRANSPOSE:  y = alpha J'x + beta y      both:  y = (J'J + D²) x in one pass
//
//   cell        a dense, row-major block of J
//   sub-block   a cell, or some rows or part of one row of a large cell; one thread holds it in registers
//   slice       up to 32 sub-blocks of one shape, grouped by column; one warp's work
//   tile        consecutive rows of J, with one slice per warp; work-group g takes tiles g, g + grid_size, ...
//   copy range  contiguous values of a tile, which one warp copies to shared memory
//   slot        shared memory for one sub-block's partial sum of one row
//   hot column  a frequently used column, whose sum each work-group accumulates in shared memory
//
//   group_memory:  | staged values | staged x of each slice | slots | sums of hot columns |
//   slots:         | partial sum of each row from its first cell | from its second cell | ...
//
// The next tile is copied while the current one is reduced. Each thread writes its partial sums of Jx to its slots, and
// one thread per row adds them up. For the transpose, a row's first slot holds the operand: the element of x, or of Jx.
// Lanes that share a column add their products with shuffles, and the first of them writes the sums to its destination.
#include "products/arithmetic.cl"
#include "products/blocks/stage_cells.cl"
#include "products/warp_sums.cl"

// Destinations of a lane's column sums, as in ColumnSumDestination. A value below TO_NONE is an offset into the sums of
// the hot columns.
#define TO_PREVIOUS_LANE 0xffff
#define TO_RESULT 0xfffe
#define TO_SCRATCH 0xfffd
#define TO_NONE 0xfffc

typedef struct __attribute__((aligned(16))) {
  Int first_row;
  Int row_count;
  Int slot_counts_offset;  // Offset of the first row in `row_slot_counts`.
  Int scratch_offset;      // Offset of the row sums in `scratch` if the rows span several tiles, or -1.
} Tile;

// One thread's part of the schedule of one tile.
typedef struct {
  Tile tile;
  Slice slice;
  ULong copy_range;
  Column column;         // Relative to the slice's base column.
  UShort staged_offset;  // Offset of the sub-block in the staged values.
  UShort slot;
  UShort destination;
} ThreadTask;

// Prefetched data for the rows that a thread handles: their slot counts if FORWARD, and otherwise their elements of x.
typedef struct {
  Int slot_counts[ROWS_PER_THREAD];
  Scalar inputs[ROWS_PER_THREAD];
} RowData;

// Returns the sum of a row's `count` slots. The first four are unrolled, which covers whole rows in most matrices.
FUNCTION Scalar sum_slots(SHARED const Scalar* first, Int count, Int stride) {
  Scalar sum = zero();
  UNROLL
  for (Int k = 0; k < MIN(MAX_SLOTS_PER_ROW, 4); ++k) {
    if (k < count) sum = add(sum, first[k * stride]);
  }
  for (Int k = 4; MAX_SLOTS_PER_ROW > 4 && k < count; ++k) sum = add(sum, first[k * stride]);
  return sum;
}

// Returns the number of low bits of a slot index that hold the row. The high bits hold the cell's index in the row.
FUNCTION Int count_row_bits(Tile tile) { return 32 - leading_zeros(MAX(tile.row_count, 1) - 1); }

// slots[r] = Σ_c a[r, c] x[c] for the row-major sub-block `a`. The normal product conjugates only in its transpose
// step.
FUNCTION void multiply_sub_block(Int height, Int width, const Scalar* a, SHARED const Scalar* x, SHARED Scalar* slots) {
  Scalar sums[8];
  UNROLL
  for (Int c = 0; c < width; ++c) {
    const Scalar operand = x[c];
    UNROLL
    for (Int r = 0; r < height; ++r) {
      const Scalar next = TRANSPOSE ? times(a[r * width + c], operand) : term(a[r * width + c], operand);
      sums[r] = c == 0 ? next : add(sums[r], next);
    }
  }
  UNROLL
  for (Int r = 0; r < height; ++r) slots[r] = sums[r];
}

// sums[c] = Σ_r a[r, c] slots[r], with `a` conjugated if CONJUGATES.
FUNCTION void multiply_transposed(Int height, Int width, const Scalar* a, SHARED const Scalar* slots, Scalar* sums) {
  UNROLL
  for (Int r = 0; r < height; ++r) {
    const Scalar operand = slots[r];
    UNROLL
    for (Int c = 0; c < width; ++c) {
      sums[c] = r == 0 ? term(a[c], operand) : add(sums[c], term(a[r * width + c], operand));
    }
  }
}

#define FOR_EACH_SUM(c) \
  UNROLL                \
  for (Int c = 0; c < width; ++c)

// Segmented warp reduction: the first lane of each run of lanes that share a column receives the run's `width` sums.
FUNCTION void reduce_column_runs(Warp warp, Int width, Int destination, Scalar* sums) {
  const Int lane = thread_id() % WARP_SIZE;
  const UInt continuation_mask = warp_ballot(warp, destination == TO_PREVIOUS_LANE);
  const Int follower_count = trailing_zeros(~(continuation_mask >> lane >> 1));
  // A bit of `runs` is set if at least `distance` consecutive lanes, from that one on, have TO_PREVIOUS_LANE.
  NO_UNROLL
  for (UInt distance = 1, runs = continuation_mask; NATIVE_WARPS ? runs != 0 : distance < WARP_SIZE;
       runs &= runs >> distance, distance *= 2) {
    Scalar neighbor_sums[MAX_WIDTH];
    FOR_EACH_SUM (c) neighbor_sums[c] = shuffle(warp, sums[c], lane + distance);
    if (follower_count >= distance) {
      FOR_EACH_SUM (c) sums[c] = add(sums[c], neighbor_sums[c]);
    }
  }
}

// Writes `width` column sums to `destination`. `scratch` points to this lane's partial sums, and `damping`, x and y
// point to its first column.
FUNCTION void write_column_sums(Int width, Int destination, Scalar* sums, SHARED Scalar* hot_sums,
                                GLOBAL Scalar* scratch, Int is_damped, GLOBAL const Scalar* damping,
                                GLOBAL const Scalar* x, Long x_stride, Scalar alpha, Scalar beta, GLOBAL Scalar* y,
                                Long y_stride) {
  if (destination < TO_NONE) {
    FOR_EACH_SUM (c) sums[c] = add(hot_sums[destination + c], sums[c]);
    FOR_EACH_SUM (c) hot_sums[destination + c] = sums[c];
  } else if (destination == TO_SCRATCH) {
    FOR_EACH_SUM (c) scratch[c] = sums[c];
  } else if (destination == TO_RESULT) {
    if (is_damped) {
      FOR_EACH_SUM (c) sums[c] = add_damping_term(sums[c], damping[c], ELEMENT(x, c));
    }
    FOR_EACH_SUM (c) store_result(&ELEMENT(y, c), alpha, sums[c], beta);
  }
}

// `slices` has one element per warp and tile, and `copy_ranges` has MAX_RANGES_PER_WARP. `staged_offsets`, `columns`,
// `first_slots` and `destinations` have one element per thread and tile. `staged_size`, `slot_count` and
// `hot_sum_count` are the sizes of the parts of group_memory, in elements. `scratch` receives the partial sums that a
// PartialSumReducer adds up afterwards.
GROUP_KERNEL multiply_cells(IN(Tile) tiles, Long tile_count, Long grid_size, IN(Slice) slices, IN(ULong) copy_ranges,
                            IN(UShort) staged_offsets, IN(Column) columns, IN(UShort) first_slots,
                            IN(UShort) destinations, IN(UShort) row_slot_counts, Long staged_size, Long slot_count,
                            Long hot_sum_count, IN(Scalar) values, Scalar alpha, IN(Scalar) x, Long x_stride,
                            Long is_damped, IN(Scalar) damping, Scalar beta, OUT(Scalar) y, Long y_stride,
                            OUT(Scalar) scratch) {
  DECLARE_WARP(warp);
  const Int thread = thread_id();
  const Int lane = thread % WARP_SIZE;
  SHARED Scalar* staged = (SHARED Scalar*)group_memory;
  SHARED Scalar* slots = staged + (Int)staged_size;
  SHARED Scalar* hot_sums = slots + (Int)slot_count;
  for (Int i = thread; TRANSPOSE && i < hot_sum_count; i += GROUP_SIZE) hot_sums[i] = zero();

  // A three-stage software pipeline: each iteration loads the schedule of tile `prefetch_tile`, stages the tile loaded
  // one iteration earlier (`next`), and multiplies the tile loaded two iterations earlier (`task`).
  const ThreadTask empty_task = {{0}};
  const RowData empty_row_data = {{0}};
  ThreadTask task = empty_task;
  ThreadTask next = empty_task;
  RowData row_data = empty_row_data;
  NO_UNROLL
  for (Int prefetch_tile = group_id(); prefetch_tile < (Int)(tile_count + 2 * grid_size);
       prefetch_tile += (Int)grid_size) {
    const Int has_sub_block = lane < get_sub_block_count(task.slice);
    Scalar a[MAX_SUB_BLOCK_SIZE];
    wait_for_async_copies();
    group_barrier();
#define FORWARD_CASE(height, width, packet_size)                                                                  \
  case SHAPE_CODE(height, width):                                                                                 \
    load_sub_block(height* width, packet_size, staged, task.staged_offset, a);                                    \
    if (FORWARD) multiply_sub_block(height, width, a, get_staged_x(staged, task.slice, lane), slots + task.slot); \
    break;
    switch (has_sub_block ? get_shape_code(task.slice) : 0) { FOR_EACH_SHAPE(FORWARD_CASE) }
    UNROLL
    for (Int row_step = 0; row_step < (FORWARD ? 0 : ROWS_PER_THREAD); ++row_step) {
      if (row_step * GROUP_SIZE + thread < task.tile.row_count)
        slots[row_step * GROUP_SIZE + thread] = row_data.inputs[row_step];
    }
    group_barrier();

    const Long next_slice = (Long)(prefetch_tile - (Int)grid_size) * WARPS + thread / WARP_SIZE;
    stage_values(warp, get_range_count(next.slice), next.copy_range, copy_ranges + next_slice * MAX_RANGES_PER_WARP,
                 values, staged);
    if (FORWARD) stage_x(warp, next.slice, next.column, columns + next_slice * WARP_SIZE, x, x_stride, staged);
    if (FORWARD && TRANSPOSE && is_damped && next.destination == TO_RESULT) {
      prefetch_line(damping + next.slice.base_column + next.column);
    }
    RowData next_row_data = empty_row_data;
    UNROLL
    for (Int row_step = 0; row_step < ROWS_PER_THREAD; ++row_step) {
      const Int row = row_step * GROUP_SIZE + thread;
      if (row >= next.tile.row_count) continue;
      if (FORWARD) next_row_data.slot_counts[row_step] = row_slot_counts[next.tile.slot_counts_offset + row];
      if (!FORWARD) next_row_data.inputs[row_step] = ELEMENT(x, next.tile.first_row + row);
    }
    ThreadTask after_next = empty_task;
    if (prefetch_tile < (Int)tile_count) {
      const Long slice = (Long)prefetch_tile * WARPS + thread / WARP_SIZE;
      const Long thread_index = (Long)prefetch_tile * GROUP_SIZE + thread;
      after_next.tile = tiles[prefetch_tile];
      after_next.slice = slices[slice];
      if (lane < MAX_RANGES_PER_WARP) after_next.copy_range = copy_ranges[slice * MAX_RANGES_PER_WARP + lane];
      after_next.staged_offset = staged_offsets[thread_index];
      after_next.column = columns[thread_index];
      after_next.slot = first_slots[thread_index];
      if (TRANSPOSE) after_next.destination = destinations[thread_index];
    }

    UNROLL
    for (Int row_step = 0; row_step < (FORWARD ? ROWS_PER_THREAD : 0); ++row_step) {
      const Int row = row_step * GROUP_SIZE + thread;
      if (row >= task.tile.row_count) continue;
      const Scalar sum = sum_slots(slots + row, row_data.slot_counts[row_step], 1 << count_row_bits(task.tile));
      if (TRANSPOSE) {
        slots[row] = sum;
      } else if (task.tile.scratch_offset >= 0) {
        scratch[task.tile.scratch_offset + row] = sum;
      } else {
        store_result(&ELEMENT(y, task.tile.first_row + row), alpha, sum, beta);
      }
    }

#if TRANSPOSE
    if (FORWARD) group_barrier();
    const Int destination = has_sub_block ? task.destination : TO_NONE;
    const Int column = task.slice.base_column + task.column;
    const Int scratch_rank = count_bits(warp_ballot(warp, destination == TO_SCRATCH) & ((1U << lane) - 1));
    SHARED const Scalar* row_operands = slots + (task.slot & ((1 << count_row_bits(task.tile)) - 1));
    Scalar sums[MAX_WIDTH];
    // Only native warps can shuffle inside a branch. Emulated warps reduce MAX_WIDTH sums after the switch.
#define REDUCE_COLUMNS(width) reduce_column_runs(warp, width, destination, sums)
#define TRANSPOSE_CASE(height, width, packet_size)                                \
  case SHAPE_CODE(height, width):                                                 \
    if (has_sub_block) multiply_transposed(height, width, a, row_operands, sums); \
    if (NATIVE_WARPS) REDUCE_COLUMNS(width), WRITE_COLUMNS(width);                \
    break;
#define WRITE_COLUMNS(width)                                                                                          \
  write_column_sums(width, destination, sums, hot_sums, scratch + task.slice.scratch_offset + scratch_rank * (width), \
                    FORWARD && is_damped, damping + column, &ELEMENT(x, column), x_stride, alpha, beta,               \
                    &ELEMENT(y, column), y_stride)
    for (Int c = 0; c < (NATIVE_WARPS ? 0 : MAX_WIDTH); ++c) sums[c] = zero();
    switch (get_shape_code(task.slice)) { FOR_EACH_SHAPE(TRANSPOSE_CASE) }
    if (!NATIVE_WARPS) REDUCE_COLUMNS(MAX_WIDTH), WRITE_COLUMNS(get_width(task.slice));
#endif
    task = next;
    next = after_next;
    row_data = next_row_data;
  }

  // The work-groups interleave their hot sums in batches of HOT_SUM_BATCH, so that both these stores and the later
  // reduction access whole memory sectors.
  group_barrier();
  for (Int i = thread; TRANSPOSE && i < hot_sum_count; i += GROUP_SIZE) {
    const Int first = i / HOT_SUM_BATCH * HOT_SUM_BATCH;
    scratch[first * grid_size + group_id() * MIN(HOT_SUM_BATCH, hot_sum_count - first) + (i - first)] = hot_sums[i];
  }
}
