// The part of the kernel dialect that is common to CUDA and OpenCL.
//
//   ITEM_KERNEL    a FOR_EACH loop over independent items: one item per GPU thread, or a range per CPU task
//   GROUP_KERNEL   work-groups of GROUP_SIZE cooperating threads; RESIDENT_GROUPS should fit on a multiprocessor
//
// A kernel's parameters are scalars, read-only buffers IN(Type) and writable buffers OUT(Type). Every launch is checked
// against them: see device/kernel_signature.hpp.
#define IN(Type) GLOBAL const Type* RESTRICT
#define OUT(Type) GLOBAL Type*

// Buffer parameters that deliberately reinterpret their array, whose element type the launch therefore does not check.
#define IN_UNTYPED(Type) IN(Type)
#define OUT_UNTYPED(Type) OUT(Type)

typedef Long Items;
#define FOR_EACH(item, items) for (Long item = global_id(), unvisited = item < (items); unvisited; unvisited = 0)

// OpenCL C has no overloading, so `generate_source` defines accessors and arithmetic for each type alias through these
// macros. `Part` is the type of the real and imaginary parts. Arithmetic is done in `Wide`, which for integers is
// unsigned, so that it wraps instead of overflowing.
#define DEFINE_REAL_PARTS(Type, Part, Wide)                                      \
  typedef Part Type##_Part;                                                      \
  FUNCTION Part Type##_real(Type value) { return value; }                        \
  FUNCTION Part Type##_imaginary(Type value) { return 0; }                       \
  FUNCTION Type Type##_make(Part real, Part imaginary) { return real; }          \
  FUNCTION Type Type##_sum(Type a, Type b) { return (Type)((Wide)a + (Wide)b); } \
  FUNCTION Type Type##_product(Type a, Type b) { return (Type)((Wide)a * (Wide)b); }
#define DEFINE_COMPLEX_PARTS(Type, Part, Wide)                                           \
  typedef Part Type##_Part;                                                              \
  FUNCTION Part Type##_real(Type value) { return value.x; }                              \
  FUNCTION Part Type##_imaginary(Type value) { return value.y; }                         \
  FUNCTION Type Type##_make(Part real, Part imaginary) {                                 \
    Type value;                                                                          \
    value.x = real;                                                                      \
    value.y = imaginary;                                                                 \
    return value;                                                                        \
  }                                                                                      \
  FUNCTION Type Type##_sum(Type a, Type b) { return Type##_make(a.x + b.x, a.y + b.y); } \
  FUNCTION Type Type##_product(Type a, Type b) { return Type##_make(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
#include "device/dialect/half.cl"
#define SUM(Type, a, b) Type##_sum(a, b)
#define PRODUCT(Type, a, b) Type##_product(a, b)
#define PART(Type) Type##_Part
#define REAL(Type, value) Type##_real(value)
#define IMAGINARY(Type, value) Type##_imaginary(value)
#define MAKE(Type, real, imaginary) Type##_make((Type##_Part)(real), (Type##_Part)(imaginary))

#define WARP_SIZE 32
#define WARPS (GROUP_SIZE / WARP_SIZE)
#if NATIVE_WARPS
#include "device/dialect/warp_native.cl"
#else
#include "device/dialect/warp_portable.cl"
#endif

// start_async_copy copies 4, 8 or 16 aligned bytes from global to shared memory. The copy is complete once the thread
// has called wait_for_async_copies. The cached variant also keeps 16-byte copies in L1, for data that neighboring
// threads read too. Before compute capability 8.0, and in OpenCL, the copies are synchronous.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
FUNCTION void start_cached_async_copy(void* to, const void* from, Int bytes) {
  const UInt target = (UInt)__cvta_generic_to_shared(to);
  if (bytes == 16) asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(target), "l"(from) : "memory");
  if (bytes == 8) asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(target), "l"(from) : "memory");
  if (bytes == 4) asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(target), "l"(from) : "memory");
}
FUNCTION void start_async_copy(void* to, const void* from, Int bytes) {
  const UInt target = (UInt)__cvta_generic_to_shared(to);
  if (bytes < 16) return start_cached_async_copy(to, from, bytes);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(from) : "memory");
}
FUNCTION void wait_for_async_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#else
FUNCTION void start_async_copy(SHARED void* to, GLOBAL const void* from, Int bytes) {
  if (bytes == 16) *(SHARED uint4*)to = *(GLOBAL const uint4*)from;
  if (bytes == 8) *(SHARED uint2*)to = *(GLOBAL const uint2*)from;
  if (bytes == 4) *(SHARED UInt*)to = *(GLOBAL const UInt*)from;
}
#define start_cached_async_copy start_async_copy
FUNCTION void wait_for_async_copies() {}
#endif

// Programmatic dependent launch (Grid::starts_early). Until wait_for_previous_kernel, a kernel may read only data that
// never changes. It must then pass its other input pointers to ORDER_AFTER_WAIT, or the compiler would treat their data
// as constant and could hoist the loads above the wait.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
FUNCTION void wait_for_previous_kernel() {
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
}
#define ORDER_AFTER_WAIT(pointer)                \
  asm volatile("" : "+l"(pointer) : : "memory"); \
  __builtin_assume(__isGlobal(pointer))
#else
FUNCTION void wait_for_previous_kernel() {}
#define ORDER_AFTER_WAIT(pointer)
#endif

// Defines the warp shuffle `name` for `Type`: it returns the `value` of lane `source`.
#define DEFINE_SHUFFLE(name, Type)                                    \
  FUNCTION Type name(Warp warp, Type value, Int source) {             \
    union {                                                           \
      Type value;                                                     \
      UInt words[Type##_BYTES / 4];                                   \
    } punned;                                                         \
    punned.value = value;                                             \
    warp_shuffle_words(warp, punned.words, Type##_BYTES / 4, source); \
    return punned.value;                                              \
  }

#include "device/dialect/common.cl"
