// Operations on the floating-point type T; comparisons.cl describes T, U and NAME. Each operation rounds once, as IEEE
// 754 specifies, so all back ends give bitwise identical results. The exceptions are pow and the transcendental
// functions, which come from each back end's math library.
#include "expressions/comparisons.cl"

FUNCTION T NAME(add)(T a, T b) { return a + b; }
FUNCTION T NAME(subtract)(T a, T b) { return a - b; }
FUNCTION T NAME(divide)(T a, T b) { return a / b; }
FUNCTION T NAME(true_divide)(T a, T b) { return a / b; }
FUNCTION T NAME(negative)(T a) { return -a; }
FUNCTION T NAME(absolute)(T a) { return fabs(a); }
FUNCTION T NAME(power)(T a, T b) { return pow(a, b); }
FUNCTION T NAME(atan2)(T a, T b) { return atan2(a, b); }

// NVIDIA's assembler contracts a multiplication and an addition into an FMA, unless the multiplication has an explicit
// rounding mode.
FUNCTION T NAME(multiply)(T a, T b) {
#if NATIVE_WARPS && T_BYTES == 4
  asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
#elif NATIVE_WARPS
  asm("mul.rn.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
#else
  a *= b;
#endif
  return a;
}

// A commutative minimum: NaN propagates, and -0 is less than +0. The bitwise OR of the results for both operand orders
// gives both properties.
FUNCTION T NAME(minimum)(T a, T b) {
  union {
    T number;
    U bits;
  } forward, reverse;
  forward.number = a < b ? a : b;
  reverse.number = b < a ? b : a;
  forward.bits |= reverse.bits;
  return forward.number;
}
FUNCTION T NAME(maximum)(T a, T b) { return -NAME(minimum)(-a, -b); }

FUNCTION T NAME(remainder)(T a, T b) { return fmod(a, b); }
FUNCTION T NAME(modulo)(T a, T b) {
  const T truncated_remainder = fmod(a, b);
  return truncated_remainder == 0               ? copysign((T)0, b)
         : (truncated_remainder < 0) != (b < 0) ? truncated_remainder + b
                                                : truncated_remainder;
}
FUNCTION T NAME(floor_divide)(T a, T b) {
  const T truncated_remainder = fmod(a, b);
  const T quotient =
      rint((a - truncated_remainder) / b) - (T)(truncated_remainder != 0 && (truncated_remainder < 0) != (b < 0));
  return b == 0 ? a / b : quotient == 0 ? copysign((T)0, a / b) : quotient;
}

FUNCTION T NAME(floor)(T a) { return floor(a); }
FUNCTION T NAME(ceil)(T a) { return ceil(a); }
FUNCTION T NAME(trunc)(T a) { return trunc(a); }
FUNCTION T NAME(rint)(T a) { return rint(a); }
FUNCTION T NAME(sqrt)(T a) { return sqrt(a); }
FUNCTION T NAME(exp)(T a) { return exp(a); }
FUNCTION T NAME(expm1)(T a) { return expm1(a); }
FUNCTION T NAME(log)(T a) { return log(a); }
FUNCTION T NAME(log1p)(T a) { return log1p(a); }
FUNCTION T NAME(log2)(T a) { return log2(a); }
FUNCTION T NAME(log10)(T a) { return log10(a); }
FUNCTION T NAME(sin)(T a) { return sin(a); }
FUNCTION T NAME(cos)(T a) { return cos(a); }
FUNCTION T NAME(tan)(T a) { return tan(a); }
FUNCTION T NAME(asin)(T a) { return asin(a); }
FUNCTION T NAME(acos)(T a) { return acos(a); }
FUNCTION T NAME(atan)(T a) { return atan(a); }
FUNCTION T NAME(sinh)(T a) { return sinh(a); }
FUNCTION T NAME(cosh)(T a) { return cosh(a); }
FUNCTION T NAME(tanh)(T a) { return tanh(a); }
FUNCTION T NAME(erf)(T a) { return erf(a); }
