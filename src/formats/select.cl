// Stream compaction by a selection mask.
//
// Bit (i % 32) of mask[i / 32] is set if entry i is selected. `prefix_counts` is the exclusive scan of the words'
// population counts, followed by the total, so prefix_counts[w] is the output index of word w's first selected entry.

// Writes the population count of each word, which the host then scans in place.
ITEM_KERNEL count_selected(Items items, IN(UInt) mask, OUT(Position) prefix_counts) {
  FOR_EACH (word, items) {
    prefix_counts[word] = count_bits(mask[word]);
  }
}

// Writes the indices of the selected entries, in ascending order. A work item handles one word.
ITEM_KERNEL write_selected_indices(Items items, IN(UInt) mask, IN(Position) prefix_counts, OUT(Position) indices) {
  FOR_EACH (word, items) {
    Position next = prefix_counts[word];
    if (mask[word] == 0xffffffff) {
      for (Int bit = 0; bit < 32; ++bit) indices[(Long)next + bit] = (Position)(32 * word + bit);
      continue;
    }
    for (UInt bits = mask[word]; bits != 0; bits &= bits - 1) {
      indices[next++] = (Position)(32 * word + trailing_zeros(bits));
    }
  }
}

// Converts each CSR or CSC offset to the number of selected entries before it.
ITEM_KERNEL compact_offsets(Items items, IN(UInt) mask, IN(Position) prefix_counts, IN(Offset) offsets,
                            OUT(Offset) new_offsets) {
  FOR_EACH (row, items) {
    const Long word = offsets[row] >> 5;
    const Int bit = (Int)offsets[row] & 31;
    new_offsets[row] = (Offset)prefix_counts[word] + (bit > 0 ? count_bits(mask[word] << (32 - bit)) : 0);
  }
}
