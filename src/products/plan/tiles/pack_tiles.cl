// Packs EntryRuns into the format of multiply_tiles.cl. A slot is the index of a run in that format, before
// interleaving.
//
//   tile_runs, tile_chunks   the first run and the first chunk of each tile, followed by the totals
//   chunk_tiles              the tile of each chunk
//   chunk_bits, lane_bits    log2 of the runs per chunk and per lane
//   tiles                    the four fields of each Tile
#include "products/plan/values/interleave.cl"
#include "products/plan/values/sources.cl"

// Stores the start and end offset of the row that contains run tile * step, a candidate tile boundary.
ITEM_KERNEL find_boundary_rows(Items items, IN(Int) offsets, Long rows, Long step, OUT(Int) bounds) {
  FOR_EACH (tile, items) {
    Long row = 0;
    PARTITION_POINT(row, 0, rows, offsets[row + 1] <= step * tile);
    bounds[2 * tile] = offsets[row];
    bounds[2 * tile + 1] = offsets[MIN(row + 1, rows)];
  }
}

ITEM_KERNEL mark_row_ends(Items items, IN(Int) offsets, OUT(Byte) ends) {
  FOR_EACH (row, items) {
    ends[offsets[row + 1] - 1] = 1;
  }
}

// Counts the rows that end before each chunk. The extra last item stores the row count.
ITEM_KERNEL count_finished_rows(Items items, IN(Int) chunk_tiles, Long chunks, IN(Int) tile_chunks, IN(Int) tile_runs,
                                Long chunk_bits, IN(Int) offsets, Long rows, OUT(Int) chunk_rows) {
  FOR_EACH (chunk, items) {
    Long row = rows;
    if (chunk < chunks) {
      const Int tile = chunk_tiles[chunk];
      const Long run = tile_runs[tile] + ((chunk - tile_chunks[tile]) << chunk_bits);
      PARTITION_POINT(row, 0, rows, offsets[row + 1] <= run);
    }
    chunk_rows[chunk] = (Int)row;
  }
}

// Computes each slot's column, with the top bit set at a row end, and the sources of its values. A tile's padding
// repeats its last column, and follows its last row end, so the padding's sum is never stored.
ITEM_KERNEL fill_slots(Items items, IN(Int) chunk_tiles, IN(Int) tile_chunks, IN(Int) tile_runs, Long chunk_bits,
                       IN(Int) columns, IN(Byte) ends, IN(Int) run_sources, Long has_sources, Long run_length,
                       OUT(UInt) slot_columns, OUT(Int) sources) {
  FOR_EACH (slot, items) {
    const Int tile = chunk_tiles[slot >> chunk_bits];
    const Long run = tile_runs[tile] + slot - ((Long)tile_chunks[tile] << chunk_bits);
    const Int last = tile_runs[tile + 1] - 1;
    slot_columns[slot] = run <= last ? (UInt)columns[run] | (UInt)ends[run] << 31 : (UInt)columns[last];
    const Long source = run > last ? SOURCE_ZERO : has_sources ? run_sources[run] : run;
    for (Long j = 0; j < run_length; ++j)
      sources[slot * run_length + j] = (Int)(source < 0 ? source : source * run_length + j);
  }
}

// Returns the index of a slot's code after interleaving.
FUNCTION Long get_code_index(Long slot, Long lanes, Long lane_bits, Long packet) {
  return interleave_index(slot >> lane_bits, slot & ((1 << lane_bits) - 1), lanes, 1 << lane_bits, packet);
}

// Writes the codes of ColumnEncoding::direct.
ITEM_KERNEL write_direct_codes(Items items, IN(UInt) slot_columns, Long lanes, Long lane_bits, Long packet,
                               OUT(UInt) codes) {
  FOR_EACH (slot, items) {
    codes[get_code_index(slot, lanes, lane_bits, packet)] = slot_columns[slot];
  }
}

// Writes the codes of ColumnEncoding::range.
ITEM_KERNEL write_range_codes(Items items, IN(UInt) slot_columns, Long lanes, Long lane_bits, Long packet,
                              OUT(UShort) codes, IN(Int) chunk_tiles, Long chunk_bits, IN(Int) tiles) {
  FOR_EACH (slot, items) {
    const UInt column = slot_columns[slot];
    const UInt first = (UInt)tiles[4 * chunk_tiles[slot >> chunk_bits] + 2];
    codes[get_code_index(slot, lanes, lane_bits, packet)] = (UShort)((column - first) | column >> 31 << 15);
  }
}

// Writes the codes of ColumnEncoding::dictionary. dictionary.cl computes `representatives` and `block_indices`.
ITEM_KERNEL write_dictionary_codes(Items items, IN(UInt) slot_columns, Long lanes, Long lane_bits, Long packet,
                                   OUT(UShort) codes, IN(Int) representatives, IN(Int) block_indices, Long block_bits) {
  FOR_EACH (slot, items) {
    const UInt column = slot_columns[slot];
    const UInt local_column =
        (UInt)block_indices[representatives[slot]] << block_bits | (column & ((1U << block_bits) - 1));
    codes[get_code_index(slot, lanes, lane_bits, packet)] = (UShort)(local_column | column >> 31 << 15);
  }
}

// Decodes the row and column of every value, with one item per chunk. `encoding` is a ColumnEncoding: 0 for direct,
// which reads `codes32`, and 1 for dictionary or 2 for range, which read `codes16`.
ITEM_KERNEL locate_slots(Items items, IN(Int) tiles, Long tile_count, IN(Int) chunk_rows, IN_UNTYPED(UInt) codes32,
                         IN_UNTYPED(UShort) codes16, IN(Int) dictionary, Long encoding, Long run_length,
                         Long block_bits, Long lanes, Long lane_bits, Long packet, OUT(Int) rows, OUT(Int) columns) {
  FOR_EACH (chunk, items) {
    Long tile = 0;
    PARTITION_POINT(tile, 0, tile_count, tiles[4 * tile] + tiles[4 * tile + 1] <= chunk);
    const Int first_block = tiles[4 * tile + 2];
    Int row = chunk_rows[chunk];
    for (Long slot = chunk * lanes << lane_bits; slot < (chunk + 1) * lanes << lane_bits; ++slot) {
      const Long address = get_code_index(slot, lanes, lane_bits, packet);
      const UInt code = encoding == 0 ? codes32[address] : codes16[address];
      const Int column_bits = encoding == 0 ? 31 : 15;
      Int column = (Int)(code & ((1U << column_bits) - 1));
      if (encoding == 1) {
        column = dictionary[first_block + (column >> block_bits)] << block_bits | (column & ((1 << block_bits) - 1));
      }
      for (Long j = 0; j < run_length; ++j) {
        rows[slot * run_length + j] = row;
        columns[slot * run_length + j] = (Int)((encoding == 2 ? first_block : 0) + column * run_length + j);
      }
      row += (Int)(code >> column_bits);
    }
  }
}
