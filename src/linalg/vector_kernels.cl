// Element-wise kernels for the setup of operators and solvers. The work of an iteration is in fused_pass.cl.
#include "products/floating.cl"

// y = alpha x + beta y, where the elements of y are `y_stride` apart.
ITEM_KERNEL scale_and_add(Items items, Scalar alpha, IN(Scalar) x, Scalar beta, OUT(Scalar) y, Long y_stride) {
  FOR_EACH (i, items) {
    store_result(y + i * y_stride, alpha, x[i], beta);
  }
}

// sums += |values|², element by element.
ITEM_KERNEL add_squared_moduli(Items items, IN(Scalar) values, OUT(Scalar) sums) {
  FOR_EACH (i, items) {
    sums[i] = add(sums[i], squared_norm(values[i]));
  }
}

// Fills `result` with real numbers of either sign and of magnitude 0.5 to 1.5, from a hash of the index and `seed`.
ITEM_KERNEL fill_pseudorandom(Items items, Long seed, OUT(Scalar) result) {
  FOR_EACH (i, items) {
    UInt bits = ((UInt)i + (UInt)seed * 0x9e3779b9U) * 0x85ebca6bU;
    bits = (bits ^ bits >> 15) * 0xc2b2ae35U + (UInt)seed;
    bits = (bits ^ bits >> 13) * 0x27d4eb2fU;
    bits ^= bits >> 16;
    const float size = (float)((bits >> 8) + (1U << 23)) * (1.0F / 16777216);
    result[i] = MAKE(Scalar, (bits & 1) != 0 ? size : -size, 0);
  }
}

// Sets flags[i] to 1 if values[i] is infinite or NaN, and otherwise to 0.
ITEM_KERNEL flag_non_finite(Items items, IN(Scalar) values, OUT(Int) flags) {
  FOR_EACH (i, items) {
    flags[i] = !(REAL(Scalar, values[i]) * 0 == 0 && IMAGINARY(Scalar, values[i]) * 0 == 0);
  }
}
