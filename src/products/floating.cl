// Additions to scalars.cl that require Scalar to be a real or complex floating-point type.
#include "products/scalars.cl"

// Returns |re| + |im|, which does not overflow or underflow as the squared modulus would.
FUNCTION PART(Scalar) magnitude(Scalar a) {
  return fabs(REAL(Scalar, a)) + (IS_COMPLEX(Scalar) ? fabs(IMAGINARY(Scalar, a)) : 0);
}

FUNCTION Int is_finite(Scalar a) { return magnitude(a) * 0 == 0; }
FUNCTION Scalar squared_norm(Scalar a) { return MAKE(Scalar, REAL(Scalar, times(conjugated(a), a)), 0); }

// Returns a / b. A complex b is scaled by its magnitude first, so that its squared modulus stays in range.
FUNCTION Scalar quotient(Scalar a, Scalar b) {
  if (!IS_COMPLEX(Scalar)) return MAKE(Scalar, REAL(Scalar, a) / REAL(Scalar, b), 0);
  const PART(Scalar) inverse_magnitude = 1 / magnitude(b);
  const Scalar normalized = times_real(inverse_magnitude, b);
  return times_real(inverse_magnitude / REAL(Scalar, squared_norm(normalized)), times(a, conjugated(normalized)));
}
