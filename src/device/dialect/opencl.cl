// The kernel dialect in OpenCL C 1.2. The back end defines NATIVE_WARPS and NEEDS_CBS_METHOD, and gives each kernel
// its `group_memory`.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef char Char;
typedef uchar Byte;
typedef short Short;
typedef ushort UShort;
typedef int Int;
typedef uint UInt;
typedef long Long;
typedef ulong ULong;

#define GLOBAL __global
#define SHARED __local
#define SHARED_ARRAY __local
#define RESTRICT restrict
#define FUNCTION static inline __attribute__((always_inline))
#define MAKE_POINTER_OPAQUE(pointer)
#define ITEM_KERNEL __kernel void
#define GROUP_KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

// PoCL runs a work-group on one core, by one of two methods. Its default method miscompiles valid kernels with
// barriers: it repeats loads from local memory after a barrier, and treats some divergent loops as uniform. It picks
// the other, continuation-based synchronization (CBS), for a kernel that has a barrier in a loop with several exits.
// The prologue is such a loop. Its body never runs, because launches are one-dimensional.
#if NEEDS_CBS_METHOD
#define GROUP_KERNEL_PROLOGUE                               \
  for (size_t pass = 1; pass < get_num_groups(1); ++pass) { \
    barrier(CLK_LOCAL_MEM_FENCE);                           \
    if (pass * pass == get_num_groups(2)) break;            \
    barrier(CLK_LOCAL_MEM_FENCE);                           \
  }
#else
#define GROUP_KERNEL_PROLOGUE
#endif

FUNCTION Int thread_id() { return get_local_id(0); }
FUNCTION Long group_id() { return get_group_id(0); }
FUNCTION Long global_id() { return (Long)get_group_id(0) * get_local_size(0) + get_local_id(0); }
FUNCTION Long group_count() { return get_num_groups(0); }
FUNCTION void group_barrier() { barrier(CLK_LOCAL_MEM_FENCE); }

FUNCTION Int count_bits(UInt bits) { return popcount(bits); }
FUNCTION Int trailing_zeros(UInt bits) { return popcount(~bits & (bits - 1)); }
FUNCTION Int leading_zeros(UInt bits) { return clz(bits); }

#if NATIVE_WARPS
FUNCTION Int atomic_read_int(GLOBAL Int* target) { return *(volatile GLOBAL Int*)target; }
#else
FUNCTION Int atomic_read_int(GLOBAL Int* target) { return atomic_or(target, 0); }
#endif
FUNCTION Int atomic_add_int(GLOBAL Int* target, Int value) { return atomic_add(target, value); }
FUNCTION Int atomic_max_int(GLOBAL Int* target, Int value) { return atomic_max(target, value); }
FUNCTION Int atomic_or_int(GLOBAL Int* target, Int value) { return atomic_or(target, value); }
FUNCTION Int atomic_cas_int(GLOBAL Int* target, Int expected, Int value) {
  return atomic_cmpxchg(target, expected, value);
}
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
FUNCTION ULong atomic_cas_long(GLOBAL ULong* target, ULong expected, ULong value) {
  return atom_cmpxchg(target, expected, value);
}
#endif
FUNCTION Int shared_atomic_add(SHARED Int* target, Int value) { return atomic_add(target, value); }
FUNCTION Int shared_atomic_cas(SHARED Int* target, Int expected, Int value) {
  return atomic_cmpxchg(target, expected, value);
}
FUNCTION void shared_atomic_or(SHARED UInt* target, UInt bits) { atomic_or(target, bits); }

#include "device/dialect/gpu.cl"
