// The definitions that pack_sorted_blocks.cl and multiply_sorted_blocks.cl share. The latter describes the format.

// The list of blocks ends with a sentinel that holds the total row and chunk counts.
typedef struct {
  Int first_row;
  Int first_chunk;
} SortedBlock;

// The phase and the column delta share the bits below the accumulator. Padding has all accumulator bits set, which is
// an index that no block uses.
#define ACCUMULATOR_SHIFT 17

FUNCTION UInt decode_accumulator(UInt code) { return code >> ACCUMULATOR_SHIFT; }

FUNCTION Int decode_phase(UInt code, Long delta_bits) { return (code & ((1U << ACCUMULATOR_SHIFT) - 1)) >> delta_bits; }

// If a step spans more columns than a delta can represent, its `base_column` is negative: the complement of the offset
// of its 32 columns in `explicit_columns`.
FUNCTION UInt decode_column(UInt code, Int base_column, GLOBAL const Int* explicit_columns, Int lane, Long delta_bits) {
  return base_column >= 0 ? base_column + (code & ((1U << delta_bits) - 1)) : explicit_columns[~base_column + lane];
}
