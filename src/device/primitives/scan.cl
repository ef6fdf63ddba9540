// An in-place exclusive scan by reduce-then-scan, with one group per tile of TILE elements. sum_tiles reduces each
// tile, the host code scans those sums recursively, and scan_tiles scans each tile from its offset. The last element of
// the array is treated as zero.
#include "device/primitives/group_scan.cl"

#define TILE (GROUP_SIZE * PER_THREAD)

// Writes the sum of each tile of `counts` to `tile_sums`.
GROUP_KERNEL sum_tiles(IN(Count) counts, Long size, OUT(Count) tile_sums) {
  SHARED_ARRAY Count sums[GROUP_SIZE];
  Count sum = 0;
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    const Long i = group_id() * TILE + k * GROUP_SIZE + thread_id();
    sum += i < size - 1 ? counts[i] : 0;
  }
  group_exclusive_sum(sums, sum);
  if (thread_id() == 0) tile_sums[group_id()] = sums[GROUP_SIZE - 1];
}

// Scans each tile, starting from tile_starts[tile], which the first tile does not read. Each thread scans PER_THREAD
// consecutive elements in shared memory; PER_THREAD is odd, which avoids bank conflicts.
GROUP_KERNEL scan_tiles(OUT(Count) counts, Long size, IN(Count) tile_starts) {
  SHARED_ARRAY Count sums[GROUP_SIZE];
  SHARED_ARRAY Count tile[TILE];
  const Long first = group_id() * TILE;
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    const Int i = k * GROUP_SIZE + thread_id();
    tile[i] = first + i < size - 1 ? counts[first + i] : 0;
  }
  group_barrier();

  SHARED Count* run = tile + thread_id() * PER_THREAD;
  Count sum = 0;
  for (Int k = 0; k < PER_THREAD; ++k) sum += run[k];
  sum = group_exclusive_sum(sums, sum) + (first > 0 ? tile_starts[group_id()] : 0);
  for (Int k = 0; k < PER_THREAD; ++k) {
    const Count count = run[k];
    run[k] = sum;
    sum += count;
  }
  group_barrier();

  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    const Int i = k * GROUP_SIZE + thread_id();
    if (first + i < size) counts[first + i] = tile[i];
  }
}
