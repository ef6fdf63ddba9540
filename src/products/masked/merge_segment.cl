// Merges segment `item` of the path that merge_rows.cl partitions. It uses the calling kernel's parameters by name,
// declares the entry cursors `left` and `right`, and runs these arguments:
//
//   ON_MATCHED(column)             both matrices have an entry in `column`
//   ON_UNMATCHED(column, is_left)  only one does; it runs only if `is_union`
//   ON_ROW_END                     `row` has ended
//
// Matrices tend to share either most entries or few, so the test for a match is predictable. The choice of a side is
// not, and is made without a branch.
#define MERGE_SEGMENT(ON_MATCHED, ON_UNMATCHED, ON_ROW_END)                                                      \
  Offset left = (Offset)segment_starts[3 * item + 1];                                                            \
  Offset right = (Offset)segment_starts[3 * item + 2];                                                           \
  for (Long row = segment_starts[3 * item], last_row = segment_starts[3 * item + 3];; ++row) {                   \
    const Offset left_end = row < last_row ? left_offsets[row + 1] : (Offset)segment_starts[3 * item + 4];       \
    const Offset right_end = row < last_row ? right_offsets[row + 1] : (Offset)segment_starts[3 * item + 5];     \
    while (left < left_end && right < right_end) {                                                               \
      const Index left_column = left_columns[left];                                                              \
      const Index right_column = right_columns[right];                                                           \
      if (left_column == right_column) {                                                                         \
        ON_MATCHED(left_column);                                                                                 \
        ++left;                                                                                                  \
        ++right;                                                                                                 \
      } else {                                                                                                   \
        const Offset is_left = left_column < right_column;                                                       \
        if (is_union) ON_UNMATCHED(MIN(left_column, right_column), is_left);                                     \
        left += is_left;                                                                                         \
        right += 1 - is_left;                                                                                    \
      }                                                                                                          \
    }                                                                                                            \
    const Offset has_left_tail = left < left_end;                                                                \
    for (Offset tail_count = is_union ? left_end - left + right_end - right : 0; tail_count > 0; --tail_count) { \
      ON_UNMATCHED(*(has_left_tail ? left_columns + left : right_columns + right), has_left_tail);               \
      left += has_left_tail;                                                                                     \
      right += 1 - has_left_tail;                                                                                \
    }                                                                                                            \
    if (row == last_row) break;                                                                                  \
    left = left_end;                                                                                             \
    right = right_end;                                                                                           \
    ON_ROW_END;                                                                                                  \
  }
