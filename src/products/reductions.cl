// Reduces the terms of a row to an element of y. The terms are accumulated as Scalar, and y has the type Stored. The
// constants are the values of sparsa::Reduction.
#define REDUCTION_MEAN 1
#define REDUCTION_MAX 2
#define REDUCTION_MIN 3

// Whether `candidate` replaces `best` in a maximum or minimum. NaNs propagate: a NaN replaces any number, and is never
// replaced.
FUNCTION Int is_new_extremum(Long reduction, Scalar candidate, Scalar best) {
  const PART(Scalar) a = REAL(Scalar, candidate);
  const PART(Scalar) b = REAL(Scalar, best);
  return !(reduction == REDUCTION_MAX ? a <= b : a >= b) & (b == b);  // NOLINT(misc-redundant-expression)
}

// Returns alpha * sum + beta * *old, where a mean first divides `sum` by the term `count`. With beta = 0, *old is not
// read, because it may hold a NaN.
FUNCTION Stored finalize_result(Long reduction, Scalar sum, Long count, Scalar alpha, Scalar beta,
                                GLOBAL const Stored* old) {
  if (reduction == REDUCTION_MEAN) sum = MAKE(Scalar, REAL(Scalar, sum) / (PART(Scalar))MAX(count, 1), 0);
  sum = scaled(alpha, sum);
  if (!is_zero(beta)) sum = add(sum, scaled(beta, CONVERT(Scalar, Stored, *old)));
  return CONVERT(Stored, Scalar, sum);
}
