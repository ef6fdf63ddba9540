// Staging for multiply_cells.cl: copies a tile's values and its elements of x from global to shared memory
// asynchronously, and loads a sub-block from there into registers.
//
//   staged:  | the values, by copy range | x of slice 0 | x of slice 1 | ... |
//
// A packet is 16 bytes, the unit of a vectorized copy. A line is 8 packets, and covers all shared-memory banks.

// Describes one warp's work in a tile. The fields of `code`, from the most significant bit:
//   | copy ranges: 6 bits | offset of x in `staged` / 8: 12 | sub-blocks: 6 | height: 4 | width - 1: 4 |
typedef struct {
  Int base_column;     // The columns of the sub-blocks are relative to this.
  Int scratch_offset;  // The first of the slice's partial column sums.
  UInt code;
} Slice;

#define SHAPE_CODE(height, width) ((height) << 4 | ((width) - 1))
FUNCTION Int get_shape_code(Slice slice) { return slice.code & 255; }
FUNCTION Int get_width(Slice slice) { return (slice.code & 15) + 1; }
FUNCTION Int get_sub_block_count(Slice slice) { return slice.code >> 8 & 63; }
FUNCTION Int get_range_count(Slice slice) { return slice.code >> 26; }

// Returns the staged elements of x for the slice's sub-block with index `sub_block`. The odd stride avoids bank
// conflicts.
FUNCTION SHARED Scalar* get_staged_x(SHARED Scalar* staged, Slice slice, Int sub_block) {
  return staged + (slice.code >> 14 & 4095) * 8 + sub_block * (get_width(slice) | 1);
}

#define PACKET_SIZE (16 / Scalar_BYTES)
#define LINE_SIZE (8 * PACKET_SIZE)
#define STEP_SIZE (WARP_SIZE * PACKET_SIZE)

typedef struct __attribute__((aligned(16))) {
  Scalar elements[PACKET_SIZE];
} Packet;

// Permutes the packets of each line by an XOR with the line index. Without that, sub-blocks whose size is a power of
// two would all start in the same banks.
FUNCTION Int swizzle_offset(Int offset) { return USES_SWIZZLE ? offset ^ (offset >> 3 & 7 * PACKET_SIZE) : offset; }

// READ_LANE returns the value that lane `source` loaded from `lane_values`. Native warps shuffle `lane_value`. Emulated
// warps cannot shuffle inside a branch, so they read global memory again.
#if NATIVE_WARPS
#define Int_BYTES 4
#define ULong_BYTES 8
DEFINE_SHUFFLE(shuffle_Int, Int)
DEFINE_SHUFFLE(shuffle_ULong, ULong)
#define READ_LANE(Type, lane_value, lane_values, source) shuffle_##Type(warp, lane_value, source)
#else
#define READ_LANE(Type, lane_value, lane_values, source) (lane_values)[(source) % WARP_SIZE]
#endif

// Starts the asynchronous copies of a warp's `count` copy ranges. Lane i holds range i in `lane_range`, and
// `warp_ranges` lists all of them. A range has the same alignment within a packet in both memories, and is encoded as:
//   | index in `values`: 39 bits | offset in `staged`: 15 | length: 10 |
FUNCTION void stage_values(Warp warp, Int count, ULong lane_range, GLOBAL const ULong* warp_ranges,
                           GLOBAL const Scalar* values, SHARED Scalar* staged) {
  const Int lane = thread_id() % WARP_SIZE;
  NO_UNROLL
  for (Int i = 0; i < count; ++i) {
    const ULong copy_range = READ_LANE(ULong, lane_range, warp_ranges, i);
    const Int first = (UInt)copy_range >> 10 & 32767;
    const Int end = first + ((UInt)copy_range & 1023);
    GLOBAL const Scalar* range_values = values + (copy_range >> 25);

    // The unaligned head and tail are copied element by element.
    const Int aligned_begin = MIN((first + PACKET_SIZE - 1) & -PACKET_SIZE, end);
    const Int aligned_end = MAX(end & -PACKET_SIZE, aligned_begin);
    if ((first | end) % PACKET_SIZE != 0) {
      const Int offset = first + lane < aligned_begin ? first + lane : aligned_end + (first + lane - aligned_begin);
      if (offset < end)
        start_async_copy(staged + swizzle_offset(offset), range_values + (offset - first), Scalar_BYTES);
    }
    NO_UNROLL
    for (Int offset = (first & -LINE_SIZE) + lane * PACKET_SIZE; offset < aligned_end; offset += 4 * STEP_SIZE) {
      // The swizzle pattern repeats every two steps, so two destination pointers serve all four.
      SHARED Scalar* targets[2] = {staged + swizzle_offset(offset), staged + swizzle_offset(offset + STEP_SIZE)};
      GLOBAL const Scalar* source = range_values + (offset - first);
      UNROLL
      for (Int step = 0; step < 4; ++step) {
        if ((step > 0 || offset >= aligned_begin) && offset + step * STEP_SIZE < aligned_end) {
          start_async_copy(targets[step % 2] + step / 2 * 2 * STEP_SIZE, source + step * STEP_SIZE, 16);
        }
      }
    }
  }
}

// Starts the asynchronous copies of the `width` elements of x that each sub-block of `slice` needs. Each step covers
// WARP_SIZE / width sub-blocks. `lane_column` is the relative column of this lane's sub-block, and `warp_columns` lists
// those of the whole slice.
FUNCTION void stage_x_of_width(Warp warp, Int width, Slice slice, Int lane_column, GLOBAL const Column* warp_columns,
                               GLOBAL const Scalar* x, Long x_stride, SHARED Scalar* staged) {
  const Int sub_blocks_per_step = WARP_SIZE / width;
  const Int first = thread_id() % WARP_SIZE / width;
  const Int c = thread_id() % WARP_SIZE % width;
  const Int remaining = first < sub_blocks_per_step ? get_sub_block_count(slice) - first : 0;
  SHARED Scalar* target = get_staged_x(staged, slice, first) + c;
  UNROLL
  for (Int base = 0; base < WARP_SIZE; base += sub_blocks_per_step) {
    const UInt column = slice.base_column + c + READ_LANE(Int, lane_column, warp_columns, base + first);
    if (base < remaining) start_async_copy(target + base * (width | 1), &ELEMENT(x, column), Scalar_BYTES);
  }
}

// Calls stage_x_of_width with the slice's width as a compile-time constant.
FUNCTION void stage_x(Warp warp, Slice slice, Int lane_column, GLOBAL const Column* warp_columns,
                      GLOBAL const Scalar* x, Long x_stride, SHARED Scalar* staged) {
#define STAGE_X(height, width, packet_size)                                               \
  case SHAPE_CODE(height, width):                                                         \
    stage_x_of_width(warp, width, slice, lane_column, warp_columns, x, x_stride, staged); \
    break;
  switch (get_shape_code(slice)) { FOR_EACH_SHAPE(STAGE_X) }
}

// Loads the `size` values at `offset` in `staged` into the registers `a`, `packet_size` values at a time.
FUNCTION void load_sub_block(Int size, Int packet_size, SHARED const Scalar* staged, Int offset, Scalar* a) {
  UNROLL
  for (Int k = 0; k < size; k += packet_size) {
    if (packet_size == 1) {
      a[k] = staged[swizzle_offset(offset + k)];
    } else {
      const Packet loaded = *(SHARED const Packet*)(staged + swizzle_offset(offset + k));
      UNROLL
      for (Int j = 0; j < packet_size; ++j) a[k + j] = loaded.elements[j];
    }
  }
}
