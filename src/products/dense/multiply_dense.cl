// SpMM: Y[row] = alpha * reduce(combine(X[column], weight) over the row's entries) + beta * Y[row].
//
// A team of COLUMN_LANES x ENTRY_LANES threads computes one work item (row_work.cl) for one tile of the columns. Column
// lanes split the tile, each with PACKETS_PER_LANE packets (packets.cl), and entry lanes split the entries:
//
//                                                      <------------ packets of the tile ------------>
//   entry lane 0:  entries 0, ENTRY_LANES, ...         | column lane 0 | 1 | ... | column lane 0 | 1 | ...
//   entry lane 1:  entries 1, ENTRY_LANES + 1, ...     | column lane 0 | 1 | ... | column lane 0 | 1 | ...
//
// A work-group has consecutive rows, which in a mesh share cached rows of X. The grid covers all rows for one tile
// before the next tile. HAS_FULL_TILES means that the tiles cover the width exactly and X has unit column stride. A
// type whose _BYTES macro is 0 marks an absent array.
#include "products/dense/packets.cl"
#include "products/reductions.cl"
#include "products/row_work.cl"

#define TEAM_SIZE (COLUMN_LANES * ENTRY_LANES)
#define SUMS_PER_LANE (PACKETS_PER_LANE * PACKET_SIZE)
#define IS_MAX_OR_MIN (REDUCTION >= REDUCTION_MAX)
#define ENTRY_ID(storage_index) (Id_BYTES > 0 ? (Long)ids[storage_index] : (storage_index))

#if IS_MAX_OR_MIN && ENTRY_LANES > 1
#define Int_BYTES 4
DEFINE_SHUFFLE(shuffle_int, Int)
#endif

// `work_order` permutes the work items if HAS_WORK_ORDER, so that rows of similar length run together. `weights` has
// one row per entry and one column per `head_width` columns of X. If `arg_index_mask` is present, an entry contributes
// only to the columns where it holds the entry's id. `arg_indices` receives the id of the entry that max or min
// selects. The results of row segments go to `segment_sums` and `segment_arg_indices`.
GROUP_KERNEL multiply_dense(Long row_count, IN(Offset) offsets, IN(Index) columns, IN(Order) order, Long segment_count,
                            IN(Long) segment_rows, IN(Long) segment_offsets, IN(Int) work_order, IN(Id) ids,
                            IN(Weight) weights, Long weight_row_stride, Long weight_column_stride, Long head_width,
                            IN(Stored) x, Long x_row_stride, Long x_column_stride, IN(MaskId) arg_index_mask,
                            Long mask_row_stride, Long mask_column_stride, Long width, Long groups_per_tile,
                            Scalar alpha, Scalar beta, OUT(Stored) y, Long y_row_stride, Long y_column_stride,
                            OUT(ArgIndex) arg_indices, Long arg_row_stride, Long arg_column_stride,
                            OUT(Scalar) segment_sums, OUT(Long) segment_arg_indices, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  DECLARE_WARP(warp);
  const UInt thread = thread_id();
  const Int entry_lane = thread / COLUMN_LANES % ENTRY_LANES;
  // With HAS_TILES there are several column tiles, and with HAS_HEADS `weights` has several columns.
  const Int tile = HAS_TILES ? (Int)((UInt)group_id() / (UInt)groups_per_tile) : 0;
  const Int first_column = (tile * PACKETS_PER_LANE * COLUMN_LANES + thread % COLUMN_LANES) * PACKET_SIZE;

  // A lane past the last column reloads the last packet, and stores nothing.
  Int packet_columns[PACKETS_PER_LANE];
  Long head_offsets[PACKETS_PER_LANE];
  GLOBAL const Stored* x_pointers[PACKETS_PER_LANE];
  UNROLL
  for (Int r = 0; r < PACKETS_PER_LANE; ++r) {
    packet_columns[r] = first_column + r * COLUMN_LANES * PACKET_SIZE;
    if (!HAS_FULL_TILES) packet_columns[r] = MIN(packet_columns[r], (Int)width - PACKET_SIZE);
    head_offsets[r] = HAS_HEADS ? packet_columns[r] / (Int)head_width * weight_column_stride : 0;
    x_pointers[r] = x + packet_columns[r] * x_column_stride;
    MAKE_POINTER_OPAQUE(x_pointers[r]);
  }

  Long work_index = (group_id() - tile * groups_per_tile) * (GROUP_SIZE / TEAM_SIZE) + thread / TEAM_SIZE;
  if (HAS_WORK_ORDER && work_index < segment_count + row_count) work_index = work_order[work_index];
  const WorkItem work_item =
      get_work_item(work_index, row_count, offsets, segment_count, segment_rows, segment_offsets);
  Scalar sums[SUMS_PER_LANE];
  // For max and min: the index of the selected entry in the work item, or SEGMENT_LENGTH if there is none yet.
  Int best_entries[SUMS_PER_LANE];
  UNROLL
  for (Int i = 0; i < SUMS_PER_LANE; ++i) {
    sums[i] = zero();
    best_entries[i] = SEGMENT_LENGTH;
  }

  // All loads of a batch are issued before the first is used. Indices past the end are clamped to the last entry
  // instead of being skipped, because the compiler would delay a load behind a branch.
  GLOBAL const Index* item_columns = columns + work_item.begin;
  GLOBAL const Weight* item_weights = weights + work_item.begin;
  MAKE_POINTER_OPAQUE(item_columns);
  MAKE_POINTER_OPAQUE(item_weights);
  const UInt last = work_item.length - 1;
  NO_UNROLL
  for (Int first = entry_lane; first < work_item.length; first += BATCH_SIZE * ENTRY_LANES) {
    Index x_rows[BATCH_SIZE];
    Long storage_indices[BATCH_SIZE];
    Value batch_weights[BATCH_SIZE][HAS_HEADS ? PACKETS_PER_LANE : 1];
    PacketBits operands[BATCH_SIZE][PACKETS_PER_LANE];
    UNROLL
    for (Int b = 0; b < BATCH_SIZE; ++b) {
      const UInt entry = MIN((UInt)(first + b * ENTRY_LANES), last);
      x_rows[b] = item_columns[entry];
      storage_indices[b] = STORAGE_INDEX(work_item.begin + entry);
      const Long weight_row = WEIGHTS_ARE_INDEXED_BY_ID ? ENTRY_ID(storage_indices[b]) : storage_indices[b];
      UNROLL
      for (Int r = 0; HAS_VALUES && r < (HAS_HEADS ? PACKETS_PER_LANE : 1); ++r) {
        const Weight weight =
            HAS_SEQUENTIAL_WEIGHTS ? item_weights[entry] : weights[weight_row * weight_row_stride + head_offsets[r]];
        batch_weights[b][r] = CONVERT(Value, Weight, weight);
      }
    }
    UNROLL
    for (Int b = 0; USES_X && b < BATCH_SIZE; ++b) {
      // The byte offset takes one instruction with 32-bit operands, and five with 64-bit operands.
      const Long row_offset = USES_32_BIT_X_INDEXING
                                  ? (Long)((ULong)(UInt)x_rows[b] * (UInt)(x_row_stride * Stored_BYTES))
                                  : x_rows[b] * x_row_stride * Stored_BYTES;
      UNROLL
      for (Int r = 0; r < PACKETS_PER_LANE; ++r) {
        GLOBAL const Stored* source =
            (GLOBAL const Stored*)((GLOBAL const Byte*)x_pointers[HAS_FULL_TILES ? 0 : r] + row_offset);
        operands[b][r] = load_packet(source + (HAS_FULL_TILES ? r * COLUMN_LANES * PACKET_SIZE : 0));
      }
    }
    UNROLL
    for (Int b = 0; b < BATCH_SIZE; ++b) {
      const Int is_in_range = b == 0 || first + b * ENTRY_LANES < work_item.length;
      UNROLL
      for (Int i = 0; i < SUMS_PER_LANE; ++i) {
        const Scalar operand = USES_X ? get_element(operands[b][i / PACKET_SIZE], i % PACKET_SIZE) : zero();
        const Value entry_weight = HAS_VALUES ? batch_weights[b][HAS_HEADS ? i / PACKET_SIZE : 0] : MAKE(Value, 1, 0);
#if HAS_COMBINE
        const Scalar entry_term = COMBINE(operand, CONVERT(Scalar, Value, entry_weight));
#else
        const Scalar entry_term = term(entry_weight, operand);
#endif
        const Long mask_index =
            x_rows[b] * mask_row_stride + (packet_columns[i / PACKET_SIZE] + i % PACKET_SIZE) * mask_column_stride;
        // For max and min, a lane always accepts its first entry, because `sums` does not hold a term yet.
        const Int is_accepted =
            is_in_range &
            (IS_MAX_OR_MIN ? (first + b == entry_lane) | is_new_extremum(REDUCTION, entry_term, sums[i])
                           : MaskId_BYTES == 0 || arg_index_mask[mask_index] == ENTRY_ID(storage_indices[b]));
        const Scalar next = IS_MAX_OR_MIN ? entry_term : add(sums[i], entry_term);
        sums[i] = is_accepted ? next : sums[i];
        best_entries[i] = IS_MAX_OR_MIN && is_accepted ? first + b * ENTRY_LANES : best_entries[i];
      }
    }
  }

#if ENTRY_LANES > 1
  // Butterfly reduction over the entry lanes. In a tie for max or min, the earlier entry is selected.
  UNROLL
  for (Int distance = COLUMN_LANES; distance < TEAM_SIZE; distance *= 2) {
    UNROLL
    for (Int i = 0; i < SUMS_PER_LANE; ++i) {
      const Scalar other = shuffle_scalar(warp, sums[i], thread ^ distance);
#if IS_MAX_OR_MIN
      const Int entry = shuffle_int(warp, best_entries[i], thread ^ distance);
      const Int selects_other =
          entry < SEGMENT_LENGTH &&
          (best_entries[i] == SEGMENT_LENGTH || (entry < best_entries[i] ? !is_new_extremum(REDUCTION, sums[i], other)
                                                                         : is_new_extremum(REDUCTION, other, sums[i])));
      sums[i] = selects_other ? other : sums[i];
      best_entries[i] = selects_other ? entry : best_entries[i];
#else
      sums[i] = add(sums[i], other);
#endif
    }
  }
#endif

  UNROLL
  for (Int r = 0; r < PACKETS_PER_LANE; ++r) {
    const Long column = first_column + r * COLUMN_LANES * PACKET_SIZE;
    if (entry_lane > 0 || work_item.row < 0 || column >= width) continue;
    GLOBAL Stored* target = y + work_item.row * y_row_stride + column * y_column_stride;
    PacketBits results;
    UNROLL
    for (Int k = 0; k < PACKET_SIZE; ++k) {
      const Int i = r * PACKET_SIZE + k;
      const Long arg_index = ArgIndex_BYTES > 0 && best_entries[i] < SEGMENT_LENGTH
                                 ? ENTRY_ID(STORAGE_INDEX(work_item.begin + best_entries[i]))
                                 : -1;
      if (work_item.is_segment) {
        segment_sums[work_index * width + column + k] = sums[i];
        if (ArgIndex_BYTES > 0) segment_arg_indices[work_index * width + column + k] = arg_index;
        continue;
      }
      results.packet.elements[k] =
          finalize_result(REDUCTION, sums[i], work_item.length, alpha, beta, target + k * y_column_stride);
      if (!STORES_PACKETS) target[k * y_column_stride] = results.packet.elements[k];
      if (ArgIndex_BYTES > 0)
        arg_indices[work_item.row * arg_row_stride + (column + k) * arg_column_stride] = (ArgIndex)arg_index;
    }
    if (STORES_PACKETS && !work_item.is_segment) store_packet(target, results);
  }
}
