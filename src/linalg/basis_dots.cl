// The inner products of each vector of a basis with two operands: a vector w, and the newest vector of the basis.
//
// The elements are divided into parts, and the basis into tiles of at most TILE_SIZE vectors. A group takes one tile of
// one part. The groups of a part are adjacent, so they run together and share the operands through the cache.
#include "products/floating.cl"

// This uses the arithmetic above.
#include "linalg/group_sums.cl"

// `basis` holds `count` vectors, `stride` elements apart. `partial_dots` has the layout [vector][part][WIDTH][2].
GROUP_KERNEL compute_partial_dots(Long element_count, Long part_count, Long tile_count, Long count, IN(Scalar) basis,
                                  Long stride, IN(Scalar) w, OUT(Scalar) partial_dots) {
  SHARED_ARRAY Scalar exchange[SUM_EXCHANGE_SIZE];
  const Int part = (UInt)group_id() / (UInt)tile_count;
  const Int tile = (UInt)group_id() % (UInt)tile_count;
  const Int first_vector = (Int)count * tile / (Int)tile_count;
  const Int tile_size = (Int)count * (tile + 1) / (Int)tile_count - first_vector;
  GLOBAL const Scalar* vectors = basis + first_vector * stride;
  GLOBAL const Scalar* newest = basis + (count - 1) * stride;

  Scalar sums[TILE_SIZE][2];
  UNROLL
  for (Int j = 0; j < TILE_SIZE; ++j) sums[j][0] = sums[j][1] = zero();
  for (Long i = (Long)part * GROUP_SIZE + thread_id(); i < element_count; i += part_count * GROUP_SIZE) {
    // All loads are issued before the first is used.
    Scalar elements[TILE_SIZE];
    UNROLL
    for (Int j = 0; j < TILE_SIZE; ++j) elements[j] = j < tile_size ? vectors[j * stride + i] : zero();
    const Scalar first = w[i];
    const Scalar second = newest[i];
    UNROLL
    for (Int j = 0; j < TILE_SIZE; ++j) {
      sums[j][0] = add(sums[j][0], times(conjugated(elements[j]), first));
      sums[j][1] = add(sums[j][1], times(conjugated(elements[j]), second));
    }
  }
  UNROLL
  for (Int j = 0; j < TILE_SIZE; ++j) {
    sum_pair_over_group(exchange, &sums[j][0], &sums[j][1]);
    if (j < tile_size && thread_id() < WIDTH) {
      GLOBAL Scalar* target = partial_dots + 2 * (((first_vector + j) * part_count + part) * WIDTH + thread_id());
      target[0] = sums[j][0];
      target[1] = sums[j][1];
    }
  }
}

// Each group adds up the parts of one basis vector. `dots` has the layout [vector][2][WIDTH].
GROUP_KERNEL sum_partial_dots(Long part_count, IN(Scalar) partial_dots, OUT(Scalar) dots) {
  SHARED_ARRAY Scalar exchange[SUM_EXCHANGE_SIZE];
  GLOBAL const Scalar* terms = partial_dots + 2 * group_id() * part_count * WIDTH;
  Scalar first = zero();
  Scalar second = zero();
  for (Int k = thread_id(); k < part_count * WIDTH; k += GROUP_SIZE) {
    first = add(first, terms[2 * k]);
    second = add(second, terms[2 * k + 1]);
  }
  sum_pair_over_group(exchange, &first, &second);
  if (thread_id() < WIDTH) {
    dots[2 * group_id() * WIDTH + thread_id()] = first;
    dots[(2 * group_id() + 1) * WIDTH + thread_id()] = second;
  }
}
