// One pass of a stable radix sort, on a digit of up to 8 bits, that moves up to three payload arrays with the keys.
// Each group handles a tile of TILE keys. The digit is (key >> shift) & (digits - 1), where `digits` is the radix.
//
//   counts:  | digit 0: tile 0, tile 1, ... | digit 1: tile 0, tile 1, ... | ...
//
// The exclusive scan of `counts`, `starts`, gives the output position of each tile's keys of each digit. A tile is
// first sorted in shared memory, so that its writes are coalesced.
//
// If only offsets are requested, each pass drops its digit from the keys, which lets them use a narrower type. The
// dropped digits are represented by `buckets`: the position at which each of their values starts. After the last pass,
// the buckets are the offsets.
#include "device/primitives/group_scan.cl"

#define TILE (GROUP_SIZE * PER_THREAD)
#define DIGITS 256

FUNCTION Int extract_digit(Key key, Long shift, Long digits) { return (Int)(key >> shift) & ((Int)digits - 1); }

// Builds the digit histogram of a tile's first `count` keys, and returns the count for the digit thread_id().
FUNCTION Int count_in_tile(SHARED Int* histogram, GLOBAL const Key* tile_keys, Int count, Long shift, Long digits) {
  Key key[PER_THREAD];
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) key[k] = tile_keys[MIN(k * GROUP_SIZE + thread_id(), MAX(count - 1, 0))];
  histogram[thread_id()] = 0;
  group_barrier();
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    if (k * GROUP_SIZE + thread_id() < count) shared_atomic_add(histogram + extract_digit(key[k], shift, digits), 1);
  }
  group_barrier();
  return histogram[thread_id()];
}

// Writes each tile's digit histogram to `counts`.
GROUP_KERNEL count_digits(IN(Key) keys, Long size, Long shift, Long digits, OUT(Count) counts, Long tiles) {
  SHARED_ARRAY Int histogram[GROUP_SIZE];
  const Long first = group_id() * TILE;
  const Int count = count_in_tile(histogram, keys + first, (Int)MIN(size - first, TILE), shift, digits);
  if (thread_id() < digits) counts[thread_id() * tiles + group_id()] = count;
}

// Refines the buckets by this pass's digit, which must be the lowest. One group per bucket finds the output position at
// which the bucket's keys of each digit start.
GROUP_KERNEL split_buckets(IN(Key) keys, Long size, Long digits, IN(Count) starts, Long tiles, IN(Count) buckets,
                           OUT(Count) finer_buckets) {
  SHARED_ARRAY Int histogram[GROUP_SIZE];
  const Long tile = MIN((Long)buckets[group_id()] / TILE, tiles - 1);
  const Int before = count_in_tile(histogram, keys + tile * TILE, (Int)(buckets[group_id()] - tile * TILE), 0, digits);
  if (thread_id() < digits) {
    finer_buckets[thread_id() * group_count() + group_id()] = starts[thread_id() * tiles + tile] + before;
  }
  if (global_id() == 0) finer_buckets[digits * group_count()] = (Count)size;
}

// Payloads are read with streaming loads, which are evicted first. The partly written cache lines at the ends of a
// tile's output runs then stay cached until the next tile completes them.
#define DEFINE_READ(Type)                                 \
  FUNCTION Type read_##Type(GLOBAL const Type* from) {    \
    union {                                               \
      Type value;                                         \
      UInt words[4];                                      \
    } punned;                                             \
    if (Type##_BYTES < 4) return *from;                   \
    load_streaming(from, punned.words, Type##_BYTES / 4); \
    return punned.value;                                  \
  }
DEFINE_READ(First)
DEFINE_READ(Second)
DEFINE_READ(Third)

// Each payload is loaded into registers one step before it is needed, and is reordered through shared memory, which is
// double-buffered in the two halves of `group_memory`. An absent payload has Type##_BYTES == 0.
#define LOAD_PAYLOAD(Type, name, from)                                                                         \
  Type name[PER_THREAD];                                                                                       \
  if (Type##_BYTES > 0) {                                                                                      \
    UNROLL                                                                                                     \
    for (Int k = 0; k < PER_THREAD; ++k) name[k] = from(first + MIN(thread_start + k * WARP_SIZE, count - 1)); \
  }
#define MOVE_PAYLOAD(Type, name, half, to)                                                         \
  if (Type##_BYTES > 0) {                                                                          \
    SHARED Type* staged = (SHARED Type*)(group_memory + (half) * (TILE * MAX_ELEMENT_BYTES / 16)); \
    UNROLL                                                                                         \
    for (Int k = 0; k < PER_THREAD; ++k) staged[rank[k]] = name[k];                                \
    group_barrier();                                                                               \
    UNROLL                                                                                         \
    for (Int k = 0; k < PER_THREAD; ++k) {                                                         \
      if (k * GROUP_SIZE + thread < count) to[target[k]] = staged[k * GROUP_SIZE + thread];        \
    }                                                                                              \
  }

// Prefetches a tile into L2. With one group per multiprocessor, the memory system would otherwise be idle while keys
// are ranked, and between tiles.
#define PREFETCH_TILE(Type, array, begin)                             \
  {                                                                   \
    const Int ahead = thread * 128 / MAX(Type##_BYTES, 1);            \
    if (Type##_BYTES > 0 && ahead < TILE && (begin) + ahead < size) { \
      prefetch_line(array + (begin) + ahead);                         \
    }                                                                 \
  }

// Moves each tile's keys and payloads to their sorted positions. Absent payloads must come last.
//
//   resident_groups     the prefetch distance for keys, in tiles
//   writes_keys         whether `sorted_keys` is written; its keys are shifted right by `dropped_bits`
//   generates_indices   whether the first payload is each key's input position, instead of `firsts`
GROUP_KERNEL scatter_keys(IN(Key) keys, Long size, Long shift, Long digits, IN(Count) starts, Long tiles,
                          Long resident_groups, Long writes_keys, Long dropped_bits, OUT(SortedKey) sorted_keys,
                          Long generates_indices, IN(First) firsts, IN(Second) seconds, IN(Third) thirds,
                          OUT(First) sorted_firsts, OUT(Second) sorted_seconds, OUT(Third) sorted_thirds) {
  DECLARE_WARP(warp);
  SHARED_ARRAY UShort warp_counts[WARPS][DIGITS];
  SHARED_ARRAY Count destination[GROUP_SIZE];
  const Int thread = thread_id();
  const Int lane = thread % WARP_SIZE;
  const Int warp_index = thread / WARP_SIZE;
  const Long first = group_id() * TILE;
  const Int count = (Int)MIN(size - first, TILE);
  const Int thread_start = warp_index * WARP_SIZE * PER_THREAD + lane;

  // Keys past the end are padded with all ones, so they sort to the end of the tile.
  Key key[PER_THREAD];
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k)
    key[k] = thread_start + k * WARP_SIZE < count ? keys[first + thread_start + k * WARP_SIZE] : -1;
  if (!generates_indices) PREFETCH_TILE(First, firsts, first)
  PREFETCH_TILE(Second, seconds, first)
  const Count start = thread < digits ? starts[thread * tiles + group_id()] : 0;
  for (Int digit = lane; digit < DIGITS; digit += WARP_SIZE) warp_counts[warp_index][digit] = 0;
  warp_barrier();

  // Rank each key among the warp's keys with the same digit.
  Int rank[PER_THREAD];
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    const Int digit = extract_digit(key[k], shift, digits);
    const UInt peers = warp_match_byte(warp, digit);
    const Int earlier_peers = count_bits(peers & ((1U << lane) - 1));
    rank[k] = warp_counts[warp_index][digit] + earlier_peers;
    warp_barrier();
    if (earlier_peers == 0) warp_counts[warp_index][digit] = (UShort)(rank[k] + count_bits(peers));
    warp_barrier();
  }
#define FROM_FIRSTS(i) (generates_indices ? MAKE(First, i, 0) : read_First(firsts + (i)))
  LOAD_PAYLOAD(First, first_payload, FROM_FIRSTS)
  group_barrier();

  // Turn the warps' counts into positions within the sorted tile.
  Int total = 0;
  if (thread < DIGITS) {
    for (Int w = 0; w < WARPS; ++w) total += warp_counts[w][thread];
  }
  Int position = (Int)group_exclusive_sum(destination, total);
  destination[thread] = start - position;
  if (thread < DIGITS) {
    for (Int w = 0; w < WARPS; ++w) {
      const Int in_warp = warp_counts[w][thread];
      warp_counts[w][thread] = (UShort)position;
      position += in_warp;
    }
  }
  group_barrier();

  SHARED Key* staged_keys = (SHARED Key*)group_memory;
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    rank[k] += warp_counts[warp_index][extract_digit(key[k], shift, digits)];
    staged_keys[rank[k]] = key[k];
  }
  group_barrier();
  Count target[PER_THREAD];
  UNROLL
  for (Int k = 0; k < PER_THREAD; ++k) {
    const Int i = k * GROUP_SIZE + thread;
    const Key moved = staged_keys[i];
    target[k] = i < count ? destination[extract_digit(moved, shift, digits)] + i : 0;
    if (i < count && writes_keys) sorted_keys[target[k]] = (SortedKey)(moved >> dropped_bits);
  }

#define FROM_SECONDS(i) read_Second(seconds + (i))
#define FROM_THIRDS(i) read_Third(thirds + (i))
  LOAD_PAYLOAD(Second, second_payload, FROM_SECONDS)
  MOVE_PAYLOAD(First, first_payload, 1, sorted_firsts)
  PREFETCH_TILE(Key, keys, first + resident_groups * TILE)
  LOAD_PAYLOAD(Third, third_payload, FROM_THIRDS)
  MOVE_PAYLOAD(Second, second_payload, 0, sorted_seconds)
  MOVE_PAYLOAD(Third, third_payload, 1, sorted_thirds)
}
