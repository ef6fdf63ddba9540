// The OperatorMatrix product (see operator_sums.cl) for blocks that fit in a thread's registers. The host generates
// APPLY_BLOCK, the coefficient tensor as straight-line code that adds the terms of the factors `a` and the inputs `v`
// to `sums`. A thread applies it to one entry at a time, and LANES_PER_ROW threads split the entries of a row.
//
// A work-group is one warp. It copies the factors and inputs of its next 32 entries to shared memory with coalesced
// asynchronous copies, while it computes the previous 32. A packet is the unit of one copy, at most 16 bytes. Each
// entry is padded to an odd number of packets, so that the lanes read from different banks.
#include "products/operator_blocks/operator_sums.cl"

#define LINE_SIZE (128 / Scalar_BYTES)
#define FACTOR_PACKETS (FACTOR_COUNT / FACTOR_PACKET_SIZE)
#define INPUT_PACKETS (INPUT_COUNT / INPUT_PACKET_SIZE)

typedef struct __attribute__((aligned(FACTOR_PACKET_SIZE * Scalar_BYTES))) {
  Scalar elements[FACTOR_PACKET_SIZE];
} FactorPacket;

typedef struct __attribute__((aligned(INPUT_PACKET_SIZE * Scalar_BYTES))) {
  Scalar elements[INPUT_PACKET_SIZE];
} InputPacket;

typedef struct __attribute__((aligned(16))) {
  FactorPacket factors[WARP_SIZE][FACTOR_PACKETS | 1];
  InputPacket inputs[WARP_SIZE][INPUT_PACKETS | 1];
  Index columns[WARP_SIZE];  // -1 for a lane whose row has ended.
  Offset storage_indices[WARP_SIZE];
} StagingBuffer;

// The staging buffer is reused for the final reduction.
typedef union {
  StagingBuffer stage;
  Scalar sums[WARP_SIZE][OUTPUT_COUNT | 1];
} SharedStorage;

// Computes one work item per LANES_PER_ROW lanes. `a` and `v` hold the entry that the previous iteration staged.
GROUP_KERNEL multiply_unrolled(Long row_count, IN(Offset) offsets, IN(Index) columns, IN(Order) order,
                               Long segment_count, IN(Long) segment_rows, IN(Long) segment_offsets, IN(Scalar) factors,
                               IN(Scalar) x, Long x_stride, Scalar alpha, Scalar beta, OUT(Scalar) y, Long y_stride,
                               OUT(Scalar) segment_sums) {
  DECLARE_WARP(warp);
  SHARED_ARRAY SharedStorage storage;
  SHARED StagingBuffer* stage = &storage.stage;
  const Int lane = thread_id();
  const Long work_index = global_id() / LANES_PER_ROW;
  const WorkItem work_item =
      get_work_item(work_index, row_count, offsets, segment_count, segment_rows, segment_offsets);
  Scalar sums[OUTPUT_COUNT] = {0};
  Scalar a[FACTOR_COUNT];
  Scalar v[INPUT_COUNT];
  Int is_loaded = 0;
  Index column = lane % LANES_PER_ROW < work_item.length ? columns[work_item.begin + lane % LANES_PER_ROW] : -1;

  // The asynchronous copies run only one iteration ahead, which does not cover the memory latency, so prefetch the
  // factors of the first three iterations.
  for (Int i = lane % LANES_PER_ROW * LINE_SIZE;
       Order_BYTES == 0 && i < MIN(work_item.length, 3 * LANES_PER_ROW) * FACTOR_COUNT;
       i += LANES_PER_ROW * LINE_SIZE) {
    prefetch_line(factors + work_item.begin * FACTOR_COUNT + i);
  }
  NO_UNROLL
  for (Int i = lane % LANES_PER_ROW;; i += LANES_PER_ROW) {
    const Int has_entry = i < work_item.length;
    const Int warp_has_entries = warp_ballot(warp, has_entry) != 0;
    stage->columns[lane] = column;
    stage->storage_indices[lane] = has_entry ? (Offset)STORAGE_INDEX(work_item.begin + i) : -1;
    column = i + LANES_PER_ROW < work_item.length ? columns[work_item.begin + i + LANES_PER_ROW] : -1;
    warp_barrier();
    if (warp_has_entries) {
      UNROLL
      for (Int k = 0; k < FACTOR_PACKETS; ++k) {
        const UInt target_lane = (UInt)(k * WARP_SIZE + lane) / FACTOR_PACKETS;
        const UInt packet = (UInt)(k * WARP_SIZE + lane) % FACTOR_PACKETS;
        const Long storage_index = stage->storage_indices[target_lane];
        GLOBAL const Scalar* source = factors + storage_index * FACTOR_COUNT + packet * FACTOR_PACKET_SIZE;
        if (storage_index >= 0) start_async_copy(&stage->factors[target_lane][packet], source, sizeof(FactorPacket));
      }
      UNROLL
      for (Int k = 0; k < INPUT_PACKETS; ++k) {
        const UInt target_lane = (UInt)(k * WARP_SIZE + lane) / INPUT_PACKETS;
        const UInt packet = (UInt)(k * WARP_SIZE + lane) % INPUT_PACKETS;
        const Long block = stage->columns[target_lane];
        GLOBAL const Scalar* source = &ELEMENT(x, block * INPUT_COUNT + packet * INPUT_PACKET_SIZE);
        if (block >= 0) start_cached_async_copy(&stage->inputs[target_lane][packet], source, sizeof(InputPacket));
      }
    }
    if (is_loaded) {
      APPLY_BLOCK
    }
    if (!warp_has_entries) break;
    wait_for_async_copies();
    warp_barrier();
    is_loaded = has_entry;
    UNROLL
    for (Int k = 0; k < FACTOR_PACKETS; ++k) {
      const FactorPacket packet = stage->factors[lane][k];
      UNROLL
      for (Int j = 0; j < FACTOR_PACKET_SIZE; ++j) a[k * FACTOR_PACKET_SIZE + j] = packet.elements[j];
    }
    UNROLL
    for (Int k = 0; k < INPUT_PACKETS; ++k) {
      const InputPacket packet = stage->inputs[lane][k];
      UNROLL
      for (Int j = 0; j < INPUT_PACKET_SIZE; ++j) v[k * INPUT_PACKET_SIZE + j] = packet.elements[j];
    }
  }

  // Transposes the sums through shared memory, so that each lane of a row reduces and stores different outputs.
  warp_barrier();
  UNROLL
  for (Int output = 0; output < OUTPUT_COUNT; ++output) storage.sums[lane][output] = sums[output];
  warp_barrier();
  for (Int output = lane % LANES_PER_ROW; output < OUTPUT_COUNT; output += LANES_PER_ROW) {
    Scalar sum = 0;
    UNROLL
    for (Int row_lane = 0; row_lane < LANES_PER_ROW; ++row_lane)
      sum += storage.sums[lane / LANES_PER_ROW * LANES_PER_ROW + row_lane][output];
    STORE_SUM(work_item, work_index, output, sum)
  }
}
