// Emulates warps of 32 threads with shared memory and group barriers, for devices without native warps. Every thread of
// the group must therefore reach each warp function.
typedef SHARED UInt* Warp;
#define DECLARE_WARP(name) SHARED_ARRAY UInt name[GROUP_SIZE * 4]
#define UNROLL
#define NO_UNROLL

// Orders the warp's accesses to shared memory.
FUNCTION void warp_barrier() { group_barrier(); }

// Orders the warp's accesses to global memory too.
FUNCTION void warp_barrier_global() { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }

// Replaces `count` <= 4 words by those of lane `source` modulo 32.
FUNCTION void warp_shuffle_words(Warp warp, UInt* words, Int count, Int source) {
  for (Int i = 0; i < count; ++i) warp[thread_id() * 4 + i] = words[i];
  group_barrier();
  for (Int i = 0; i < count; ++i) words[i] = warp[((thread_id() & ~31) + (source & 31)) * 4 + i];
  group_barrier();
}

// Returns `value`, which must be equal in all lanes. Under CUDA this lets the compiler keep it in a uniform register.
FUNCTION Int make_warp_uniform(Int value) { return value; }

// Returns the bit mask of the lanes whose `value` equals `expected`.
FUNCTION UInt warp_match_value(Warp warp, UInt value, UInt expected) {
  warp[thread_id()] = value;
  group_barrier();
  UInt lanes = 0;
  for (Int lane = 0; lane < WARP_SIZE; ++lane) lanes |= (UInt)(warp[(thread_id() & ~31) + lane] == expected) << lane;
  group_barrier();
  return lanes;
}

// Return the bit mask of the lanes whose `vote` is nonzero, and of those whose `byte` equals this lane's.
FUNCTION UInt warp_ballot(Warp warp, Int vote) { return warp_match_value(warp, vote != 0, 1); }
FUNCTION UInt warp_match_byte(Warp warp, UInt byte) { return warp_match_value(warp, byte, byte); }

// A hint that the address will soon be read.
FUNCTION void prefetch_line(GLOBAL const void* from) {}

// Loads `count` (1, 2 or 4) aligned words with an evict-first cache hint, so that data that is read once does not evict
// the vector x.
FUNCTION void load_streaming(GLOBAL const void* from, UInt* words, Int count) {
  for (Int i = 0; i < count; ++i) words[i] = ((GLOBAL const UInt*)from)[i];
}

// Stores four aligned words with an evict-first cache hint.
FUNCTION void store_streaming(GLOBAL void* to, uint4 words) { *(GLOBAL uint4*)to = words; }
