// SDDMM: out[id, head] = Σ combine(U[row, c], V[column, c]) over the `head_width` columns c of the head.
//
//   items:  | entry 0: head 0, head 1, ... | entry 1: head 0, head 1, ... | ...
//
// A team of TEAM_SIZE threads sums one item, with the packets (packets.cl) assigned to its lanes round-robin, and has
// BATCH_SIZE items in flight. A work-group has consecutive entries, so that their rows of U hit the cache.
#include "products/dense/packets.cl"

#define TEAMS_PER_GROUP (GROUP_SIZE / TEAM_SIZE)

// `rows`, `columns` and `ids` list the entries; without ids (Id_BYTES == 0), an entry's id is its index. If
// `arg_index_mask` is present, an entry includes only the columns where the mask's row holds its id.
GROUP_KERNEL sample_products(Long item_count, IN(Row) rows, IN(Column) columns, IN(Id) ids, IN(Stored) u,
                             Long u_row_stride, Long u_column_stride, IN(Stored) v, Long v_row_stride,
                             Long v_column_stride, IN(MaskId) arg_index_mask, Long mask_row_stride,
                             Long mask_column_stride, Long head_count, Long head_width, OUT(Result) out,
                             Long out_row_stride, Long out_column_stride, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  DECLARE_WARP(warp);
  const Int lane = thread_id() % TEAM_SIZE;
  // This is the only 64-bit division: the indices within the work-group have 32 bits.
  const Long group_start = group_id() * BATCH_SIZE * TEAMS_PER_GROUP;
  const Long first_entry = HAS_HEADS ? group_start / head_count : group_start;
  const UInt first_head = HAS_HEADS ? (UInt)(group_start - first_entry * head_count) : 0;
  const UInt last = (UInt)MIN(item_count - group_start, BATCH_SIZE * TEAMS_PER_GROUP) - 1;

  GLOBAL const Stored* u_rows[BATCH_SIZE];
  GLOBAL const Stored* v_rows[BATCH_SIZE];
  GLOBAL const MaskId* mask_rows[BATCH_SIZE];
  Long item_ids[BATCH_SIZE];
  Int item_heads[BATCH_SIZE];
  Scalar sums[BATCH_SIZE];
  UNROLL
  for (Int b = 0; b < BATCH_SIZE; ++b) {
    const UInt item = first_head + MIN((UInt)(b * TEAMS_PER_GROUP + thread_id() / TEAM_SIZE), last);
    const Long entry = first_entry + (HAS_HEADS ? item / (UInt)head_count : item);
    item_heads[b] = HAS_HEADS ? item % (UInt)head_count : 0;
    item_ids[b] = Id_BYTES > 0 ? (Long)ids[entry] : entry;
    const Long first_column = item_heads[b] * head_width;
    u_rows[b] = u + rows[entry] * u_row_stride + first_column * u_column_stride;
    v_rows[b] = v + columns[entry] * v_row_stride + first_column * v_column_stride;
    mask_rows[b] = arg_index_mask + rows[entry] * mask_row_stride + first_column * mask_column_stride;
    sums[b] = zero();
  }

  NO_UNROLL
  for (Int column = lane * PACKET_SIZE; column < head_width; column += TEAM_SIZE * PACKET_SIZE) {
    PacketBits u_packets[BATCH_SIZE];
    PacketBits v_packets[BATCH_SIZE];
    UNROLL
    for (Int b = 0; b < BATCH_SIZE; ++b) {
      if (USES_U) u_packets[b] = load_packet(u_rows[b] + column * (PACKET_SIZE > 1 ? 1 : u_column_stride));
      if (USES_V) v_packets[b] = load_packet(v_rows[b] + column * (PACKET_SIZE > 1 ? 1 : v_column_stride));
    }
    UNROLL
    for (Int b = 0; b < BATCH_SIZE; ++b) {
      UNROLL
      for (Int k = 0; k < PACKET_SIZE; ++k) {
        if (MaskId_BYTES > 0 && mask_rows[b][(column + k) * mask_column_stride] != item_ids[b]) continue;
        const Scalar u_value = USES_U ? get_element(u_packets[b], k) : zero();
        sums[b] = add(sums[b], COMBINE(u_value, USES_V ? get_element(v_packets[b], k) : zero()));
      }
    }
  }

  UNROLL
  for (Int b = 0; b < BATCH_SIZE; ++b) {
    UNROLL
    for (Int distance = 1; distance < TEAM_SIZE; distance *= 2) {
      sums[b] = add(sums[b], shuffle_scalar(warp, sums[b], thread_id() ^ distance));
    }
    if (lane == 0 && b * TEAMS_PER_GROUP + thread_id() / TEAM_SIZE <= last) {
      out[item_ids[b] * out_row_stride + item_heads[b] * out_column_stride] = CONVERT(Result, Scalar, sums[b]);
    }
  }
}
