// Encodes the source map that source_map.cl describes. The input `sources` are entry indices in the row-major order of
// a RowPartition; the encoded map holds indices into the matrix's original value array.
#include "products/plan/values/source_map.cl"

// Converts an entry index within the partition to an index into the original value array.
FUNCTION Long get_value_index(Int source, Long first_entry, GLOBAL const Position* order, Long reordered) {
  return reordered ? order[first_entry + source] : first_entry + source;
}

// Returns the new size of the stream. The sizing pass only counts the byte.
FUNCTION Int append_byte(GLOBAL Byte* opcodes, Int size, Long is_write_pass, Long byte) {
  if (is_write_pass) opcodes[size] = (Byte)byte;
  return size + 1;
}

typedef struct {
  Int size;        // The bytes emitted so far.
  Int run_length;  // The consecutive sources that are not emitted yet.
  Long next;       // The source that would extend the run.
} SourceWriter;

// Encodes the next slot. `source` is an index into the original value array, or a constant of sources.cl.
FUNCTION void append_source(SourceWriter* writer, GLOBAL Byte* opcodes, Long is_write_pass, Long source) {
  const Long gap = source >= 0 ? source - writer->next : 0;
  if (source >= 0) writer->next = source + 1;
  if (source >= 0 && gap == 0) {
    ++writer->run_length;
    return;
  }
  Int size =
      writer->run_length > 0 ? append_byte(opcodes, writer->size, is_write_pass, writer->run_length - 1) : writer->size;
  if (source < 0) {
    size = append_byte(opcodes, size, is_write_pass, source == SOURCE_ZERO ? OPCODE_ZERO : OPCODE_ONE);
  } else if (gap > 0 && gap <= OPCODE_ZERO - OPCODE_GAP) {
    size = append_byte(opcodes, size, is_write_pass, OPCODE_GAP + gap - 1);
  } else {
    Int bytes = 2;
    while ((gap < 0 ? ~gap : gap) >> (8 * bytes - 1) != 0) ++bytes;
    size = append_byte(opcodes, size, is_write_pass, OPCODE_JUMP + bytes - 2);
    while (--bytes >= 0) size = append_byte(opcodes, size, is_write_pass, gap >> (8 * bytes));
  }
  writer->size = size;
  writer->run_length = 0;
}

// Each thread reads its own contiguous range, so it loads a whole 32-byte sector at once: the sector would be evicted
// from the cache between separate loads.
#define BATCH 8

// Encodes one segment per item. The sizing pass stores each segment's byte count in `segment_starts`. After a prefix
// sum over those counts, the write pass fills `all_opcodes`.
ITEM_KERNEL encode_sources(Items items, IN(Int) sources, Long slots, Long first_entry, IN(Position) order,
                           Long reordered, Long is_write_pass, OUT(Long) segment_starts, OUT(Byte) all_opcodes) {
  FOR_EACH (segment, items) {
    GLOBAL Byte* opcodes = is_write_pass ? all_opcodes + segment_starts[segment] : all_opcodes;
    const Long end = MIN((segment + 1) * SEGMENT_SLOTS, slots);
    SourceWriter writer = {0, 0, 0};
    for (Long first = segment * SEGMENT_SLOTS; first < end; first += BATCH) {
      Long batch[BATCH];
      UNROLL
      for (Int k = 0; k < BATCH; ++k) batch[k] = sources[MIN(first + k, end - 1)];
      UNROLL
      for (Int k = 0; k < BATCH; ++k) {
        if (batch[k] >= 0) batch[k] = get_value_index((Int)batch[k], first_entry, order, reordered);
      }
      UNROLL
      for (Int k = 0; k < BATCH; ++k) {
        if (first + k < end) append_source(&writer, opcodes, is_write_pass, batch[k]);
      }
    }
    const Int size =
        writer.run_length > 0 ? append_byte(opcodes, writer.size, is_write_pass, writer.run_length - 1) : writer.size;
    if (!is_write_pass) segment_starts[segment] = size;
  }
}

// Converts entry indices within the partition to indices into the original value array.
ITEM_KERNEL locate_sources(Items items, IN(Int) sources, Long first_entry, IN(Position) order, Long reordered,
                           OUT(Long) positions) {
  FOR_EACH (i, items) {
    positions[i] = get_value_index(sources[i], first_entry, order, reordered);
  }
}

// Scatters the row and column of each slot to its entry's index in the original value array.
ITEM_KERNEL unpack_coordinates(Items items, IN(Byte) opcodes, IN(Long) segment_starts, Long slots, Long item_bits,
                               IN(Int) slot_rows, IN(Int) slot_columns, Long first_row, OUT(Position) rows,
                               OUT(Int) columns) {
  FOR_EACH (item, items) {
    Long source = 0;
    FOR_EACH_SLOT (item) {
      if (source < 0) continue;
      rows[source] = (Position)(first_row + slot_rows[slot]);
      columns[source] = slot_columns[slot];
    }
  }
}
