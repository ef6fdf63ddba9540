// The source of a slot is the index of its value, or one of these markers for a constant 0 or 1.
#define SOURCE_ZERO (-1)
#define SOURCE_ONE (-2)
