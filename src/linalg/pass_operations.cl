// The operations of a fused pass, for all three back ends. A condition is a Scalar that is 1 or 0.
// Comparisons and square roots use only real parts.
#include "products/floating.cl"

FUNCTION Scalar from_real(PART(Scalar) value) { return MAKE(Scalar, value, 0); }
FUNCTION Int is_true(Scalar a) { return REAL(Scalar, a) != 0; }

FUNCTION Scalar compute_copy(Scalar a) { return a; }
FUNCTION Scalar compute_negate(Scalar a) { return negated(a); }
FUNCTION Scalar compute_conjugate(Scalar a) { return conjugated(a); }
FUNCTION Scalar compute_real_part(Scalar a) { return from_real(REAL(Scalar, a)); }
FUNCTION Scalar compute_squared_modulus(Scalar a) { return squared_norm(a); }
FUNCTION Scalar compute_magnitude(Scalar a) { return from_real(magnitude(a)); }
FUNCTION Scalar compute_square_root(Scalar a) { return from_real(sqrt(REAL(Scalar, a))); }
FUNCTION Scalar compute_is_finite(Scalar a) { return from_real(is_finite(a)); }
FUNCTION Scalar compute_logical_not(Scalar a) { return from_real(!is_true(a)); }

FUNCTION Scalar compute_add(Scalar a, Scalar b) { return add(a, b); }
FUNCTION Scalar compute_subtract(Scalar a, Scalar b) { return add(a, negated(b)); }
FUNCTION Scalar compute_multiply(Scalar a, Scalar b) { return times(a, b); }
FUNCTION Scalar compute_divide(Scalar a, Scalar b) { return quotient(a, b); }
FUNCTION Scalar compute_less(Scalar a, Scalar b) { return from_real(REAL(Scalar, a) < REAL(Scalar, b)); }
FUNCTION Scalar compute_less_equal(Scalar a, Scalar b) { return from_real(REAL(Scalar, a) <= REAL(Scalar, b)); }
FUNCTION Scalar compute_not_equal(Scalar a, Scalar b) { return from_real(!is_zero(compute_subtract(a, b))); }
FUNCTION Scalar compute_logical_and(Scalar a, Scalar b) { return from_real(is_true(a) && is_true(b)); }
FUNCTION Scalar compute_logical_or(Scalar a, Scalar b) { return from_real(is_true(a) || is_true(b)); }

FUNCTION Scalar compute_add_product(Scalar a, Scalar b, Scalar c) { return add(a, times(b, c)); }
FUNCTION Scalar compute_subtract_product(Scalar a, Scalar b, Scalar c) { return add(a, times(negated(b), c)); }
FUNCTION Scalar compute_select(Scalar condition, Scalar a, Scalar b) { return is_true(condition) ? a : b; }

// Returns element i of a block-diagonal matrix times `vector`, which interleaves 2^`width_log2` columns.
// RowBlocks in vector_expression.hpp has the matrix's layout.
FUNCTION Scalar multiply_block_row(GLOBAL const Scalar* values, GLOBAL const Long* row_descriptors,
                                   GLOBAL const Scalar* vector, Long i, Int width_log2) {
  const Long descriptor = row_descriptors[i >> width_log2];
  GLOBAL const Scalar* row = values + (descriptor >> 16);
  GLOBAL const Scalar* block = vector + i - ((descriptor & 255) << width_log2);
  Scalar sum = zero();
  for (Int j = 0; j <= (Int)(descriptor >> 8 & 255); ++j)
    sum = compute_add_product(sum, row[j], block[j << width_log2]);
  return sum;
}
