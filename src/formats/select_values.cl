// Selection and summation of values. select.cl describes `mask` and `prefix_counts`. A work item handles one 32-bit
// word of the mask, except in sum_blocks.

// Selects the nonzero values.
ITEM_KERNEL mask_nonzero(Items items, IN(Value) values, Long value_count, OUT(UInt) mask) {
  FOR_EACH (word, items) {
    UInt bits = 0;
    for (Int bit = 0, count = (Int)MIN(value_count - 32 * word, 32); bit < count; ++bit) {
      const Value value = values[32 * word + bit];
      bits |= ((UInt)(REAL(Value, value) != 0) | (UInt)(IMAGINARY(Value, value) != 0)) << bit;
    }
    mask[word] = bits;
  }
}

// Copies the selected values to consecutive elements of `selected`.
ITEM_KERNEL compact_values(Items items, IN(UInt) mask, IN(Position) prefix_counts, IN(Value) values,
                           OUT(Value) selected) {
  FOR_EACH (word, items) {
    GLOBAL Value* next = selected + prefix_counts[word];
    if (mask[word] == 0xffffffff) {
      for (Int bit = 0; bit < 32; ++bit) next[bit] = values[32 * word + bit];
    } else {
      for (UInt bits = mask[word]; bits != 0; bits &= bits - 1) *next++ = values[32 * word + trailing_zeros(bits)];
    }
  }
}

// Sums each aligned block of 256 values. Two levels of such sums let one work item of sum_duplicates add a run of any
// length quickly, in a fixed order.
ITEM_KERNEL sum_blocks(Items items, IN(Value) values, OUT(Value) sums) {
  FOR_EACH (block, items) {
    Value sum = values[256 * block];
    for (Int i = 1; i < 256; ++i) sum = SUM(Value, sum, values[256 * block + i]);
    sums[block] = sum;
  }
}

// Sums each run of duplicates, which extends from a set bit to the next one. On input, `sums` holds the first value of
// each run, so runs of length 1 are skipped. If `has_block_sums`, `small_block_sums` and `large_block_sums` hold the
// sums of aligned blocks of 256 and 65536 values.
ITEM_KERNEL sum_duplicates(Items items, IN(UInt) mask, IN(Position) prefix_counts, Long value_count, IN(Value) values,
                           Long has_block_sums, IN(Value) small_block_sums, IN(Value) large_block_sums,
                           OUT(Value) sums) {
  const Long word_count = (value_count + 31) / 32;
  FOR_EACH (word, items) {
    const UInt starts = mask[word];
    // Visit the run starts that are not immediately followed by another start in this word.
    for (UInt heads = starts & ~(starts >> 1); heads != 0; heads &= heads - 1) {
      const Int bit = trailing_zeros(heads);
      const UInt later_starts = starts >> bit >> 1;
      Long end = 32 * word + bit + 1 + trailing_zeros(later_starts);
      if (later_starts == 0) {
        // The run ends in the next nonzero word. A binary search finds that word if it is not adjacent.
        Long next = word + 1;
        if (next < word_count && mask[next] == 0) {
          PARTITION_POINT(next, word + 1, word_count, prefix_counts[next + 1] == prefix_counts[word + 1]);
        }
        end = next < word_count ? 32 * next + trailing_zeros(mask[next]) : value_count;
      }
      Value sum = values[32 * word + bit];
      for (Long i = 32 * word + bit + 1; i < end;) {
        const Long step = !has_block_sums || i % 256 != 0 || i + 256 > end ? 1
                          : i % 65536 != 0 || i + 65536 > end              ? 256
                                                                           : 65536;
        sum = SUM(Value, sum,
                  step == 1     ? values[i]
                  : step == 256 ? small_block_sums[i / 256]
                                : large_block_sums[i / 65536]);
        i += step;
      }
      sums[prefix_counts[word] + count_bits(starts & ((1U << bit) - 1))] = sum;
    }
  }
}
