// Converts the offsets within one partition of a partitioned sort (sort.cpp) to offsets in the whole result.
ITEM_KERNEL shift_offsets(Items items, IN(From) local_offsets, Long partition_start, OUT(To) offsets) {
  FOR_EACH (key, items) {
    offsets[key] = (To)(partition_start + local_offsets[key]);
  }
}
