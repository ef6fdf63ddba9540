// Operations on the integer or bool type T; comparisons.cl describes T, U and NAME. Every operation is defined for all
// operands: overflow wraps, and division by zero gives zero.
#include "expressions/comparisons.cl"

FUNCTION T NAME(add)(T a, T b) { return (T)((U)a + (U)b); }
FUNCTION T NAME(subtract)(T a, T b) { return (T)((U)a - (U)b); }
FUNCTION T NAME(multiply)(T a, T b) { return (T)((U)a * (U)b); }
FUNCTION T NAME(negative)(T a) { return (T)(0 - (U)a); }
FUNCTION T NAME(absolute)(T a) { return a < 0 ? NAME(negative)(a) : a; }
FUNCTION T NAME(minimum)(T a, T b) { return a < b ? a : b; }
FUNCTION T NAME(maximum)(T a, T b) { return a < b ? b : a; }

// Division handles a divisor of -1 separately, because dividing the minimum value by it would trap.
FUNCTION Int NAME(is_minus_one)(T a) { return a < 0 && (T)~a == 0; }
FUNCTION T NAME(divide)(T a, T b) { return b == 0 ? 0 : NAME(is_minus_one)(b) ? NAME(negative)(a) : a / b; }
FUNCTION T NAME(remainder)(T a, T b) { return b == 0 || NAME(is_minus_one)(b) ? 0 : a % b; }

// Whether truncating division by `b` rounded up, so that it differs from floor division.
FUNCTION Int NAME(rounds_up)(T truncated_remainder, T b) {
  return truncated_remainder != 0 && (truncated_remainder < 0) != (b < 0);
}
FUNCTION T NAME(floor_divide)(T a, T b) { return NAME(divide)(a, b) - NAME(rounds_up)(NAME(remainder)(a, b), b); }
FUNCTION T NAME(modulo)(T a, T b) {
  const T truncated_remainder = NAME(remainder)(a, b);
  return NAME(rounds_up)(truncated_remainder, b) ? truncated_remainder + b : truncated_remainder;
}

// A negative exponent gives the reciprocal, truncated.
FUNCTION T NAME(power)(T a, T b) {
  if (b < 0 && a != 1 && !NAME(is_minus_one)(a)) return 0;
  U result = 1;
  for (U square = (U)a, bits = (U)b; bits != 0; bits >>= 1, square *= square) result *= bits & 1 ? square : 1;
  return (T)result;
}

FUNCTION T NAME(bit_and)(T a, T b) { return a & b; }
FUNCTION T NAME(bit_or)(T a, T b) { return a | b; }
FUNCTION T NAME(bit_xor)(T a, T b) { return a ^ b; }
FUNCTION T NAME(bit_not)(T a) { return ~a; }
FUNCTION T NAME(bit_count)(T a) { return count_bits((UInt)a) + count_bits((UInt)((ULong)(U)a >> 32)); }

// A shift count that is negative, or at least the bit width, shifts out all bits.
FUNCTION T NAME(shift_left)(T a, T b) { return (U)b < 8 * sizeof(T) ? (T)((U)a << b) : 0; }
FUNCTION T NAME(shift_right)(T a, T b) { return (U)b < 8 * sizeof(T) ? a >> b : a < 0 ? (T)-1 : 0; }
