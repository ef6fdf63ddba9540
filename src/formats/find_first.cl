// A parallel search for the first element that satisfies a predicate. find_first_match in checks.cpp is the host side.
//
// Work item i tests element first + i. The items are divided into `window_count` windows of 2^window_bits. `found`
// starts at 0, and ends as window_count minus the index of the first window with a match, or stays 0 if there is none.
// A second pass over that window, with window_bits = 0, gives the element. Counting windows rather than elements keeps
// the atomics at 32 bits, which is all that OpenCL guarantees.

// Records a match at work item `item`, with an atomic maximum.
FUNCTION void report_match(GLOBAL Int* found, Long item, Long window_bits, Long window_count) {
  atomic_update_max(found, (Int)(window_count - (item >> window_bits)));
}
