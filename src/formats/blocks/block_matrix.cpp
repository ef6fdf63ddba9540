#include "sparsa/formats/block_matrix.hpp"

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/blocks/block_structure.hpp"
#include "formats/checks.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {

using detail::BlockStructure;
using detail::fail;
using std::int64_t;

/// The value array that a BlockMatrix shares with its copies, transposes and column ranges.
struct detail::BlockValues {
  Array array;
  bool is_owned;  ///< False while `array` is the caller's, which must not be written.
};

BlockMatrix::BlockMatrix(std::shared_ptr<const BlockStructure> structure, const Array& values)
    : device_(values.device()),
      structure_(std::move(structure)),
      values_(std::make_shared<detail::BlockValues>(detail::BlockValues{values, true})) {}

BlockMatrix::BlockMatrix(const Array& row_sizes, const Array& column_sizes, const Cells& cells, const Array& values)
    : BlockMatrix(BlockStructure::from_cells(row_sizes, column_sizes, cells, values), values) {
  values_->is_owned = false;
}

BlockMatrix BlockMatrix::bsr(Shape shape, Shape block, const Array& offsets, const Array& columns,
                             const Array& values) {
  if (block.rows < 1 || block.columns < 1 || std::max(block.rows, block.columns) >= INT32_MAX ||
      shape.rows % block.rows != 0 || shape.columns % block.columns != 0) {
    fail("bsr: blocks of {} x {} do not tile a {} x {} matrix", block.rows, block.columns, shape.rows, shape.columns);
  }
  const int64_t block_size = block.rows * block.columns;
  if (values.size() % block_size != 0 || values.size() / block_size != columns.size()) {
    fail("bsr: values has {} elements, which does not match {} blocks of {} x {}", values.size(), columns.size(),
         block.rows, block.columns);
  }
  const Device& device = values.device();
  const Shape grid{shape.rows / block.rows, shape.columns / block.columns};
  const Matrix coo = to_coo(Matrix::csr(grid, offsets.to(device), columns.to(device)));
  const auto broadcast = [&](int64_t value, int64_t count) {
    return Array::copy_of({value}, device).slice(0, count, 0);
  };
  return {broadcast(block.rows, grid.rows),
          broadcast(block.columns, grid.columns),
          {coo.rows(), coo.columns(), detail::make_sequence(coo.nnz(), block_size, Type::int64, device)},
          values};
}

Shape BlockMatrix::shape() const { return oriented(structure_->shape); }

int64_t BlockMatrix::nnz() const { return structure_->nnz; }
int64_t BlockMatrix::cell_count() const { return structure_->cells.nnz(); }
const Array& BlockMatrix::values() const { return values_->array; }

int64_t BlockMatrix::nbytes() const {
  return values().nbytes() + structure_->cells.nbytes() + structure_->row_starts.nbytes() +
         structure_->column_starts.nbytes();
}

BlockMatrix BlockMatrix::to(const Device& device) const {
  BlockMatrix result = *this;
  result.device_ = device;
  if (device.shares_memory_with(device_)) return result;
  result.structure_ = std::make_shared<BlockStructure>(structure_->to(device));
  result.values_ = std::make_shared<detail::BlockValues>(detail::BlockValues{values().to(device_).copy(device), true});
  return result;
}

BlockMatrix BlockMatrix::column_blocks(int64_t first, int64_t end) const {
  detail::require_untransposed(*this, "column_blocks");
  const BlockStructure full = structure_->to(device_);
  const int64_t block_count = full.cells.shape().columns;
  if (first < 0 || first > end || end > block_count) {
    fail("column_blocks: expected 0 <= first <= end <= {}, got first = {}, end = {}", block_count, first, end);
  }
  const Array block_indices = detail::make_sequence(end, 1, Type::int32, device_).slice(first, end - first);
  const Array starts = Array::uninitialized(Type::int32, block_indices.size() + 1, device_);
  detail::Program(device_, detail::kernels::cells)
      .for_each("add_scalar", starts.size(), full.column_starts.slice(first, starts.size()),
                -detail::read_index(full.column_starts, first), starts);
  BlockMatrix submatrix = *this;
  submatrix.structure_ = std::make_shared<BlockStructure>(
      full.row_starts, starts, to_csr(transposed(take_rows(transposed(full.cells), block_indices))));
  return submatrix;
}

void BlockMatrix::update_values(const Array& values) {
  detail::check_new_values(values, type(), this->values().size());
  if (values_->is_owned) return values_->array.to(device_).assign(values);
  *values_ = {values.copy(device_), true};
}

void BlockMatrix::scale_columns(const Array& factors) {
  detail::require_untransposed(*this, "scale_columns");
  const Array device_factors =
      detail::validate_vector(factors, shape().columns, type(), device_, "scale_columns: factors");
  const BlockStructure structure = structure_->to(device_);
  if (!values_->is_owned || device_factors.overlaps(values())) *values_ = {values().to(device_).copy(device_), true};
  const int64_t items_per_cell = detail::get_items_per_cell(device_);
  detail::Program(device_, detail::kernels::scale_cells, {{{"Value", type()}}})
      .for_each("scale_columns", cell_count() * items_per_cell, items_per_cell, structure.cell_rows(),
                structure.cells.columns(), structure.positions(), structure.row_starts, structure.column_starts,
                device_factors, values());
  device_.synchronize();
}

BlockMatrix with_value_type(const BlockMatrix& a, Type type) {
  if (type == a.type()) return a;
  if (!is_floating(type)) fail("with_value_type: a BlockMatrix cannot hold {}", name_of(type));
  BlockMatrix result(a.structure_, with_value_type(a.values().to(a.device()), type));
  result.is_transposed_ = a.is_transposed_;
  result.is_conjugated_ = a.is_conjugated_ && is_complex(type);
  return result;
}

}  // namespace sparsa
