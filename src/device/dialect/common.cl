// The part of the kernel dialect that is common to CUDA, OpenCL and the CPU.
#define CONVERT(To, From, value) MAKE(To, REAL(From, value), IMAGINARY(From, value))
#define IS_COMPLEX(Type) (sizeof(Type) > sizeof(PART(Type)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Sets `result` to the first i in [begin, end) for which `condition` is false, or to `end`.
// `condition` is an expression of `result` that is true up to some point and false from there on.
#define PARTITION_POINT(result, begin, end, condition) \
  {                                                    \
    Long search_low = (begin);                         \
    Long search_high = (end);                          \
    while (search_low < search_high) {                 \
      (result) = (search_low + search_high) >> 1;      \
      if (condition) {                                 \
        search_low = (result) + 1;                     \
      } else {                                         \
        search_high = (result);                        \
      }                                                \
    }                                                  \
    (result) = search_low;                             \
  }

// Atomic maximum and bitwise OR on global memory. Each reads the target first, which avoids most atomic writes.
FUNCTION void atomic_update_max(GLOBAL Int* target, Int value) {
  if (atomic_read_int(target) < value) atomic_max_int(target, value);
}

FUNCTION void atomic_set_bits(GLOBAL Int* target, Int bits) {
  if (bits != 0 && (atomic_read_int(target) & bits) != bits) atomic_or_int(target, bits);
}
