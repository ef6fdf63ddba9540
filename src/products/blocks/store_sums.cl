// Final steps of the block products. `damping` is the diagonal of D, and x and y are strided vectors.
#include "products/scalars.cl"

// y[t] = alpha (sums[i] + D² x[t]) + beta y[t] with t = targets[i]. The D² term is omitted unless `is_damped`.
ITEM_KERNEL store_sums(Items items, IN(Int) targets, IN(Scalar) sums, Scalar alpha, IN(Scalar) x, Long x_stride,
                       Long is_damped, IN(Scalar) damping, Scalar beta, OUT(Scalar) y, Long y_stride) {
  FOR_EACH (i, items) {
    const Long target = targets[i];
    const Scalar sum = is_damped ? add_damping_term(sums[i], damping[target], x[target * x_stride]) : sums[i];
    store_result(y + target * y_stride, alpha, sum, beta);
  }
}

// y += D² x.
ITEM_KERNEL add_damping(Items items, IN(Scalar) x, Long x_stride, IN(Scalar) damping, OUT(Scalar) y, Long y_stride) {
  FOR_EACH (i, items) {
    y[i * y_stride] = add_damping_term(y[i * y_stride], damping[i], x[i * x_stride]);
  }
}
