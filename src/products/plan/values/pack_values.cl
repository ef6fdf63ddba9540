// Copies values between the matrix's original value array and a layout's packed array, by way of the source map.
//
// Host values may arrive in batches of 2^batch_bits, where batch_bits = 0 means a single batch. `values` then holds
// only the `count` values from index `first` on. With `is_permuted`, slot i of the source map is slot
// slot_permutation[i] of the layout. interleave.cl describes `lanes`, `width` and `packet`.
#include "products/plan/values/interleave.cl"
#include "products/plan/values/source_map.cl"

// Computes for each segment a mask of the batches that it reads, by batch number modulo 64, so that it can skip the
// others. A segment that holds only constants is assigned to batch 0.
ITEM_KERNEL compute_batch_masks(Items items, IN(Byte) opcodes, IN(Long) segment_starts, Long slots, Long batch_bits,
                                OUT(ULong) batch_masks) {
  const Long item_bits = 0;
  FOR_EACH (segment, items) {
    Long source = 0;
    ULong batches = 0;
    FOR_EACH_SLOT (segment) {
      if (source >= 0) batches |= (ULong)1 << (source >> batch_bits & 63);
    }
    batch_masks[segment] = batches == 0 ? 1 : batches;
  }
}

FUNCTION Int can_skip_batch(Long batch_bits, GLOBAL const ULong* batch_masks, Long segment, Long first) {
  return batch_bits > 0 && (batch_masks[segment] >> (first >> batch_bits & 63) & 1) == 0;
}

// Converts one batch of values to Packed and stores them in their slots. Also fills the slots that hold constants.
ITEM_KERNEL pack_values(Items items, IN(Byte) opcodes, IN(Long) segment_starts, Long slots, Long item_bits,
                        Long batch_bits, IN(ULong) batch_masks, Long first, Long count, IN(Value) values, Long lanes,
                        Long width, Long packet, IN(Int) slot_permutation, Long is_permuted, OUT(Packed) packed) {
  FOR_EACH (item, items) {
    if (can_skip_batch(batch_bits, batch_masks, item >> item_bits, first)) continue;
    Long source = 0;
    FOR_EACH_SLOT (item) {
      if (source >= 0 && (ULong)(source - first) >= (ULong)count) continue;
      const Int target_slot = is_permuted ? slot_permutation[slot] : slot;
      packed[interleave_index(target_slot / (Int)width, target_slot % (Int)width, lanes, width, packet)] =
          source >= 0 ? CONVERT(Packed, Value, values[source - first]) : MAKE(Packed, source == SOURCE_ONE, 0);
    }
  }
}

// The inverse of pack_values. With lanes = 0, `packed` holds the values of one lane, which all lanes share. With packet
// = 0, every value is 1.
ITEM_KERNEL unpack_values(Items items, IN(Byte) opcodes, IN(Long) segment_starts, Long slots, Long item_bits,
                          Long lanes, Long width, Long packet, IN(Int) slot_permutation, Long is_permuted,
                          IN(Packed) packed, OUT(Value) values) {
  FOR_EACH (item, items) {
    Long source = 0;
    FOR_EACH_SLOT (item) {
      if (source < 0) continue;
      const Int target_slot = is_permuted ? slot_permutation[slot] : slot;
      const Int k = target_slot % (Int)width;
      const Long address = lanes == 0 ? k : interleave_index(target_slot / (Int)width, k, lanes, width, packet);
      values[source] = packet == 0 ? MAKE(Value, 1, 0) : CONVERT(Value, Packed, packed[address]);
    }
  }
}

// Sets *differs unless every slot k of every lane has the value lane_values[k]. Real parts of +0 and -0 count as
// different.
ITEM_KERNEL compare_with_lane(Items items, IN(Byte) opcodes, IN(Long) segment_starts, Long slots, Long item_bits,
                              Long batch_bits, IN(ULong) batch_masks, Long first, Long count, IN(Value) values,
                              Long width, IN(Value) lane_values, OUT(Int) differs) {
  FOR_EACH (item, items) {
    if (can_skip_batch(batch_bits, batch_masks, item >> item_bits, first) || atomic_read_int(differs)) continue;
    Long source = 0;
    Int is_equal = 1;
    FOR_EACH_SLOT (item) {
      if ((ULong)(source - first) >= (ULong)count) continue;
      const Value expected = lane_values[slot % (Int)width];
      is_equal &= REAL(Value, values[source - first]) == REAL(Value, expected);
      is_equal &= REAL(Value, expected) != 0 ||
                  1 / (float)REAL(Value, values[source - first]) == 1 / (float)REAL(Value, expected);
      is_equal &= IMAGINARY(Value, values[source - first]) == IMAGINARY(Value, expected);
    }
    atomic_set_bits(differs, !is_equal);
  }
}
