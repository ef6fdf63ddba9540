// Assembles an OperatorMatrix into scalar CSR.
//
// Every block is height x width and has the same pattern, stored as CSR over its nonzero elements: `element_offsets`,
// `element_rows` and `element_columns`. Element e is the sum of coefficients[t] * factor[term_factors[t]] over t in
// [term_offsets[e], term_offsets[e + 1]).
//
// `offsets`, `rows` and `columns` describe the graph. Result row r * height + i holds row i of each block in graph row
// r, in the order of the graph's entries.

// Computes the CSR offsets of the result. There is one work item per row, and one for the final offset.
ITEM_KERNEL compute_row_offsets(Items items, IN(Long) offsets, Long height, IN(Int) element_offsets,
                                OUT(Long) result_offsets) {
  FOR_EACH (row, items) {
    const Long r = row / height;
    const Long i = row % height;
    const Long offset_in_block_row = i == 0 ? 0 : (offsets[r + 1] - offsets[r]) * element_offsets[i];
    result_offsets[row] = offsets[r] * element_offsets[height] + offset_in_block_row;
  }
}

// Computes one result entry per work item, which is a pair of a graph entry and a block element. The `factor_count`
// factors of a graph entry start at factors[entry_ids[entry] * factor_count].
ITEM_KERNEL assemble_elements(Items items, IN(Long) offsets, IN(Long) rows, IN(Long) columns, IN(Long) entry_ids,
                              Long height, Long width, IN(Int) element_offsets, IN(Int) element_rows,
                              IN(Int) element_columns, IN(Int) term_offsets, IN(Int) term_factors,
                              IN(Value) coefficients, Long factor_count, IN(Value) factors, OUT(Index) result_columns,
                              OUT(Value) result_values) {
  const Long element_count = element_offsets[height];
  FOR_EACH (item, items) {
    const Long entry = item / element_count;
    const Long element = item % element_count;
    const Long first_entry = offsets[rows[entry]];
    const Long first_element = element_offsets[element_rows[element]];
    const Long row_length = element_offsets[element_rows[element] + 1] - first_element;
    const Long result_index = first_entry * element_count + (offsets[rows[entry] + 1] - first_entry) * first_element +
                              (entry - first_entry) * row_length + element - first_element;
    Value sum = 0;
    for (Int t = term_offsets[element]; t < term_offsets[element + 1]; ++t) {
      sum += coefficients[t] * factors[entry_ids[entry] * factor_count + term_factors[t]];
    }
    result_columns[result_index] = (Index)(columns[entry] * width + element_columns[element]);
    result_values[result_index] = sum;
  }
}
