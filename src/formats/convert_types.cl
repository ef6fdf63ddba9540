// Kernels for value type conversion and conjugation.
#include "formats/find_first.cl"

// Whether a real or imaginary part converts without overflow: its magnitude is below `overflow_threshold`, or it is
// already infinite or NaN.
FUNCTION Int fits_float(PART(Value) part, float overflow_threshold) {
  return fabs((float)part) < overflow_threshold || part * 0 != 0;
}

// Finds the first value that the target type cannot represent; find_first.cl describes the search parameters.
// `target_integer_bits` is the width of an integer target, or 0 for a floating-point one. `overflow_threshold` applies
// if `target_is_single`, which means single precision or less.
ITEM_KERNEL find_unrepresentable(Items items, Long first, Long window_bits, Long window_count, OUT(Int) found,
                                 IN(Value) values, Long source_is_integer, Long target_integer_bits,
                                 Long target_is_single, float overflow_threshold, Long target_is_complex) {
  FOR_EACH (i, items) {
    const PART(Value) real = REAL(Value, values[first + i]);
    const PART(Value) imaginary = IMAGINARY(Value, values[first + i]);
    Int fits =
        (target_is_complex || imaginary == 0) &&
        (!target_is_single || (fits_float(real, overflow_threshold) && fits_float(imaginary, overflow_threshold)));
    if (target_integer_bits > 0 && source_is_integer) {
      fits = target_integer_bits == 64 || (Long)real == (Int)(Long)real;
    } else if (target_integer_bits > 0) {
      const PART(Value) bound = (PART(Value))((ULong)1 << (target_integer_bits - 1));
      fits = fits && real >= -bound && real < bound && real == (PART(Value))(Long)real;
    }
    if (!fits) report_match(found, i, window_bits, window_count);
  }
}

ITEM_KERNEL conjugate(Items items, IN(Value) values, OUT(Value) conjugates) {
  FOR_EACH (i, items) {
    conjugates[i] = MAKE(Value, REAL(Value, values[i]), -IMAGINARY(Value, values[i]));
  }
}
