// Estimates of the row norms, by which the row-scaled residual divides.
#include "products/floating.cl"

// sums += factor |values|
ITEM_KERNEL add_magnitudes(Items items, Scalar factor, IN(Scalar) values, OUT(Scalar) sums) {
  FOR_EACH (i, items) {
    sums[i] = add(sums[i], times_real(magnitude(values[i]), factor));
  }
}

// norms = 1 / norms, or for normal equations 1 / (norms² + |damping|²). The result is 0 where that is not finite.
ITEM_KERNEL invert_norms(Items items, Long is_normal, Long is_damped, IN(Scalar) damping, OUT(Scalar) norms) {
  FOR_EACH (i, items) {
    const Scalar undamped = is_normal ? squared_norm(norms[i]) : norms[i];
    const Scalar inverse =
        MAKE(Scalar, 1 / REAL(Scalar, is_damped ? add(undamped, squared_norm(damping[i])) : undamped), 0);
    norms[i] = is_finite(inverse) ? inverse : zero();
  }
}
