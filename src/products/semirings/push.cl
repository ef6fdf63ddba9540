// Push (SpMSpV) for an idempotent monoid. Each edge of the frontier atomically adds its term to the accumulator of its
// target row; idempotence makes the order irrelevant. The thread that first changes an accumulator from the zero
// appends the target to the output list.
//
// With USES_EPOCH_STAMPS the monoid is boolean, and an accumulator holds the number (epoch) of the last push that
// reached it, so it never needs clearing.
//
// The host generates evaluate_edge(context, operand, entry), which returns r0 = the target, r1 = the term, and r2 =
// whether the edge is active: the mask selects the target and the term is not the zero.
#include "device/device_counter.cl"

// Atomically adds `term` to `accumulator`. Returns whether this call is the first of the push to change it.
FUNCTION Int accumulate_term(Context context, GLOBAL Accumulator* accumulator, Accumulator term, Int epoch) {
#if USES_EPOCH_STAMPS
  // In a large frontier most targets are already stamped, and a load is cheaper than an atomic.
  if (HAS_EDGE_OFFSETS && atomic_read_int(accumulator) == epoch) return 0;
  return atomic_max_int(accumulator, epoch) != epoch;
#else
  const Accumulator zero = sum_zero(context);
  for (Accumulator expected = zero, desired; (desired = sum_add(context, expected, term)) != expected;) {
#if Accumulator_BYTES == 4
    const Accumulator observed = atomic_cas_int(accumulator, expected, desired);
#else
    const Accumulator observed = atomic_cas_long(accumulator, expected, desired);
#endif
    if (observed == expected) return observed == zero;
    expected = observed;
  }
  return 0;
#endif
}

// Processes EDGES_PER_THREAD edges per thread. With HAS_EDGE_OFFSETS, an edge's source is found by binary search in
// `edge_offsets`. Otherwise each source is padded to `max_column_length` edges.
//
//   sources, operands   the indices and values of x's entries
//   offsets             the column offsets of A
//   new_targets         receives the rows reached, in any order; the device counter (`counter`, `pinned_slot`, `tag`)
//                       receives their number
//   values              receives their results, only with USES_EPOCH_STAMPS; otherwise the host gathers them
GROUP_KERNEL push_edges(Long edge_count, Long source_count, Long max_column_length, IN(Long) edge_offsets,
                        OUT(Accumulator) accumulators, Long epoch, OUT(Int) new_targets, OUT_UNTYPED(Byte) values,
                        OUT(Int) counter, Long pinned_slot, Long tag, IN(Int) sources, IN(Operand) operands,
                        IN(Offset) offsets, EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  SHARED_ARRAY Int group_total;
  evaluate_edge_results edge[EDGES_PER_THREAD];
  UNROLL
  for (Int k = 0; k < EDGES_PER_THREAD; ++k) {
    const Long edge_index = (group_id() * EDGES_PER_THREAD + k) * GROUP_SIZE + thread_id();
    edge[k].r2 = 0;
    if (edge_index >= edge_count) continue;
    Long source = (UInt)edge_index / (UInt)max_column_length;
    if (HAS_EDGE_OFFSETS) PARTITION_POINT(source, 0, source_count - 1, edge_offsets[source + 1] <= edge_index);
    GLOBAL const Offset* column_offsets = offsets + sources[source];
    const Long entry =
        column_offsets[0] + edge_index - (HAS_EDGE_OFFSETS ? edge_offsets[source] : source * max_column_length);
    if (entry < column_offsets[1]) edge[k] = evaluate_edge(context, operands[source], entry);
  }
  Int new_target_mask = 0;
  UNROLL
  for (Int k = 0; k < EDGES_PER_THREAD; ++k) {
    if (edge[k].r2) new_target_mask |= accumulate_term(context, accumulators + edge[k].r0, edge[k].r1, (Int)epoch) << k;
  }
  Int output_index = reserve_output_range(counter, pinned_slot, tag, &group_total, count_bits(new_target_mask));
  UNROLL
  for (Int k = 0; k < EDGES_PER_THREAD; ++k) {
    if ((new_target_mask >> k & 1) == 0) continue;
    if (USES_EPOCH_STAMPS) values[output_index] = (Byte)edge[k].r1;
    new_targets[output_index++] = edge[k].r0;
  }
}
