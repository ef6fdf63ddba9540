// Builds each tile's dictionary: the sorted list of the distinct blocks of 2^block_bits columns that it uses.
//
// Each tile has a hash table with two buckets per slot and linear probing. A bucket holds a slot index, or -1 if it is
// empty. The first slot to insert a block becomes the representative of that block in the tile. pack_tiles.cl describes
// the slots and the tile arrays.

FUNCTION UInt get_column_block(UInt column, Long block_bits) { return (column & 0x7fffffff) >> block_bits; }

// Returns the representative of the block of `slot`, and inserts `slot` if the block has none yet.
FUNCTION Int find_representative(GLOBAL Int* table, UInt table_size, GLOBAL const UInt* columns, Int slot,
                                 Long block_bits) {
  const UInt block = get_column_block(columns[slot], block_bits);
  for (UInt bucket = (UInt)((ULong)(block * 2654435761U) * table_size >> 32);;
       bucket = bucket + 1 == table_size ? 0 : bucket + 1) {
    Int stored_slot = atomic_read_int(table + bucket);
    if (stored_slot < 0) stored_slot = atomic_cas_int(table + bucket, -1, slot);
    if (stored_slot < 0) return slot;
    if (get_column_block(columns[stored_slot], block_bits) == block) return stored_slot;
  }
}

// Finds the representative of every slot. `tables` must be filled with -1.
ITEM_KERNEL find_representatives(Items items, IN(UInt) columns, IN(Int) chunk_tiles, IN(Int) tile_chunks,
                                 Long chunk_bits, Long block_bits, OUT(Int) tables, OUT(Int) representatives,
                                 OUT(Int) is_representative) {
  FOR_EACH (slot, items) {
    const Int tile = chunk_tiles[slot >> chunk_bits];
    const UInt table_size = (UInt)(tile_chunks[tile + 1] - tile_chunks[tile]) << (chunk_bits + 1);
    GLOBAL Int* table = tables + ((Long)tile_chunks[tile] << (chunk_bits + 1));
    const Int representative = find_representative(table, table_size, columns, (Int)slot, block_bits);
    representatives[slot] = representative;
    is_representative[slot] = representative == slot;
  }
}

// Finds each tile's offset in the dictionary. `representative_ranks` is the exclusive scan of is_representative.
ITEM_KERNEL find_tile_blocks(Items items, IN(Int) tile_chunks, Long chunk_bits, IN(Int) representative_ranks,
                             OUT(Int) tile_blocks) {
  FOR_EACH (tile, items) {
    tile_blocks[tile] = representative_ranks[(Long)tile_chunks[tile] << chunk_bits];
  }
}

// Makes a (tile, block) key per representative. Sorting the keys makes the dictionary independent of which slots won
// the races to insert.
ITEM_KERNEL make_block_keys(Items items, IN(Int) representative_slots, IN(UInt) columns, IN(Int) chunk_tiles,
                            Long chunk_bits, Long block_bits, Long key_shift, OUT(Long) keys) {
  FOR_EACH (i, items) {
    const Int slot = representative_slots[i];
    keys[i] = (Long)chunk_tiles[slot >> chunk_bits] << key_shift | get_column_block(columns[slot], block_bits);
  }
}

// Writes the dictionary from the sorted keys, and each block's index within its tile at the block's representative
// slot.
ITEM_KERNEL write_dictionary(Items items, IN(Long) keys, IN(Int) order, IN(Int) representative_slots,
                             IN(Int) tile_blocks, Long key_shift, OUT(Int) dictionary, OUT(Int) block_indices) {
  FOR_EACH (i, items) {
    const Long tile = keys[i] >> key_shift;
    dictionary[i] = (Int)(keys[i] - (tile << key_shift));
    block_indices[representative_slots[order[i]]] = (Int)i - tile_blocks[tile];
  }
}

// Counts the distinct blocks in windows of 2^window_bits runs that start `spacing` apart. Each window has 32 counters,
// to reduce atomic contention.
ITEM_KERNEL count_sampled_blocks(Items items, IN(UInt) columns, Long spacing, Long window_bits, Long block_bits,
                                 OUT(Int) tables, OUT(Int) counts) {
  FOR_EACH (item, items) {
    const Long window = item >> window_bits;
    const Int run = (Int)(window * spacing + item - (window << window_bits));
    if (find_representative(tables + (window << (window_bits + 1)), 2U << window_bits, columns, run, block_bits) ==
        run) {
      atomic_add_int(counts + window * 32 + item % 32, 1);
    }
  }
}
