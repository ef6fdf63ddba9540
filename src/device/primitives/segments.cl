// Kernels over the result of an exclusive scan, in which segment i is [offsets[i], offsets[i + 1]).

// Raises *max_length to the maximum segment length, capped at 2^31 - 1. An item is a segment.
ITEM_KERNEL find_max_length(Items items, IN(Offset) offsets, OUT(Int) max_length) {
  Offset length = 0;
  FOR_EACH (segment, items) {
    length = MAX(length, offsets[segment + 1] - offsets[segment]);
  }
  atomic_update_max(max_length, (Int)MIN(length, 0x7fffffff));
}

// Stream compaction: writes the index of each set flag to `positions`. `prefix_counts` is the exclusive scan of the
// flags.
ITEM_KERNEL list_set_flags(Items items, IN(Offset) prefix_counts, OUT(Offset) positions) {
  FOR_EACH (i, items) {
    if (prefix_counts[i + 1] != prefix_counts[i]) positions[prefix_counts[i]] = (Offset)i;
  }
}
