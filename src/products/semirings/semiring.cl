// Maps zero() and add() to the generated functions of a semiring's additive monoid, so that one kernel source serves
// both conventional and semiring products. Both macros need a `context` in scope, which holds the captured arguments.
#define zero() sum_zero(context)
#define add(a, b) sum_add(context, a, b)
