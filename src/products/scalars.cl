// Arithmetic in Scalar, the type of the vectors, on all three back ends.

FUNCTION Scalar zero() { return MAKE(Scalar, 0, 0); }
FUNCTION Scalar add(Scalar a, Scalar b) { return SUM(Scalar, a, b); }
FUNCTION Scalar times(Scalar a, Scalar b) { return PRODUCT(Scalar, a, b); }
FUNCTION Scalar negated(Scalar a) { return MAKE(Scalar, -REAL(Scalar, a), -IMAGINARY(Scalar, a)); }
FUNCTION Scalar conjugated(Scalar a) { return MAKE(Scalar, REAL(Scalar, a), -IMAGINARY(Scalar, a)); }
FUNCTION Int is_zero(Scalar a) { return REAL(Scalar, a) == 0 && IMAGINARY(Scalar, a) == 0; }

FUNCTION Scalar times_real(PART(Scalar) factor, Scalar a) {
  return MAKE(Scalar, factor * REAL(Scalar, a), factor * IMAGINARY(Scalar, a));
}

// Returns factor * value. A real factor scales the two parts separately, because a complex product would compute 0 *
// infinity and turn an infinite part of `value` into a NaN in the other part.
FUNCTION Scalar scaled(Scalar factor, Scalar value) {
  return IS_COMPLEX(Scalar) && IMAGINARY(Scalar, factor) == 0 ? times_real(REAL(Scalar, factor), value)
                                                              : times(factor, value);
}

// Sets *target = alpha * sum + beta * *target. With beta = 0, *target is not read, because it may hold a NaN.
FUNCTION void store_result(GLOBAL Scalar* target, Scalar alpha, Scalar sum, Scalar beta) {
  const Scalar result = scaled(alpha, sum);
  *target = is_zero(beta) ? result : add(result, scaled(beta, *target));
}

// Returns sum + |d|² x, which turns an element of J'J x into the element of (J'J + D²) x.
FUNCTION Scalar add_damping_term(Scalar sum, Scalar d, Scalar x) {
  return add(sum, times_real(REAL(Scalar, times(conjugated(d), d)), x));
}
