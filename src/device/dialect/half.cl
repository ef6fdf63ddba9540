// The 16-bit storage types of sparsa/core/half.hpp. Each is a struct, so that nothing computes on its bits by mistake.
typedef struct {
  UShort bits;
} Half;

typedef struct {
  UShort bits;
} BFloat16;

#ifdef __OPENCL_VERSION__
FUNCTION float from_Half(Half value) { return vload_half(0, (const half*)&value.bits); }
FUNCTION Half to_Half(float value) {
  Half result;
  vstore_half_rte(value, 0, (half*)&result.bits);
  return result;
}
#else
#define as_float __uint_as_float
#define as_uint __float_as_uint
FUNCTION float from_Half(Half value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}
FUNCTION Half to_Half(float value) {
  Half result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}
#endif

FUNCTION float from_BFloat16(BFloat16 value) { return as_float((UInt)value.bits << 16); }
FUNCTION BFloat16 to_BFloat16(float value) {
  const UInt float_bits = as_uint(value);
  const BFloat16 result = {(UShort)(value != value ? 0x7fc0 : (float_bits + 0x7fff + (float_bits >> 16 & 1)) >> 16)};
  return result;
}

#define DEFINE_HALF_PARTS(Type, Part, Stored)                                        \
  typedef Part Type##_Part;                                                          \
  FUNCTION Part Type##_real(Type value) { return from_##Stored(value); }             \
  FUNCTION Part Type##_imaginary(Type value) { return 0; }                           \
  FUNCTION Type Type##_make(Part real, Part imaginary) { return to_##Stored(real); } \
  FUNCTION Type Type##_sum(Type a, Type b) { return to_##Stored(from_##Stored(a) + from_##Stored(b)); }
