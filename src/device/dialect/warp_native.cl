// Warp functions and cache hints in PTX, which NVIDIA's OpenCL accepts too. warp_portable.cl documents each function.
typedef Int Warp;
#define DECLARE_WARP(name) const Warp name = 0
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

FUNCTION void warp_barrier() { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }
FUNCTION void warp_barrier_global() { warp_barrier(); }

FUNCTION void warp_shuffle_words(Warp warp, UInt* words, Int count, Int source) {
  UNROLL
  for (Int i = 0; i < count; ++i) {
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(words[i]) : "r"(source));
  }
}

FUNCTION Int make_warp_uniform(Int value) {
#ifdef __CUDA_ARCH__
  return __shfl_sync(0xffffffff, value, 0);
#else
  return value;
#endif
}

FUNCTION UInt warp_ballot(Warp warp, Int vote) {
  UInt lanes;
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }"
               : "=r"(lanes)
               : "r"(vote));
  return lanes;
}

FUNCTION UInt warp_match_byte(Warp warp, UInt byte) {
  UInt matching_lanes = 0xffffffff;
  UNROLL
  for (Int bit = 0; bit < 8; ++bit) {
    const Int is_set = (byte >> bit) & 1;
    const UInt lanes = warp_ballot(warp, is_set);
    matching_lanes &= is_set ? lanes : ~lanes;
  }
  return matching_lanes;
}

FUNCTION void prefetch_line(GLOBAL const void* from) { asm volatile("prefetch.global.L2 [%0];" ::"l"(from)); }

FUNCTION void load_streaming(GLOBAL const void* from, UInt* words, Int count) {
  if (count == 4) {
    asm("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
        : "l"(from));
  } else if (count == 2) {
    asm("ld.global.cs.v2.u32 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "l"(from));
  } else {
    asm("ld.global.cs.u32 %0, [%1];" : "=r"(words[0]) : "l"(from));
  }
}

FUNCTION void store_streaming(GLOBAL void* to, uint4 words) {
  asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(words.x), "r"(words.y), "r"(words.z),
               "r"(words.w)
               : "memory");
}
