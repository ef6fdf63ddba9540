// The arithmetic of GPU products. Scalar is the type of x and y, and Value is the type of the stored matrix values.
// ProductVariant in product.hpp defines both, as well as HAS_VALUES, CONJUGATES, STRIDED and HAS_SEMIRING.
#include "products/scalars.cl"

// ELEMENT(x, i) is element i of the vector x. A variable `x_stride` must be in scope.
#if STRIDED
#define ELEMENT(vector, index) vector[(Long)(index) * vector##_stride]
#else
#define ELEMENT(vector, index) vector[index]
#endif

// Each kernel declares a `context`, which holds the constants that a semiring captured, and passes it to every function
// that adds or multiplies.
#if HAS_SEMIRING
#include "products/semirings/semiring.cl"
#define term(value, operand) semiring_term(context, HAS_VALUES ? (value) : 1, operand)
#define store_result(target, alpha, sum, beta) (*(target) = is_zero(beta) ? (sum) : add(*(target), sum))
#else
#ifndef DECLARE_CONTEXT
typedef Int Context;
#define DECLARE_CONTEXT const Context context = 0
#endif

// Returns value * operand, the contribution of one entry to its row's sum. Without HAS_VALUES, every value is 1.
FUNCTION Scalar term(Value value, Scalar operand) {
#if !HAS_VALUES
  return operand;
#elif Value_IS_COMPLEX
  return times(MAKE(Scalar, value.x, CONJUGATES ? -value.y : value.y), operand);
#elif Scalar_IS_COMPLEX
  return times_real((PART(Scalar))value, operand);
#else
  return times((Scalar)value, operand);
#endif
}
#endif
