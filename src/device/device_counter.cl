// A counter over all threads of a launch. device_counter.hpp has the host side.
//
//   counter (two Ints):   | count | number of groups that have added to it (CUDA only) |
//   pinned slot (ULong):  tag << 32 | final count, at the host address `pinned_slot` (CUDA only)

// Adds a group's `count`, and returns the previous total, which is meaningful only if `count` > 0. Under CUDA, one
// 64-bit atomic updates both fields, and the last group writes the total to the pinned slot.
FUNCTION Int add_to_counter(GLOBAL Int* counter, Long pinned_slot, Long tag, Int count) {
#ifdef __CUDA_ARCH__
  const ULong previous = atomicAdd((ULong*)counter, (ULong)1 << 32 | count);
  if ((previous >> 32) + 1 == group_count())
    *(volatile ULong*)pinned_slot = (ULong)tag << 32 | ((UInt)previous + count);
  return (Int)previous;
#else
  return count > 0 ? atomic_add_int(counter, count) : 0;
#endif
}

// Reserves `count` consecutive output indices for this thread, and returns the first. `group_total` is one Int of
// scratch memory. Every thread of the launch must call this exactly once.
FUNCTION Int reserve_output_range(GLOBAL Int* counter, Long pinned_slot, Long tag, SHARED Int* group_total, Int count) {
  if (thread_id() == 0) *group_total = 0;
  group_barrier();
  const Int offset_in_group = count > 0 ? shared_atomic_add(group_total, count) : 0;
  group_barrier();
  if (thread_id() == 0) *group_total = add_to_counter(counter, pinned_slot, tag, *group_total);
  group_barrier();
  return *group_total + offset_in_group;
}
