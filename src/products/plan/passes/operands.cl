// The loads that the GPU passes share. A column indexes x extended by the workspace of panels.hpp:
//
//   | x | zeros | copies of hot columns | sums of segments |
//               ^ workspace_start
#include "products/arithmetic.cl"

// Loads this lane's `count` 32-bit words of a chunk, which are interleaved as interleave.cl shows.
FUNCTION void load_interleaved(GLOBAL const UInt* array, Long chunk, UInt* words, Int count) {
  const Int packet = count % 4 == 0 ? 4 : count % 2 == 0 ? 2 : 1;
  UNROLL
  for (Int word = 0; word < count; word += packet) {
    load_streaming(array + (chunk * count + word) * WARP_SIZE + thread_id() % WARP_SIZE * packet, words + word, packet);
  }
}

typedef struct {
  GLOBAL const Scalar* x;
  Long x_stride;
  UInt x_size;
  GLOBAL const Scalar* workspace;
  UInt workspace_start;
  UInt workspace_size;
} ExtendedVector;

// Waits until the previous kernel has finished writing x and the workspace. Until then, only the plan may be read.
FUNCTION void wait_for_input(ExtendedVector* input) {
  wait_for_previous_kernel();
  ORDER_AFTER_WAIT(input->x);
  ORDER_AFTER_WAIT(input->workspace);
}

// Returns the element of the extended vector at `column`.
FUNCTION Scalar load_operand(Context context, ExtendedVector input, UInt column) {
  const UInt in_workspace = column - input.workspace_start;
  GLOBAL const Scalar* x = input.x;
  const Long x_stride = input.x_stride;
  GLOBAL const Scalar* from =
      !HAS_WORKSPACE || column < input.x_size ? &ELEMENT(x, column) : input.workspace + in_workspace;
  MAKE_POINTER_OPAQUE(from);
  return column < input.x_size || (HAS_WORKSPACE && in_workspace < input.workspace_size) ? *from : zero();
}

// The zeros and the segment sums are partial sums, not operands. Ordinary arithmetic multiplies them by 1, but a
// semiring must add them unchanged. These bounds distinguish them from x and the hot copies, and are either columns or
// indices into a tile's staged x.
typedef struct {
  UInt x_end;
  UInt hot_start;
  UInt hot_end;
} PartialSumBounds;

FUNCTION Int is_partial_sum(PartialSumBounds bounds, UInt column) {
  return HAS_PARTIAL_SUMS && column >= bounds.x_end && (column < bounds.hot_start || column >= bounds.hot_end);
}
