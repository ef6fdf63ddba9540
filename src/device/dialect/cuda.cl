// The kernel dialect in CUDA C++. gpu.cl documents the macros that kernels use.
typedef signed char Char;
typedef unsigned char Byte;
typedef short Short;
typedef unsigned short UShort;
typedef int Int;
typedef unsigned int UInt;
typedef long long Long;
typedef unsigned long long ULong;

#define NATIVE_WARPS 1
#define GLOBAL
#define SHARED
#define SHARED_ARRAY __shared__
#define RESTRICT __restrict__
#define FUNCTION static __device__ __forceinline__
#define ITEM_KERNEL extern "C" __global__ void
#define GROUP_KERNEL extern "C" __global__ void __launch_bounds__(GROUP_SIZE, RESIDENT_GROUPS)

// Hides how a pointer to global memory was computed. Otherwise the compiler decomposes it, and recomputes base plus
// offset for each element.
#define MAKE_POINTER_OPAQUE(pointer) \
  asm("" : "+l"(pointer));           \
  __builtin_assume(__isGlobal(pointer))

// Dynamic shared memory, of Grid::shared_bytes.
extern __shared__ uint4 group_memory[];

FUNCTION Int thread_id() { return threadIdx.x; }
FUNCTION Long group_id() { return blockIdx.x; }
FUNCTION Long global_id() { return (Long)blockIdx.x * blockDim.x + threadIdx.x; }
FUNCTION Long group_count() { return gridDim.x; }
FUNCTION void group_barrier() { __syncthreads(); }

FUNCTION Int count_bits(UInt bits) { return __popc(bits); }
FUNCTION Int trailing_zeros(UInt bits) { return __ffs(bits) - 1; }
FUNCTION Int leading_zeros(UInt bits) { return __clz(bits); }

// Atomics on global memory and, with the prefix shared_, on shared memory. Those with a result return the old value.
FUNCTION Int atomic_read_int(Int* target) { return *(volatile Int*)target; }
FUNCTION Int atomic_add_int(Int* target, Int value) { return atomicAdd(target, value); }
FUNCTION Int atomic_max_int(Int* target, Int value) { return atomicMax(target, value); }
FUNCTION Int atomic_or_int(Int* target, Int value) { return atomicOr(target, value); }
FUNCTION Int atomic_cas_int(Int* target, Int expected, Int value) { return atomicCAS(target, expected, value); }
FUNCTION ULong atomic_cas_long(ULong* target, ULong expected, ULong value) {
  return atomicCAS(target, expected, value);
}
FUNCTION Int shared_atomic_add(Int* target, Int value) { return atomicAdd(target, value); }
FUNCTION Int shared_atomic_cas(Int* target, Int expected, Int value) { return atomicCAS(target, expected, value); }
FUNCTION void shared_atomic_or(UInt* target, UInt bits) { atomicOr(target, bits); }

#include "device/dialect/gpu.cl"
