// Vectorized access to dense rows, for SpMM and SDDMM. A packet is PACKET_SIZE consecutive elements of type Stored, at
// most 16 bytes, which a lane loads with one instruction. Arithmetic uses the type Scalar.
#include "products/arithmetic.cl"

typedef struct __attribute__((aligned(PACKET_SIZE * Stored_BYTES))) {
  Stored elements[PACKET_SIZE];
} Packet;

// Overlays a packet with one machine word, because the compiler copies a struct of 16-bit elements one at a time.
typedef union {
  Packet packet;
#if PACKET_SIZE * Stored_BYTES == 16
  uint4 word;
#elif PACKET_SIZE * Stored_BYTES == 8
  uint2 word;
#elif PACKET_SIZE * Stored_BYTES == 4
  UInt word;
#else
  UShort word;
#endif
} PacketBits;

FUNCTION PacketBits load_packet(GLOBAL const Stored* source) {
  PacketBits bits;
  bits.word = ((GLOBAL const PacketBits*)source)->word;
  return bits;
}

FUNCTION void store_packet(GLOBAL Stored* target, PacketBits bits) {
#if PACKET_SIZE * Stored_BYTES == 16
  store_streaming(target, bits.word);
#else
  ((GLOBAL PacketBits*)target)->word = bits.word;
#endif
}

FUNCTION Scalar get_element(PacketBits bits, Int i) { return CONVERT(Scalar, Stored, bits.packet.elements[i]); }

// Applies the caller's combine function to two Scalars. The default is their product.
#if HAS_COMBINE
#define COMBINE(first, second) combine(context, first, second)
#else
#define COMBINE(first, second) times(first, second)
#endif

DEFINE_SHUFFLE(shuffle_scalar, Scalar)
