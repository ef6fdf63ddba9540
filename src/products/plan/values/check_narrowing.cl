// Finds the storage types that cannot represent all `values` exactly, and sets their bits in *loss_flags. The bits are
// NarrowingLoss in packed_values.cpp. -0.0 does not count as an integer, because a semiring can observe its sign.
ITEM_KERNEL check_narrowing(Items items, IN(Value) values, Long size, Long threads, Long is_floating,
                            OUT(Int) loss_flags) {
  FOR_EACH (item, items) {
    Int flags = 0;
    // Each item checks 16 values at a stride of `threads`, so that the loads of adjacent items coalesce.
    const Long first = (item & -threads) * 16 + (item & (threads - 1));
    for (Long i = first; i < MIN(first + 16 * threads, size); i += threads) {
      const PART(Value) real = REAL(Value, values[i]);
      const PART(Value) bound = (PART(Value))2147483647;
      const Int is_integral = real > -bound && real < bound && real == (PART(Value))(Int)real &&
                              (real != 0 || !is_floating || 1 / (float)real > 0);
      const Int integer = is_integral ? (Int)real : 0x7fffffff;
      flags |= (integer != 1) | (integer != (Char)integer) << 1 | (integer != (Short)integer) << 2 | !is_integral << 4;
      flags |= (!is_floating || real != (PART(Value))(float)real) << 3;
      if (IMAGINARY(Value, values[i]) != 0) flags = 63;
    }
    atomic_set_bits(loss_flags, flags);
  }
}
