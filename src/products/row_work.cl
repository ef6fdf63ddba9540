// The GPU counterpart of RowWorkList in row_work.hpp. A row with more than SEGMENT_LENGTH entries is split into
// segments:
//
//   work items:  | the segments of the split rows | one item per row, which is empty if the row is split |
typedef struct {
  Long row;    // -1 for the empty item of a split row, and past the end of the list.
  Long begin;  // The first entry, in CSR order.
  Int length;
  Int is_segment;
} WorkItem;

// Decodes `work_index`. `segment_rows` holds the row of each segment, and `segment_offsets` the first segment of each
// row.
FUNCTION WorkItem get_work_item(Long work_index, Long row_count, GLOBAL const Offset* offsets, Long segment_count,
                                GLOBAL const Long* segment_rows, GLOBAL const Long* segment_offsets) {
  WorkItem work_item = {-1, 0, 0, 0};
  if (work_index >= segment_count + row_count) return work_item;
  work_item.is_segment = HAS_SEGMENTS && work_index < segment_count;
  const Long row = work_item.is_segment ? segment_rows[work_index] : work_index - segment_count;
  work_item.begin = offsets[row] + (work_item.is_segment ? (work_index - segment_offsets[row]) * SEGMENT_LENGTH : 0);
  const Long length = offsets[row + 1] - work_item.begin;
  if (HAS_SEGMENTS && !work_item.is_segment && length > SEGMENT_LENGTH) return work_item;
  work_item.row = row;
  work_item.length = (Int)MIN(length, SEGMENT_LENGTH);
  return work_item;
}

// Maps the index of an entry in CSR order to its index in the matrix's storage order.
#define STORAGE_INDEX(entry) (Order_BYTES > 0 ? (Long)order[entry] : (Long)(entry))
