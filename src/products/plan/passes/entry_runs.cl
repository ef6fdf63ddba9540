// Detects runs: 2, 3 or 4 entries in consecutive columns, the first of which is a multiple of the run length. The two
// check kernels set bit n of *violations if the partition does not consist of runs of length n.

// Checks that every row starts at a multiple of the run length.
ITEM_KERNEL check_row_runs(Items items, IN(Int) offsets, OUT(Int) violations) {
  FOR_EACH (row, items) {
    const Int offset = offsets[row];
    atomic_set_bits(violations, (offset % 2 != 0) << 2 | (offset % 3 != 0) << 3 | (offset % 4 != 0) << 4);
  }
}

FUNCTION Int breaks_run(GLOBAL const Int* columns, Int entry, Int run_length) {
  return columns[entry] % run_length != entry % run_length ||
         (entry % run_length != 0 && columns[entry] != columns[entry - 1] + 1);
}

// Checks the columns of every run. Bits in `known_violations` are not set again, which avoids atomics.
ITEM_KERNEL check_column_runs(Items items, IN(Int) columns, Long known_violations, OUT(Int) violations) {
  FOR_EACH (entry, items) {
    const Int found = breaks_run(columns, (Int)entry, 2) << 2 | breaks_run(columns, (Int)entry, 3) << 3 |
                      breaks_run(columns, (Int)entry, 4) << 4;
    atomic_set_bits(violations, found & ~(Int)known_violations);
  }
}

// Converts offsets (stride = 1) or columns (stride = run_length) from entries to runs.
ITEM_KERNEL divide_by_run_length(Items items, IN(Int) from, Long stride, Long run_length, OUT(Int) to) {
  FOR_EACH (i, items) {
    to[i] = from[i * stride] / (Int)run_length;
  }
}
