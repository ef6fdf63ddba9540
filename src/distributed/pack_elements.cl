// Gather and scatter between a rank's part of a vector, whose elements are `stride` apart, and a contiguous message
// buffer, `packed`. Element i of `packed` corresponds to element indices[i] of the vector.
#include "products/scalars.cl"

// Gathers the indexed elements of the vector into `packed`.
ITEM_KERNEL pack(Items items, IN(Position) indices, IN(Scalar) vector, Long stride, OUT(Scalar) packed) {
  FOR_EACH (i, items) {
    packed[i] = vector[indices[i] * stride];
  }
}

// Adds `packed` to the vector. The indices must be distinct.
ITEM_KERNEL scatter_add_unique(Items items, IN(Position) indices, IN(Scalar) packed, OUT(Scalar) vector, Long stride) {
  FOR_EACH (i, items) {
    vector[indices[i] * stride] = add(vector[indices[i] * stride], packed[i]);
  }
}

// Adds `packed` to the vector where several of its elements have the same target, without atomics. `indices` has the
// distinct targets. Target i receives packed[order[j]] for j from offsets[i] to offsets[i + 1] - 1, in that order.
ITEM_KERNEL scatter_add_duplicates(Items items, IN(Position) indices, IN(Position) offsets, IN(Position) order,
                                   IN(Scalar) packed, OUT(Scalar) vector, Long stride) {
  FOR_EACH (i, items) {
    Scalar sum = vector[indices[i] * stride];
    for (Long j = offsets[i]; j < offsets[i + 1]; ++j) sum = add(sum, packed[order[j]]);
    vector[indices[i] * stride] = sum;
  }
}
