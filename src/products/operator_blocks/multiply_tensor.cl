// The OperatorMatrix product (see operator_sums.cl) for blocks that use each factor many times. The outer products of a
// row's factors f and inputs x are summed first, and the coefficient tensor is applied once to that sum:
//
//   M = Σ f x'   (a small dense matrix product, on the tensor cores)        y_i = Σ C_ijk M_jk
//
// Only the parts of M that the tensor reads are computed. tensor_jobs.cpp builds the tables.
//
//   set     8 consecutive factors, or 8 consecutive inputs
//   strip   FACTOR_SETS <= 4 consecutive factor sets; each half of 16 factors is one tensor core operand
//   job     one strip by up to four input sets, with the terms that read this tile of M
//   slot    an accumulator in shared memory for part of one output
//   pass    a range of OUTPUTS_PER_PASS outputs; a work-group computes one pass of one work item
//
//   group_memory:  | staged inputs | coefficient dictionary | warp 0: tile of M, slots | warp 1 | ...
//
// The warps of a work-group split the jobs. A warp writes the tile of a job to shared memory, and each lane then reads
// its terms, four per load. A term is encoded as:
//
//   | index in the coefficient dictionary: 11 bits | slot: 11 bits | index in the tile: 10 bits |
//
// A lane accumulates terms until one has a slot other than NO_SLOT, and adds the sum to that slot. Within a job, no two
// lanes use the same slot. Each warp has separate slots, and an output is the sum of its slots.
//
// With MMA_STEPS == 0, the tiles are computed without tensor cores.
#include "products/operator_blocks/operator_sums.cl"

#define NO_SLOT 2047

typedef struct __attribute__((aligned(16))) {
  UInt input_sets[2];     // The indices of up to four input sets, 16 bits each.
  UInt strip_and_halves;  // strip << 8, and two bits per input set for the halves of the strip that it needs.
  Int load_count;         // Loads of four terms per lane.
} Job;

FUNCTION UInt get_slot(UInt term) { return term >> 10 & NO_SLOT; }
FUNCTION Int get_first_factor(Job job) { return (Int)(job.strip_and_halves >> 8) * 8 * FACTOR_SETS; }
FUNCTION Int get_first_input(Job job, Int input_set) {
  return (Int)(job.input_sets[input_set / 2] >> input_set % 2 * 16 & 0xffff) * 8;
}

// The index in a tile. Lane 4 g + t holds factor g of the factor set and input 2 t + odd of the input set, which is the
// layout of the tensor cores' accumulator fragment.
#define TILE_INDEX(input_set, factor_set, odd, lane) \
  ((((input_set) * FACTOR_SETS + (factor_set)) * 2 + (odd)) * WARP_SIZE + (lane))

#if MMA_STEPS > 0
#include "device/dialect/tensor_cores.cl"

DEFINE_SHUFFLE(shuffle_index, Index)

// Loads this lane's fragment of the strip that begins at factor `start`, for the `count` entries from `first`. Elements
// past the last entry or factor are zero.
FUNCTION void load_strip(double strip[MMA_STEPS][4], GLOBAL const Scalar* factors, GLOBAL const Order* order,
                         Long first, Int count, Int start) {
  const Int lane = thread_id() % WARP_SIZE;
  const Int entries_left = count - lane % 4;
  GLOBAL const Scalar* sequential_factors = factors + (first + lane % 4) * FACTOR_COUNT + start + lane / 4;
  UNROLL
  for (Int step = 0; step < MMA_STEPS; ++step) {
    GLOBAL const Scalar* a = sequential_factors + 4 * step * FACTOR_COUNT;
    if (Order_BYTES > 0 && 4 * step < entries_left) {
      a = factors + (Long)order[first + lane % 4 + 4 * step] * FACTOR_COUNT + start + lane / 4;
    }
    UNROLL
    for (Int factor_set = 0; factor_set < FACTOR_SETS; ++factor_set) {
      strip[step][factor_set] =
          4 * step < entries_left && start + lane / 4 < FACTOR_COUNT - 8 * factor_set ? a[8 * factor_set] : 0;
    }
  }
}

// Multiplies the strip by one set of staged inputs, and writes that part of the tile to `results`. `halves` is a
// compile-time mask of the halves to compute. With both, the two dependency chains overlap.
FUNCTION void multiply_input_set(Warp warp, double strip[MMA_STEPS][4], SHARED const Scalar* inputs, Int halves,
                                 SHARED Scalar* results) {
  double sums[2][4] = {{0}};
  UNROLL
  for (Int step = 0; step < MMA_STEPS; step += 2) {
    const Int depth = MIN(MMA_STEPS - step, 2);
    const Int last = step + depth - 1;
    const double right[2] = {inputs[4 * step * STAGED_STRIDE], inputs[4 * last * STAGED_STRIDE]};
    UNROLL
    for (Int i = 0; i < 4; i += 2) {
      const double left[4] = {strip[step][i], strip[step][i + 1], strip[last][i], strip[last][i + 1]};
      if (halves >> i / 2 & 1) warp_mma(warp, depth, left, right, sums[i / 2]);
    }
  }
  UNROLL
  for (Int i = 0; i < 2 * FACTOR_SETS; ++i) {
    if (halves >> i / 4 & 1) results[TILE_INDEX(0, i / 2, i % 2, 0)] = (Scalar)sums[i / 4][i % 4];
  }
}
#endif

// `job_offsets` and `load_offsets` hold the first job and the first load of terms of each warp in each pass.
// `coefficients` is the dictionary, or has one element per term if DICTIONARY_SIZE is 0. The slots of output i are
// output_slots[slot_offsets[i] .. slot_offsets[i + 1]).
GROUP_KERNEL multiply_tensor(Long row_count, IN(Offset) offsets, IN(Index) columns, IN(Order) order, Long segment_count,
                             IN(Long) segment_rows, IN(Long) segment_offsets, IN(Scalar) factors, IN(Scalar) x,
                             Long x_stride, Scalar alpha, Scalar beta, OUT(Scalar) y, Long y_stride,
                             OUT(Scalar) segment_sums, IN(Int) job_offsets, IN(Int) load_offsets, IN(Job) jobs,
                             IN(uint4) terms, IN(Scalar) coefficients, IN(Int) slot_offsets, IN(Int) output_slots) {
  DECLARE_WARP(warp);
  const Int lane = thread_id() % WARP_SIZE;
  const Int warp_index = make_warp_uniform(thread_id() / WARP_SIZE);
  const Long work_index = group_id() / PASS_COUNT;
  const Int pass = (Int)(group_id() % PASS_COUNT);
  const WorkItem work_item =
      get_work_item(work_index, row_count, offsets, segment_count, segment_rows, segment_offsets);
  SHARED Scalar* staged = (SHARED Scalar*)group_memory;
  SHARED Scalar* dictionary = staged + 4 * MMA_STEPS * STAGED_STRIDE;
  SHARED Scalar* tile = dictionary + DICTIONARY_SIZE + warp_index * (TILE_SIZE + SLOT_COUNT);
  SHARED Scalar* slots = tile + TILE_SIZE;
  for (Int slot = lane; slot < SLOT_COUNT; slot += WARP_SIZE) slots[slot] = 0;
  for (Int i = thread_id(); i < DICTIONARY_SIZE; i += GROUP_SIZE) dictionary[i] = coefficients[i];
  const Int first_job = job_offsets[pass * WARPS + warp_index];
  const Int end_job = job_offsets[pass * WARPS + warp_index + 1];
  const Long v_stride = x_stride;

  // Processes the entries in chunks of 4 MMA_STEPS, because one tensor core step takes four entries. The inputs of a
  // chunk are staged in shared memory, and a strip of its factors stays in registers across jobs.
  NO_UNROLL
  for (Int chunk_begin = 0; chunk_begin < work_item.length && (chunk_begin == 0 || !IS_SINGLE_CHUNK);
       chunk_begin += MMA_STEPS > 0 ? 4 * MMA_STEPS : SEGMENT_LENGTH) {
    Job next_job = jobs[first_job];
    Int load_index = load_offsets[pass * WARPS + warp_index] * WARP_SIZE + lane;
    uint4 term_words = terms[load_index];
#if MMA_STEPS > 0
    const Int count = MIN(work_item.length - chunk_begin, 4 * MMA_STEPS);
    const Long first = work_item.begin + chunk_begin;
    double strip[MMA_STEPS][4] = {{0}};
    const Index column = lane < count ? columns[first + lane] : 0;
    load_strip(strip, factors, order, first, count, get_first_factor(next_job));
    if (chunk_begin > 0) group_barrier();
    NO_UNROLL
    for (Int entry = warp_index; entry < 4 * MMA_STEPS; entry += WARPS) {
      GLOBAL const Scalar* v =
          &ELEMENT(x, (Long)shuffle_index(warp, column, entry) * INPUT_COUNT + lane * INPUT_PACKET_SIZE);
      SHARED Scalar* target = staged + entry * STAGED_STRIDE + lane * INPUT_PACKET_SIZE;
      if (entry < count) {
        UNROLL
        for (Int i = 0; i < INPUT_COUNT; i += WARP_SIZE * INPUT_PACKET_SIZE) {
          if (lane * INPUT_PACKET_SIZE < INPUT_COUNT - i)
            start_async_copy(target + i, &ELEMENT(v, i), INPUT_PACKET_SIZE * Scalar_BYTES);
        }
      } else {
        for (Int i = lane; i < INPUT_COUNT; i += WARP_SIZE) staged[entry * STAGED_STRIDE + i] = 0;
      }
    }
    wait_for_async_copies();
#endif
    group_barrier();
    NO_UNROLL
    for (Int j = first_job; j < end_job; ++j) {
      const Job job = next_job;
      next_job = jobs[j + 1];
#if MMA_STEPS > 0
      UNROLL
      for (Int input_set = 0; input_set < MAX_INPUT_SETS; ++input_set) {
        SHARED const Scalar* inputs = staged + lane % 4 * STAGED_STRIDE + lane / 4 + get_first_input(job, input_set);
        SHARED Scalar* results = tile + TILE_INDEX(input_set, 0, 0, lane);
        const Int halves = job.strip_and_halves >> 2 * input_set & 3;
        if (FACTOR_SETS > 2 && halves == 3) {
          multiply_input_set(warp, strip, inputs, 3, results);
        } else if (halves == 1) {
          multiply_input_set(warp, strip, inputs, 1, results);
        } else if (FACTOR_SETS > 2 && halves == 2) {
          multiply_input_set(warp, strip, inputs, 2, results);
        }
      }
      if (j + 1 < end_job && get_first_factor(next_job) != get_first_factor(job)) {
        load_strip(strip, factors, order, first, count, get_first_factor(next_job));
      }
#else
      Scalar sums[MAX_INPUT_SETS][FACTOR_SETS][2] = {{{0}}};
      for (Long entry = work_item.begin; entry < work_item.begin + work_item.length; ++entry) {
        GLOBAL const Scalar* a = factors + STORAGE_INDEX(entry) * FACTOR_COUNT;
        GLOBAL const Scalar* v = &ELEMENT(x, (Long)columns[entry] * INPUT_COUNT);
        Scalar lane_factors[FACTOR_SETS];
        UNROLL
        for (Int factor_set = 0; factor_set < FACTOR_SETS; ++factor_set) {
          lane_factors[factor_set] = a[MIN(get_first_factor(job) + 8 * factor_set + lane / 4, FACTOR_COUNT - 1)];
        }
        UNROLL
        for (Int i = 0; i < 2 * MAX_INPUT_SETS; ++i) {
          const Scalar input = ELEMENT(v, MIN(get_first_input(job, i / 2) + lane % 4 * 2 + i % 2, INPUT_COUNT - 1));
          UNROLL
          for (Int factor_set = 0; factor_set < FACTOR_SETS; ++factor_set)
            sums[i / 2][factor_set][i % 2] += lane_factors[factor_set] * input;
        }
      }
      UNROLL
      for (Int i = 0; i < 2 * MAX_INPUT_SETS; ++i) {
        UNROLL
        for (Int factor_set = 0; factor_set < FACTOR_SETS; ++factor_set) {
          tile[TILE_INDEX(i / 2, factor_set, i % 2, lane)] = sums[i / 2][factor_set][i % 2];
        }
      }
#endif
      warp_barrier();

      Scalar sum = 0;
      NO_UNROLL
      for (Int load = 0; load < job.load_count; ++load) {
        const UInt words[4] = {term_words.x, term_words.y, term_words.z, term_words.w};
        Scalar products[4];
        UNROLL
        for (Int i = 0; i < 4; ++i) {
          const Scalar coefficient =
              DICTIONARY_SIZE > 0 ? dictionary[words[i] >> 21] : coefficients[(Long)load_index * 4 + i];
          products[i] = coefficient * tile[words[i] & 1023];
        }
        load_index += WARP_SIZE;
        term_words = terms[load_index];
        // A lane's slots are distinct, so all can be read before any is written.
        Scalar slot_values[4];
        UNROLL
        for (Int i = 0; i < 4; ++i) slot_values[i] = get_slot(words[i]) != NO_SLOT ? slots[get_slot(words[i])] : 0;
        UNROLL
        for (Int i = 0; i < 4; ++i) {
          sum += products[i];
          if (get_slot(words[i]) != NO_SLOT) slots[get_slot(words[i])] = slot_values[i] + sum;
          sum = get_slot(words[i]) != NO_SLOT ? 0 : sum;
        }
      }
      warp_barrier();
    }
  }

  group_barrier();
  SHARED const Scalar* all_slots = slots - warp_index * (TILE_SIZE + SLOT_COUNT);
  const Int end_output = MIN((pass + 1) * OUTPUTS_PER_PASS, OUTPUT_COUNT);
  for (Int output = pass * OUTPUTS_PER_PASS + warp_index * WARP_SIZE + lane; output < end_output;
       output += WARPS * WARP_SIZE) {
    Scalar sum = 0;
    for (Int i = slot_offsets[output]; i < slot_offsets[output + 1]; ++i) sum += all_slots[output_slots[i]];
    STORE_SUM(work_item, work_index, output, sum)
  }
}
