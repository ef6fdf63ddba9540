// Runs a Loop on a GPU. loop.cpp generates four definitions:
// - `evaluate` performs an item's loads and arithmetic.
// - `store_results` performs its stores.
// - `IS_SELECTED` tests its filter condition.
// - `store_compacted` writes its values to the compacted outputs.
//
// Each thread handles ITEMS_PER_THREAD items that are GROUP_SIZE apart. It evaluates all of them before it stores any,
// so that their loads overlap.
#include "device/device_counter.cl"

// If HAS_DEVICE_COUNT, `item_count` is only an upper bound, and the actual count is in `device_item_count`. If
// HAS_FILTER, the selected items are counted in the DeviceCounter given by `counter`, `pinned_slot` and `tag`.
GROUP_KERNEL run_loop(Long item_count, IN(Int) device_item_count, OUT(Int) counter, Long pinned_slot, Long tag,
                      EXTRA_PARAMETERS) {
  DECLARE_CONTEXT;
  SHARED_ARRAY Int selected_in_group;
  if (HAS_DEVICE_COUNT) item_count = *device_item_count;
  const Long first = group_id() * GROUP_SIZE * ITEMS_PER_THREAD + thread_id();
  evaluate_results results[ITEMS_PER_THREAD];
  Int selected_mask = 0;
  if (first < item_count) {
    // Out-of-range items re-evaluate the thread's first item, which avoids a branch and cannot race with other threads.
    UNROLL
    for (Int k = 0; k < ITEMS_PER_THREAD; ++k) {
      results[k] = evaluate(context, first + k * GROUP_SIZE < item_count ? first + k * GROUP_SIZE : first);
    }
    UNROLL
    for (Int k = 0; k < ITEMS_PER_THREAD; ++k) {
      if (first + k * GROUP_SIZE >= item_count) continue;
      store_results(context, results[k], first + k * GROUP_SIZE);
      selected_mask |= IS_SELECTED(results[k]) << k;
    }
  }
#if HAS_FILTER
  Int output_index = reserve_output_range(counter, pinned_slot, tag, &selected_in_group, count_bits(selected_mask));
  UNROLL
  for (Int k = 0; k < ITEMS_PER_THREAD; ++k) {
    if (selected_mask >> k & 1) store_compacted(context, results[k], output_index++);
  }
#endif
}
