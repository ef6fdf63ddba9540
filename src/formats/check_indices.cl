// Validation of index arrays. find_first.cl describes `first`, `window_bits`, `window_count` and `found`.
#include "formats/find_first.cl"

// Finds the first index that is not in [0, bound).
ITEM_KERNEL find_out_of_range(Items items, Long first, Long window_bits, Long window_count, OUT(Int) found,
                              IN(Index) indices, Long bound) {
  FOR_EACH (i, items) {
    if (indices[first + i] < 0 || indices[first + i] >= bound) report_match(found, i, window_bits, window_count);
  }
}

// Finds the first index that is greater than its successor.
ITEM_KERNEL find_decrease(Items items, Long first, Long window_bits, Long window_count, OUT(Int) found,
                          IN(Index) indices) {
  FOR_EACH (i, items) {
    if (indices[first + i] > indices[first + i + 1]) report_match(found, i, window_bits, window_count);
  }
}
