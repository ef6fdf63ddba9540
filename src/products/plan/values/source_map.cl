// A source map gives, for each slot of a layout, the index of its value in the matrix's original value array.
//
// Most sources exceed the previous one by 1, so the map is delta and run-length encoded as one-byte opcodes:
//
//   0 to 127     a run of the next 1 to 128 values
//   128 to 247   the value after a gap of 1 to 120
//   248, 249     no value: the slot holds the constant 0, or 1
//   250 to 254   the value after a signed gap, which follows in 2 to 6 big-endian bytes
//
// The encoding restarts every SEGMENT_SLOTS slots, so that segments can be decoded in parallel. `segment_starts` holds
// the byte offset of each segment.
#include "products/plan/values/sources.cl"

#define SEGMENT_SLOTS 128
#define OPCODE_GAP 128
#define OPCODE_ZERO 248
#define OPCODE_ONE 249
#define OPCODE_JUMP 250

typedef struct {
  GLOBAL const Byte* opcode;
  Long next;       // The source that follows the last one decoded.
  Int run_length;  // The slots that remain in the current run.
} SourceReader;

FUNCTION SourceReader make_segment_reader(GLOBAL const Byte* opcodes, GLOBAL const Long* segment_starts, Long segment) {
  SourceReader reader;
  reader.opcode = opcodes + segment_starts[segment];
  reader.next = 0;
  reader.run_length = 0;
  return reader;
}

// Decodes one opcode, and returns the source of its first slot.
FUNCTION Long decode_opcode(SourceReader* reader) {
  const Int opcode = *reader->opcode++;
  if (opcode < OPCODE_GAP) {
    reader->run_length = opcode;
  } else if (opcode < OPCODE_ZERO) {
    reader->next += opcode - OPCODE_GAP + 1;
  } else if (opcode < OPCODE_JUMP) {
    return opcode == OPCODE_ZERO ? SOURCE_ZERO : SOURCE_ONE;
  } else {
    Long gap = (*reader->opcode++ ^ 128) - 128;
    for (Int i = OPCODE_JUMP; i <= opcode; ++i) gap = gap * 256 + *reader->opcode++;
    reader->next += gap;
  }
  return reader->next++;
}

// Advances by `count` slots, and returns the source of the last one.
FUNCTION Long advance_reader(SourceReader* reader, Int count) {
  for (;;) {
    const Int skipped = MIN(reader->run_length, count);
    reader->run_length -= skipped;
    reader->next += skipped;
    count -= skipped;
    if (count == 0) return reader->next - 1;
    const Long source = decode_opcode(reader);
    if (--count == 0) return source;
  }
}

// Loops over the slots of `item`, setting `slot` and the caller's variable `source`. 2^item_bits items share a segment
// and take its slots round-robin, so that a GPU's accesses coalesce. The kernel must have the parameters `opcodes`,
// `segment_starts`, `slots` (the slot count) and `item_bits`.
#define FOR_EACH_SLOT(item)                                                                          \
  SourceReader reader = make_segment_reader(opcodes, segment_starts, (item) >> item_bits);           \
  for (Int items_per_segment = 1 << item_bits, stride = (Int)((item) & (items_per_segment - 1)) + 1, \
           slot = (Int)((item) >> item_bits) * SEGMENT_SLOTS + stride - 1,                           \
           end = (Int)MIN((slot | (SEGMENT_SLOTS - 1)) + 1, slots);                                  \
       slot < end && (source = advance_reader(&reader, stride), true); slot += stride = items_per_segment)
