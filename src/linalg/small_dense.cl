// Dense algebra on the small matrices of a Krylov subspace, on the device so that an iteration need not wait for it.
//
// Each array interleaves `width` independent problems: element k of problem p is at [k * width + p]. A matrix is
// column-major, with `capacity` elements in a column.
#include "products/floating.cl"

// Solves (I + L) coefficients = c by forward substitution, with an item for each problem. L is the strict lower
// triangle of V'V for a basis V of `count` vectors. `dots` holds c[i] at 2 i, and the last column of V'V at 2 i + 1.
// That column is appended to `gram_matrix`, which holds the upper triangle of V'V.
ITEM_KERNEL solve_projection(Items items, Long count, Long capacity, Long width, IN(Scalar) dots,
                             OUT(Scalar) gram_matrix, OUT(Scalar) coefficients) {
  FOR_EACH (problem, items) {
    for (Long i = 0; i < count; ++i) {
      gram_matrix[((count - 1) * capacity + i) * width + problem] = dots[(2 * i + 1) * width + problem];
    }
    for (Long i = 0; i < count; ++i) {
      GLOBAL const Scalar* gram_column = gram_matrix + i * capacity * width + problem;
      Scalar overlap = zero();
      for (Long k = 0; k < i; ++k) {
        overlap = add(overlap, times(conjugated(gram_column[k * width]), coefficients[k * width + problem]));
      }
      coefficients[i * width + problem] = add(dots[2 * i * width + problem], negated(overlap));
    }
  }
}

// Applies the first `index` Givens rotations to `column`, which is that column of a Hessenberg matrix without its
// subdiagonal element. Rows 0 to index - 1 of the result go to `triangle`, and row `index` to `pivot`.
// Rotation i is [conj(c) s; -s c], with c = cosines[i] and s = sines[i]. There is an item for each problem.
ITEM_KERNEL rotate_column(Items items, Long index, Long capacity, Long width, IN(Scalar) column, IN(Scalar) cosines,
                          IN(Scalar) sines, OUT(Scalar) triangle, OUT(Scalar) pivot) {
  FOR_EACH (problem, items) {
    Scalar upper = column[problem];
    for (Long i = 0; i < index; ++i) {
      const Scalar cosine = cosines[i * width + problem];
      const Scalar sine = sines[i * width + problem];
      const Scalar lower = column[(i + 1) * width + problem];
      triangle[(index * capacity + i) * width + problem] = add(times(conjugated(cosine), upper), times(sine, lower));
      upper = add(times(cosine, lower), negated(times(sine, upper)));
    }
    pivot[problem] = upper;
  }
}

// Solves the leading sizes[problem] rows of an upper triangular system by back substitution, with an item for each
// problem. The other elements of `solution` become zero.
ITEM_KERNEL solve_upper_triangle(Items items, Long capacity, Long width, IN(Scalar) sizes, IN(Scalar) triangle,
                                 IN(Scalar) right_side, OUT(Scalar) solution) {
  FOR_EACH (problem, items) {
    const Long size = (Long)REAL(Scalar, sizes[problem]);
    for (Long i = size; i < capacity; ++i) solution[i * width + problem] = zero();
    for (Long i = size - 1; i >= 0; --i) {
      Scalar remainder = right_side[i * width + problem];
      for (Long k = size - 1; k > i; --k) {
        const Scalar term = times(triangle[(k * capacity + i) * width + problem], solution[k * width + problem]);
        remainder = add(remainder, negated(term));
      }
      solution[i * width + problem] = quotient(remainder, triangle[(i * capacity + i) * width + problem]);
    }
  }
}
