#include "formats/blocks/block_structure.hpp"

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail {

BlockStructure::BlockStructure(Array row_starts, Array column_starts, const Matrix& cells)
    : row_starts(std::move(row_starts)), column_starts(std::move(column_starts)), cells(cells) {
  shape = {read_index(this->row_starts, cells.shape().rows), read_index(this->column_starts, cells.shape().columns)};
  nnz = counts_to_offsets(compute_cell_sizes(cell_rows(), cells.columns(), this->row_starts, this->column_starts));
}

std::shared_ptr<const BlockStructure> BlockStructure::diagonal(const Array& starts) {
  const int64_t block_count = starts.size() - 1;
  const Array offsets = make_sequence(block_count + 1, 1, Type::int32, starts.device());
  const Array indices = offsets.slice(0, block_count);
  const Array positions = compute_cell_sizes(indices, indices, starts, starts);
  exclusive_scan(positions);
  const Matrix cells({Format::csr,
                      {block_count, block_count},
                      offsets,
                      indices,
                      {},
                      positions.slice(0, block_count),
                      false,
                      Sortedness::unique});
  return std::make_shared<BlockStructure>(starts, starts, cells);
}

BlockStructure BlockStructure::to(const Device& device) const {
  BlockStructure result = *this;
  result.row_starts = row_starts.to(device);
  result.column_starts = column_starts.to(device);
  result.cells = cells.to(device);
  return result;
}

Array BlockStructure::cell_rows() const { return expand_offsets(cells.offsets(), cells.nnz(), Type::int32); }

Array compute_cell_sizes(const Array& rows, const Array& columns, const Array& row_starts, const Array& column_starts) {
  Array sizes = Array::uninitialized(Type::int64, rows.size() + 1, rows.device());
  Program(rows.device(), kernels::cells)
      .for_each("compute_cell_sizes", rows.size(), rows, columns, row_starts, column_starts, sizes);
  return sizes;
}

void require_untransposed(const BlockMatrix& a, std::string_view operation) {
  if (a.is_transposed() || a.is_conjugated()) {
    fail("{}: the BlockMatrix must not be transposed or conjugated", operation);
  }
}

Array validate_vector(const Array& vector, int64_t size, Type type, const Device& device,
                      std::string_view description) {
  if (vector.size() != size) fail("{} must have {} elements, got {}", description, size, vector.size());
  if (promote(vector.type(), type) != type)
    fail("{} is {}, not {}", description, name_of(vector.type()), name_of(type));
  const Array on_device = vector.to(device);
  return on_device.type() == type && on_device.stride() == 1 ? on_device : converted(on_device, type);
}

Array make_sequence(int64_t count, int64_t step, Type type, const Device& device) {
  const Array sequence = Array::uninitialized(Type::int64, count, device);
  Program(device, kernels::cells).for_each("fill_sequence", count, step, sequence);
  return type == Type::int64 ? sequence : converted(sequence, type);
}

}  // namespace sparsa::detail
