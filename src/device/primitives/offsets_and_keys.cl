// Conversion between segment offsets and sorted keys, as between CSR row offsets and COO row indices:
//
//   offsets 0 2 2 3  <->  keys 0 0 2
//
// Work is partitioned by key position, so the load is balanced whatever the segment lengths. A lane handles a packet of
// 16 bytes of keys, and a warp a span of 32 packets. Warps have different trip counts, so without native warps a group
// is a single warp.
#define PACKET (16 / Key_BYTES)
#define SPAN (WARP_SIZE * PACKET)

typedef struct __attribute__((aligned(16))) {
  Key at[PACKET];
} Packet;

DEFINE_SHUFFLE(shuffle_key, Key)

// Returns the segment in [low, high) that contains `position`, by a 32-ary search across the warp.
FUNCTION Long warp_find_segment(Warp warp, GLOBAL const Offset* offsets, Long low, Long high, Long position) {
  while (high - low > 1) {
    const Long step = (high - low + WARP_SIZE - 1) / WARP_SIZE;
    const Long probe = low + thread_id() % WARP_SIZE * step;
    low += (count_bits(warp_ballot(warp, probe < high && offsets[MIN(probe, high)] <= position)) - 1) * step;
    high = MIN(low + step, high);
  }
  return low;
}

// Writes the `size` keys of `segments` segments. Each warp handles `windows` consecutive windows of WINDOW keys. It
// marks in shared memory where segments start in the window, and propagates the marks with a running maximum.
#define WINDOW (SPANS * SPAN)
GROUP_KERNEL expand_offsets(IN(Offset) offsets, Long segments, Long size, Long windows, OUT(Key) keys) {
  DECLARE_WARP(warp);
  typedef struct __attribute__((aligned(2 * PACKET))) {
    UShort at[PACKET];
  } Marks;
  SHARED_ARRAY UShort all_marks[WARPS * WINDOW] __attribute__((aligned(2 * PACKET)));
  SHARED UShort* mark_elements = all_marks + thread_id() / WARP_SIZE * WINDOW;
  SHARED Marks* marks = (SHARED Marks*)mark_elements;
  const Marks unmarked = {{0}};
  const Int lane = thread_id() % WARP_SIZE;
  const Long begin = global_id() / WARP_SIZE * windows * WINDOW;
  const Long end = MIN(begin + windows * WINDOW, size);
  Long segment = begin < end ? warp_find_segment(warp, offsets, 0, segments, begin) : 0;

  NO_UNROLL
  for (Long base = begin; base < end; base += WINDOW) {
    UNROLL
    for (Int span = 0; span < SPANS; ++span) marks[span * WARP_SIZE + lane] = unmarked;
    warp_barrier();

    // A mark is a segment index relative to `segment`, which contains the window's first key or the key before it.
    const Long window_end = MIN(base + WINDOW, size);
    Int started_count = 0;
    for (Int found = WARP_SIZE; found == WARP_SIZE && started_count < 4 * WINDOW; started_count += found) {
      const Long next = MIN(segment + 1 + started_count + lane, segments);
      const Long start = offsets[next];
      if (start < window_end && offsets[next + 1] > start) mark_elements[start - base] = (UShort)(next - segment);
      found = count_bits(warp_ballot(warp, start < window_end));
    }
    warp_barrier();

    if (started_count >= 4 * WINDOW) {
      // The window has too many empty segments to visit, so search for each key's segment instead.
      for (Long i = base + lane; i < window_end; i += WARP_SIZE) {
        Long key = 0;
        PARTITION_POINT(key, segment, segments, offsets[key + 1] <= i);
        keys[i] = (Key)key;
      }
      segment = warp_find_segment(warp, offsets, segment, segments, window_end - 1);
      continue;
    }

    UInt carried = 0;
    UNROLL
    for (Int span = 0; span < SPANS; ++span) {
      const Marks lane_marks = marks[span * WARP_SIZE + lane];
      // PACKET is 2 or 4, so these indices cover the packet.
      const UInt last =
          MAX(MAX(lane_marks.at[0], lane_marks.at[1]), MAX(lane_marks.at[PACKET - 2], lane_marks.at[PACKET - 1]));
      const UInt marked_lanes = warp_ballot(warp, last);
      UInt earlier = last;
      UInt latest = last;
      warp_shuffle_words(warp, &earlier, 1, 31 - leading_zeros(marked_lanes & ((1U << lane) - 1)));
      warp_shuffle_words(warp, &latest, 1, 31 - leading_zeros(marked_lanes));
      UInt mark = marked_lanes & ((1U << lane) - 1) ? earlier : carried;
      carried = MAX(carried, latest);
      Packet packet;
      UNROLL
      for (Int j = 0; j < PACKET; ++j) {
        mark = MAX(mark, lane_marks.at[j]);
        packet.at[j] = (Key)segment + mark;
      }
      const Long i = base + span * SPAN + PACKET * lane;
      if (i + PACKET <= size) {
        *(GLOBAL Packet*)(keys + i) = packet;
      } else {
        UNROLL
        for (Int j = 0; j < PACKET - 1; ++j) {
          if (i + j < size) keys[i + j] = packet.at[j];
        }
      }
    }
    segment += started_count;
    warp_barrier();
  }
}

// Sets offsets[s] = position for each s in (previous, key]. Aligned blocks of GAP_BLOCK empty segments are skipped,
// because the first groups of compress_keys fill them in parallel.
FUNCTION void start_segments(GLOBAL Offset* offsets, Long previous, Long key, Long position) {
  NO_UNROLL
  for (Long segment = previous + 1; segment <= key; ++segment) {
    if (segment % GAP_BLOCK == 0 && key - segment >= GAP_BLOCK) segment += (key - segment) / GAP_BLOCK * GAP_BLOCK;
    offsets[segment] = (Offset)position;
  }
}

// Writes the `segments` + 1 offsets of `size` sorted keys. The first `gap_groups` groups fill long runs of empty
// segments, GAP_BLOCK per thread. In the other groups each warp handles SPANS spans, and writes an offset wherever the
// key changes. With PROBES, it first reads the span boundaries and skips spans without a change, which are most if
// segments are long. ALIGNED means that `keys` is aligned to 16 bytes.
GROUP_KERNEL compress_keys(IN(Key) keys, Long size, Long segments, Long gap_groups, OUT(Offset) offsets) {
  DECLARE_WARP(warp);
  const Int lane = thread_id() % WARP_SIZE;
  const Int fills_gaps = group_id() < gap_groups;
  if (fills_gaps && (global_id() + 1) * GAP_BLOCK <= segments) {
    const Long block = global_id() * GAP_BLOCK;
    Long position = 0;
    PARTITION_POINT(position, 0, size, keys[position] < block);
    if (position == size || keys[position] >= block + GAP_BLOCK) {
      for (Int i = 0; i < GAP_BLOCK; ++i) offsets[block + i] = (Offset)position;
    }
  }
  if (global_id() == 0) start_segments(offsets, keys[size - 1], segments, size);
  const Long begin = (global_id() - gap_groups * GROUP_SIZE) / WARP_SIZE * SPANS * SPAN;
  if (fills_gaps || begin >= size) return;

  // Lane s loads the key that precedes span s. Positions past the end repeat the last key.
  const Long probed = begin + MIN(lane, PROBES ? SPANS : 0) * SPAN;
  const Key preceding_key = probed > 0 ? keys[MIN(probed, size) - 1] : -1;
  const UInt changing_spans =
      PROBES ? warp_ballot(warp, preceding_key != shuffle_key(warp, preceding_key, lane + 1)) : 0xffffffff;
  const Int is_full_load = ALIGNED && begin + SPANS * SPAN <= size;
  Packet packets[SPANS];
  UNROLL
  for (Int span = 0; span < SPANS; ++span) {
    const Long i = begin + span * SPAN + PACKET * lane;
    if (is_full_load && (changing_spans >> span & 1)) packets[span] = *(GLOBAL const Packet*)(keys + i);
  }
  Key last = shuffle_key(warp, preceding_key, 0);
  UNROLL
  for (Int span = 0; span < SPANS; ++span) {
    if (NATIVE_WARPS && (changing_spans >> span & 1) == 0) continue;
    const Long i = begin + span * SPAN + PACKET * lane;
    Packet packet;
    UNROLL
    for (Int j = 0; j < PACKET; ++j)
      packet.at[j] = is_full_load && (changing_spans >> span & 1) ? packets[span].at[j] : keys[MIN(i + j, size - 1)];
    // Lane 0 gets the span's last key, which it needs for the next one.
    const Key rotated = shuffle_key(warp, packet.at[PACKET - 1], lane - 1);
    Key previous = lane == 0 ? last : rotated;
    last = rotated;
    Int has_empty_segments = 0;
    UNROLL
    for (Int j = 0; j < PACKET; ++j) {
      const Key step = packet.at[j] - (j == 0 ? previous : packet.at[j - 1]);
      if (step != 0) offsets[packet.at[j]] = (Offset)(i + j);
      has_empty_segments |= step > 1;
    }
    if (has_empty_segments) {
      UNROLL
      for (Int j = 0; j < PACKET; ++j)
        start_segments(offsets, j == 0 ? previous : packet.at[j - 1], packet.at[j], i + j);
    }
  }
}
