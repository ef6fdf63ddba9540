// Checks that the indices within each row are sorted. find_first.cl describes `first`, `window_bits`, `window_count`
// and `found`.
#include "formats/find_first.cl"

// CSR: finds the first entry whose index is greater than that of the next entry in the same segment of `offsets`.
ITEM_KERNEL find_unsorted_csr(Items items, Long first, Long window_bits, Long window_count, OUT(Int) found,
                              IN(Offset) offsets, Long segment_count, IN(Index) indices) {
  FOR_EACH (i, items) {
    if (indices[first + i] > indices[first + i + 1]) {
      Long segment;
      PARTITION_POINT(segment, 0, segment_count, offsets[segment] <= first + i);
      if (offsets[segment] != first + i + 1) report_match(found, i, window_bits, window_count);
    }
  }
}

// COO: finds the first entry whose index is greater than that of the next entry, where both have the same row.
ITEM_KERNEL find_unsorted_coo(Items items, Long first, Long window_bits, Long window_count, OUT(Int) found,
                              IN(Offset) rows, IN(Index) indices) {
  FOR_EACH (i, items) {
    if (rows[first + i] == rows[first + i + 1] && indices[first + i] > indices[first + i + 1]) {
      report_match(found, i, window_bits, window_count);
    }
  }
}
