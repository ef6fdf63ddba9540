// Partitions CSR into tiles of equal work, where an entry counts as 1 and a row as 1/4.
//
//   tile_starts:  | row, entry | row, entry | ... | rows, entries |
//   split_rows:   | row, first tile, last tile | ...
//
// A tile stores the rows from its start row up to, but excluding, the start row of the next tile. A boundary that falls
// fewer than `slack` entries into a row moves back to the start of that row; any other boundary splits the row.

// Finds the start of each tile by binary search. `step` is the work per tile.
ITEM_KERNEL find_tile_starts(Items items, IN(Offset) offsets, Long rows, Long step, Long slack, OUT(Long) tile_starts) {
  FOR_EACH (tile, items) {
    const Long work = tile * step;
    Long row = 0;
    PARTITION_POINT(row, 0, rows, tile > 0 && offsets[row + 1] + (row + 1) / 4 <= work);
    const Long entry = row < rows ? MIN(work - row / 4, offsets[row + 1]) : offsets[rows];
    tile_starts[2 * tile] = row;
    tile_starts[2 * tile + 1] = entry - offsets[row] < slack ? offsets[row] : entry;
  }
}

// Flags each tile that contains the end of a row that began in an earlier tile.
ITEM_KERNEL flag_split_rows(Items items, IN(Offset) offsets, IN(Long) tile_starts, OUT(Int) flags) {
  FOR_EACH (tile, items) {
    const Long row = tile_starts[2 * tile];
    flags[tile] = tile_starts[2 * tile + 2] > row && tile_starts[2 * tile + 1] > offsets[row];
  }
}

// Writes, for each split row, the row and the range [first, last) of the tiles that produce a carry for it.
ITEM_KERNEL describe_split_rows(Items items, IN(Long) tile_starts, IN(Int) last_tiles, OUT(Long) split_rows) {
  FOR_EACH (split, items) {
    const Long last = last_tiles[split];
    const Long row = tile_starts[2 * last];
    Long first = 0;
    PARTITION_POINT(first, 0, last, tile_starts[2 * first + 2] < row);
    split_rows[3 * split] = row;
    split_rows[3 * split + 1] = first;
    split_rows[3 * split + 2] = last;
  }
}
