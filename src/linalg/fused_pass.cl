// One fused pass over vectors on a GPU. pass_source.cpp generates the macros that hold its statements.
//
// A pass reads the scalars from one buffer and writes them to another, so that no group waits for another:
//
//   | scalars: [SLOT_COUNT][WIDTH] | partial sums: [pair of sums][group][WIDTH][2] |
//
// Each group leaves its partial sums there. Every group of the next pass adds up all of them, in the same order, and
// repeats the scalar statements. That costs less than a separate launch for the scalars would.
#include "linalg/pass_operations.cl"

// This uses the arithmetic above.
#include "linalg/group_sums.cl"

#define GET_SCALAR(slot) scalars[(slot) * WIDTH + column]
#define SET_SCALAR(slot, value) after[(slot) * WIDTH + column] = (value)
#define PARTIAL_SUMS(pair) (SLOT_COUNT * WIDTH + (pair) * partial_count * 2)

// Returns the sum of coefficients[j * WIDTH] * elements[j * stride] for j below `count`. A zero coefficient
// hides an element that is NaN.
FUNCTION Scalar combine_basis(GLOBAL const Scalar* elements, Long stride, Long count,
                              GLOBAL const Scalar* coefficients) {
  Scalar sum = zero();
#pragma unroll 4
  for (Int j = 0; j < (Int)count; ++j) {
    const Scalar next = compute_add_product(sum, coefficients[j * WIDTH], elements[j * stride]);
    sum = is_zero(coefficients[j * WIDTH]) ? sum : next;
  }
  return sum;
}

// A thread visits the elements first_element + global_id(), and from there in steps of `step`, which may be negative.
// `partial_count` is WIDTH times the number of groups that leave partial sums. Bit i of `pending_slots` is set if the
// previous pass has left partial sums for slot i.
GROUP_KERNEL run_fused_pass(Long element_count, Long first_element, Long step, Long partial_count, Long pending_slots,
                            IN(Scalar) before, OUT(Scalar) after, EXTRA_PARAMETERS) {
  SHARED_ARRAY Scalar exchange[SUM_EXCHANGE_SIZE];
  SHARED_ARRAY Scalar scalars[SLOT_COUNT * WIDTH];
  const Int thread = thread_id();
  const Int column = thread % WIDTH;

  // The last threads load the scalars, while the first ones load the partial sums.
  for (Int k = GROUP_SIZE - 1 - thread; k < SLOT_COUNT * WIDTH; k += GROUP_SIZE) scalars[k] = before[k];
  UInt pending = (UInt)pending_slots;
  for (Int pair = 0; pending != 0; ++pair) {
    Scalar first = zero();
    Scalar second = zero();
#pragma unroll 1  // Most threads have at most one term, and unrolling takes registers.
    for (Int k = thread; k < partial_count; k += GROUP_SIZE) {
      first = add(first, before[PARTIAL_SUMS(pair) + 2 * k]);
      second = add(second, before[PARTIAL_SUMS(pair) + 2 * k + 1]);
    }
    sum_pair_over_group(exchange, &first, &second);
    if (thread < WIDTH) GET_SCALAR(trailing_zeros(pending)) = first;
    pending &= pending - 1;
    if (thread < WIDTH && pending != 0) GET_SCALAR(trailing_zeros(pending)) = second;
    pending &= pending - 1;
  }
  group_barrier();

  SCALAR_STATEMENTS
  // The scalars are stored before the loop, so that only those which it uses stay in registers.
  if (group_id() == 0) {
    for (Int k = GROUP_SIZE - 1 - thread; k < SLOT_COUNT * WIDTH; k += GROUP_SIZE) {
      if ((ASSIGNED_SLOTS >> k / WIDTH & 1) == 0) after[k] = scalars[k];
    }
    if (thread < WIDTH) {
      SCALAR_STORES
    }
  }

  Scalar sums[SUM_COUNT + 1];  // Sums are reduced in pairs, so an odd count takes a spare.
  UNROLL
  for (Int k = 0; k <= SUM_COUNT; ++k) sums[k] = zero();
  // The scalar in slot 0 says whether the column is active.
  Long i = first_element + global_id();
  if (i >= element_count) i += step;
  for (i = is_true(s0) ? i : -1; (ULong)i < (ULong)element_count; i += step) {
    Scalar temporary = zero();
    VECTOR_STATEMENTS
  }
  UNROLL
  for (Int pair = 0; 2 * pair < SUM_COUNT; ++pair) {
    sum_pair_over_group(exchange, &sums[2 * pair], &sums[2 * pair + 1]);
    if (thread < WIDTH) {
      after[PARTIAL_SUMS(pair) + 2 * (group_id() * WIDTH + column)] = sums[2 * pair];
      after[PARTIAL_SUMS(pair) + 2 * (group_id() * WIDTH + column) + 1] = sums[2 * pair + 1];
    }
  }
}
