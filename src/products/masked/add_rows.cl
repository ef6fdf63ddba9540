// Computes left + right for two CSR matrices along the merge path of merge_rows.cl. It fuses list_merged_entries with
// the pass over the values, so that no entry lists are written.
#include "products/masked/merge_segment.cl"

#define ADD_MATCHED(column) (columns[output] = (column), sums[output++] = left_values[left] + right_values[right])
// Selecting an address, rather than a value, compiles without a branch.
#define ADD_UNMATCHED(column, is_left) \
  (columns[output] = (column), sums[output++] = *((is_left) ? left_values + left : right_values + right))
// Writes the result's `offsets`, `columns` and values (`sums`). `output_offsets` has each segment's first result entry.
ITEM_KERNEL add_merged_entries(Items items, IN(Long) segment_starts, IN(Offset) left_offsets, IN(Index) left_columns,
                               IN(Offset) right_offsets, IN(Index) right_columns, Long is_union,
                               IN(Offset) output_offsets, OUT(Offset) offsets, OUT(Index) columns,
                               IN(Value) left_values, IN(Value) right_values, OUT(Value) sums) {
  FOR_EACH (item, items) {
    Offset output = output_offsets[item];
    if (item == 0) offsets[0] = 0;
    MERGE_SEGMENT(ADD_MATCHED, ADD_UNMATCHED, offsets[row + 1] = output)
  }
}
