// Merges two CSR matrices, `left` and `right`, that have sorted rows without duplicates, by the merge-path method. The
// path has one step for each entry of either matrix and one for each row end. Each item processes a segment of equal
// length, so the load is balanced regardless of the row lengths.
//
//   segment_starts:  | row, left entry, right entry | row, left entry, right entry | ... | the end of the path |
//
// The result has the union of the two patterns if `is_union`, and otherwise their intersection.
#include "products/masked/merge_segment.cl"

// Finds the start of each segment by binary search: first for the row, then along the merge diagonal within it.
ITEM_KERNEL partition_merge_path(Items items, Long segment_length, Long row_count, IN(Offset) left_offsets,
                                 IN(Index) left_columns, IN(Offset) right_offsets, IN(Index) right_columns,
                                 OUT(Long) segment_starts) {
  FOR_EACH (item, items) {
    Long row = 0;
    PARTITION_POINT(row, 0, row_count, row + left_offsets[row + 1] + right_offsets[row + 1] < item * segment_length);
    Long left = left_offsets[row];
    Long right = right_offsets[row];
    if (row < row_count) {
      const Long left_begin = left;
      const Long right_end = right_offsets[row + 1];
      const Long diagonal = item * segment_length - row;
      PARTITION_POINT(left, MAX(left_begin, diagonal - right_end), MIN((Long)left_offsets[row + 1], diagonal - right),
                      left_columns[left] <= right_columns[diagonal - left - 1]);
      right = diagonal - left;
      // A left and a right entry with the same column must fall in the same segment.
      right += left > left_begin && right < right_end && left_columns[left - 1] == right_columns[right];
    }
    segment_starts[3 * item] = row;
    segment_starts[3 * item + 1] = left;
    segment_starts[3 * item + 2] = right;
  }
}

// Counts the result's entries in each segment.
#define COUNT_MATCHED(column) ++count
#define COUNT_UNMATCHED(column, is_left) ++count
ITEM_KERNEL count_merged_entries(Items items, IN(Long) segment_starts, IN(Offset) left_offsets, IN(Index) left_columns,
                                 IN(Offset) right_offsets, IN(Index) right_columns, Long is_union, OUT(Offset) counts) {
  FOR_EACH (item, items) {
    Offset count = 0;
    MERGE_SEGMENT(COUNT_MATCHED, COUNT_UNMATCHED, (void)0)
    counts[item] = count;
  }
}

// Writes the result's `offsets` and `columns`, and each result entry's index in the left and in the right matrix, or -1
// where that matrix has none. `output_offsets` is the exclusive prefix sum of the segments' counts.
#define LIST_ENTRY(column, left_entry, right_entry) \
  (columns[output] = (column), left_entries[output] = (left_entry), right_entries[output] = (right_entry), ++output)
#define LIST_MATCHED(column) LIST_ENTRY(column, left, right)
#define LIST_UNMATCHED(column, is_left) LIST_ENTRY(column, left | ((is_left) - 1), right | -(is_left))
ITEM_KERNEL list_merged_entries(Items items, IN(Long) segment_starts, IN(Offset) left_offsets, IN(Index) left_columns,
                                IN(Offset) right_offsets, IN(Index) right_columns, Long is_union,
                                IN(Offset) output_offsets, OUT(Offset) offsets, OUT(Index) columns,
                                OUT(Offset) left_entries, OUT(Offset) right_entries) {
  FOR_EACH (item, items) {
    Offset output = output_offsets[item];
    if (item == 0) offsets[0] = 0;
    MERGE_SEGMENT(LIST_MATCHED, LIST_UNMATCHED, offsets[row + 1] = output)
  }
}
