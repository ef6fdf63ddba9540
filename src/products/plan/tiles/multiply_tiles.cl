// y = alpha A x + beta y in the tile format. The entries stay in row order, and a tile is divided evenly among its
// threads, regardless of row boundaries:
//
//   tile     whole rows; the work of one group, which first stages the elements of x that it needs in shared memory
//   chunk    32 * RUNS_PER_LANE runs; a warp processes several consecutive chunks
//   lane     RUNS_PER_LANE consecutive runs, which one thread sums
//   run      RUN_LENGTH entries in consecutive columns, with one code
//   code     | row end: 1 bit | column: 15 bits into the staged x or, if DIRECT, 31 bits into all of x |
//
// Every thread thus has the same work, only the last chunk of a tile is padded, and no row offsets are stored. Every
// row has at least one run. Codes and values are interleaved as interleave.cl shows.
#include "products/plan/passes/operands.cl"
#include "products/warp_sums.cl"

#define CHUNK (WARP_SIZE * RUNS_PER_LANE)
#define LANE_VALUES (RUNS_PER_LANE * RUN_LENGTH)
#define CODE_WORDS (DIRECT ? RUNS_PER_LANE : RUNS_PER_LANE / 2)
#define VALUE_WORDS (LANE_VALUES * Value_BYTES / 4)
#define STAGE_BATCH 8

typedef struct {
  Int first_chunk;
  Int chunks;
  Int first_block;     // The tile's offset in the dictionary or, without a dictionary, its first column.
  Int staged_columns;  // 0 if the tile reads x from global memory, because its columns are too many or rarely reused.
} Tile;

// The dictionary lists, for each tile, the aligned blocks of BLOCK columns that the tile uses.
typedef GLOBAL const Int* Dictionary;

// Converts an index into the tile's staged x to a column.
FUNCTION UInt decode_local_column(Tile tile, Dictionary dictionary, UInt local_column) {
  if (!HAS_DICTIONARY) return tile.first_block + local_column;
  UInt block = 0;
  load_streaming(dictionary + tile.first_block + local_column / BLOCK, &block, 1);
  return block * BLOCK + local_column % BLOCK;
}

// Gathers the tile's elements of x into `staged`, with STAGE_BATCH loads in flight per thread.
FUNCTION void stage_columns(Context context, Tile tile, Dictionary dictionary, ExtendedVector input,
                            SHARED Scalar* staged) {
  NO_UNROLL
  for (Int first = thread_id(); first < tile.staged_columns; first += STAGE_BATCH * GROUP_SIZE) {
    UInt column[STAGE_BATCH];
    Scalar loaded[STAGE_BATCH];
    UNROLL
    for (Int k = 0; k < STAGE_BATCH; ++k) {
      column[k] = decode_local_column(tile, dictionary, MIN(first + k * GROUP_SIZE, tile.staged_columns - 1));
    }
    wait_for_input(&input);
    UNROLL
    for (Int k = 0; k < STAGE_BATCH; ++k) loaded[k] = load_operand(context, input, column[k]);
    UNROLL
    for (Int k = 0; k < STAGE_BATCH; ++k) {
      if (first + k * GROUP_SIZE < tile.staged_columns) staged[first + k * GROUP_SIZE] = loaded[k];
    }
  }
}

typedef struct {
  UInt codes[CODE_WORDS];
  union {
    Value at[LANE_VALUES];
    UInt words[VALUE_WORDS + !HAS_VALUES];
  } values;
} LaneData;

FUNCTION void load_lane(GLOBAL const UInt* codes, GLOBAL const UInt* values, Long chunk, LaneData* lane) {
  load_interleaved(codes, chunk, lane->codes, CODE_WORDS);
  load_interleaved(values, chunk, lane->values.words, VALUE_WORDS);
}

// Prefetches a chunk's codes and values. Each word per lane amounts to one 128-byte cache line per warp.
FUNCTION void prefetch_chunk(GLOBAL const UInt* codes, GLOBAL const UInt* values, Long chunk) {
  UNROLL
  for (Int first = 0; first < CODE_WORDS + VALUE_WORDS; first += WARP_SIZE) {
    const Int word = first + thread_id() % WARP_SIZE;
    GLOBAL const UInt* line = word < CODE_WORDS ? codes + (chunk * CODE_WORDS + word) * WARP_SIZE
                                                : values + (chunk * VALUE_WORDS + word - CODE_WORDS) * WARP_SIZE;
    if (word < CODE_WORDS + VALUE_WORDS) prefetch_line(line);
  }
}

FUNCTION UInt get_code_column(const LaneData* lane, Int k) {
  return (DIRECT ? lane->codes[k] & 0x7fffffff : lane->codes[k / 2] >> (k % 2 * 16) & 0x7fff) * RUN_LENGTH;
}

FUNCTION Int ends_row(const LaneData* lane, Int k) {
  return (DIRECT ? lane->codes[k] & 0x80000000 : lane->codes[k / 2] & 0x8000U << (k % 2 * 16)) != 0;
}

FUNCTION Int count_row_ends(const LaneData* lane) {
  UInt ends = 0;
  UNROLL
  for (Int word = 0; word < CODE_WORDS; ++word)
    ends |= (lane->codes[word] & (DIRECT ? 0x80000000 : 0x80008000)) >> word;
  return count_bits(ends);
}

// Converts the three PartialSumBounds from columns to indices into each tile's staged x. `count` is 3 per tile.
GROUP_KERNEL find_staged_bounds(Long count, IN(Tile) tiles, IN(Int) dictionary, Long x_size, Long workspace_start,
                                Long hot_columns, OUT(UInt) staged_bounds) {
#if HAS_PARTIAL_SUMS
  const Long i = global_id();
  if (i >= count) return;
  const Tile tile = tiles[i / 3];
  const Long column = i % 3 == 0 ? x_size : i % 3 == 1 ? workspace_start : workspace_start + hot_columns;
  Long index = 0;
  PARTITION_POINT(index, 0, tile.staged_columns, decode_local_column(tile, dictionary, (UInt)index) < column);
  staged_bounds[i] = (UInt)index;
#endif
}

// Sets terms[k] to the sum of the products in the lane's run k.
FUNCTION void compute_terms(Context context, PartialSumBounds bounds, const LaneData* lane, Int is_staged,
                            SHARED const Scalar* staged, Tile tile, Dictionary dictionary, ExtendedVector input,
                            Scalar* terms) {
  UNROLL
  for (Int k = 0; k < RUNS_PER_LANE; ++k) {
    const UInt column = is_staged || DIRECT ? get_code_column(lane, k)
                                            : decode_local_column(tile, dictionary, get_code_column(lane, k));
    UNROLL
    for (Int j = 0; j < RUN_LENGTH; ++j) {
      const Scalar operand = is_staged ? staged[column + j] : load_operand(context, input, column + j);
      const Scalar product = term(lane->values.at[k * RUN_LENGTH + j], operand);
      const Scalar next = is_partial_sum(bounds, column) ? operand : product;
      terms[k] = j == 0 ? next : add(terms[k], next);
    }
  }
}

// Adds the lane's terms to `sum`, and appends the sum of each row that ends to `row_sums`. Returns the sum after the
// last row end.
FUNCTION Scalar sum_lane(Context context, const LaneData* lane, const Scalar* terms, Scalar sum,
                         SHARED Scalar* row_sums) {
  UNROLL
  for (Int k = 0; k < RUNS_PER_LANE; ++k) {
    sum = add(sum, terms[k]);
    if (ends_row(lane, k)) {
      *row_sums++ = sum;
      sum = zero();
    }
  }
  return sum;
}

FUNCTION Int warp_inclusive_scan(Warp warp, UInt count) {
  const Int lane_index = thread_id() % WARP_SIZE;
  UNROLL
  for (Int distance = 1; distance < WARP_SIZE; distance *= 2) {
    UInt earlier = count;
    warp_shuffle_words(warp, &earlier, 1, lane_index - distance);
    if (lane_index >= distance) count += earlier;
  }
  return count;
}

// Processes one tile per group. chunk_rows[c] is the number of rows that end before chunk c. `resident_tiles` is the
// number of groups that the device runs at a time, which is the prefetch distance in the dictionary. operands.cl
// describes the workspace and `hot_columns`.
GROUP_KERNEL multiply_tiles(IN(Tile) tiles, IN(Int) chunk_rows, IN_UNTYPED(UInt) codes, IN_UNTYPED(UInt) values,
                            IN(Int) dictionary, Scalar alpha, IN(Scalar) x, Long x_stride, Long x_size,
                            IN(Scalar) workspace, Long workspace_start, Long workspace_size, Scalar beta, OUT(Scalar) y,
                            Long y_stride, Long hot_columns, IN(PartialSumBounds) staged_bounds, Long resident_tiles,
                            EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  DECLARE_WARP(warp);
  SHARED_ARRAY Scalar trailing_sums[WARPS];
  SHARED_ARRAY Scalar first_sums[WARPS];
  SHARED_ARRAY Int has_row_end[WARPS];
  const Int lane_index = thread_id() % WARP_SIZE;
  const Int warp_index = thread_id() / WARP_SIZE;
  // A warp buffers up to BUFFERED_ROWS row sums, so that its stores to y coalesce.
  SHARED Scalar* row_sums = (SHARED Scalar*)group_memory + warp_index * BUFFERED_ROWS;
  SHARED Scalar* staged = (SHARED Scalar*)group_memory + WARPS * BUFFERED_ROWS;

  const Tile tile = tiles[group_id()];
  const Int begin = tile.first_chunk + (Int)((UInt)(tile.chunks * warp_index) / WARPS);
  const Int end = tile.first_chunk + (Int)((UInt)(tile.chunks * (warp_index + 1)) / WARPS);
  const Int first_row = chunk_rows[begin];
  PartialSumBounds bounds = {(UInt)x_size, (UInt)workspace_start, (UInt)(workspace_start + hot_columns)};
  if (HAS_PARTIAL_SUMS && !DIRECT && tile.staged_columns > 0) bounds = staged_bounds[group_id()];
  if (PREFETCHES) {
    if (begin < end) prefetch_chunk(codes, values, begin);
    // Prefetch the dictionary of the tile that will start at about the time when this tile ends.
    const Tile prefetched_tile = tiles[MIN(group_id() + resident_tiles, group_count() - 1)];
    const Int blocks_end = prefetched_tile.first_block + prefetched_tile.staged_columns / BLOCK;
    for (Int i = (prefetched_tile.first_block & -32) + thread_id() * 32; i < blocks_end; i += 32 * GROUP_SIZE)
      prefetch_line(dictionary + i);
  }
  ExtendedVector input = {x, x_stride, (UInt)x_size, workspace, (UInt)workspace_start, (UInt)workspace_size};
  if (!DIRECT) {
    stage_columns(context, tile, dictionary, input, staged);
    wait_for_input(&input);  // For the threads that staged nothing.
    group_barrier();
  }

  // Lane 0 carries the unfinished row's sum from chunk to chunk. The warp's first row is stored last, because it needs
  // the carry from earlier warps.
  Scalar trailing_sum = zero();
  Int row = first_row;
  // Emulated warps use group barriers, so all of them must run the same number of iterations.
  const Int loop_end = NATIVE_WARPS ? end : begin + (tile.chunks + WARPS - 1) / WARPS;
  NO_UNROLL
  for (Int chunk = begin; chunk < loop_end; ++chunk) {
    const Int is_padding_iteration = !NATIVE_WARPS && chunk >= end;
    LaneData lane;
    Scalar terms[RUNS_PER_LANE];
    Int overflows_buffer = 0;
    if (!is_padding_iteration) {
      load_lane(codes, values, chunk, &lane);
      if (PREFETCHES && chunk + 1 < end) prefetch_chunk(codes, values, chunk + 1);
      if (MAY_OVERFLOW_BUFFER) overflows_buffer = chunk_rows[chunk + 1] - row > BUFFERED_ROWS;
      if (DIRECT) wait_for_input(&input);
      if (!DIRECT && (ALWAYS_STAGED || tile.staged_columns > 0)) {
        compute_terms(context, bounds, &lane, 1, staged, tile, dictionary, input, terms);
      } else {
        compute_terms(context, bounds, &lane, 0, staged, tile, dictionary, input, terms);
      }
    }

    // If more rows end in the chunk than the buffer holds, the lanes are processed in several phases.
    const Int phases = MAY_OVERFLOW_BUFFER && (overflows_buffer || !NATIVE_WARPS) ? CHUNK / BUFFERED_ROWS : 1;
    NO_UNROLL
    for (Int phase = 0; phase < phases; ++phase) {
      const Int is_active = !is_padding_iteration && lane_index * phases / WARP_SIZE == phase;
      const Int ends = is_active ? count_row_ends(&lane) : 0;
      UInt rows = warp_inclusive_scan(warp, ends);
      SHARED Scalar* lane_row_sums = row_sums + (rows - ends);
      warp_shuffle_words(warp, &rows, 1, WARP_SIZE - 1);
      Scalar sum = lane_index == 0 ? trailing_sum : zero();
      if (is_active) sum = sum_lane(context, &lane, terms, sum, lane_row_sums);
      trailing_sum = compute_lane_carry(context, warp, sum, warp_ballot(warp, ends));
      if (ends > 0 && lane_index > 0) *lane_row_sums = add(trailing_sum, *lane_row_sums);
      warp_barrier();
      NO_UNROLL
      for (Int i = lane_index; i < (Int)rows; i += WARP_SIZE) {
        if (row + i == first_row) {
          first_sums[warp_index] = row_sums[i];
        } else {
          store_result(&ELEMENT(y, row + i), alpha, row_sums[i], beta);
        }
      }
      warp_barrier();
      row += rows;
    }
  }

  if (lane_index == 0) {
    trailing_sums[warp_index] = trailing_sum;
    has_row_end[warp_index] = row > first_row;
  }
  group_barrier();
  if (lane_index == 0 && row > first_row) {
    store_result(&ELEMENT(y, first_row), alpha,
                 add(compute_warp_carry(context, trailing_sums, has_row_end), first_sums[warp_index]), beta);
  }
}
