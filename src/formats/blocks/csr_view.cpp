#include "device/primitives/primitives.hpp"
#include "device/staging.hpp"
#include "formats/blocks/block_structure.hpp"
#include "formats/checks.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {
namespace detail {

Matrix expand_blocks(const BlockMatrix& a, const Device& device) {
  BlockStructure structure = a.structure().to(device);
  if (a.is_transposed())
    structure = {structure.column_starts, structure.row_starts, to_csr(transposed(structure.cells))};
  const Matrix& cells = structure.cells;
  const int64_t row_count = a.shape().rows;
  const Type position_type = index_type_for(a.values().size());
  const Program program(device, kernels::expand_cells, {{{"Position", position_type}}});

  const Array width_prefix_sums = Array::uninitialized(Type::int64, cells.nnz() + 1, device);
  program.for_each("compute_cell_widths", cells.nnz(), cells.columns(), structure.column_starts, width_prefix_sums);
  exclusive_scan(width_prefix_sums);
  const Array offsets = Array::uninitialized(position_type, row_count + 1, device);
  program.for_each("compute_row_lengths", row_count, expand_offsets(structure.row_starts, row_count, Type::int32),
                   cells.offsets(), width_prefix_sums, offsets);
  exclusive_scan(offsets);

  const Array columns = Array::uninitialized(Type::int32, a.nnz(), device);
  const Array value_offsets = Array::uninitialized(position_type, a.nnz(), device);
  const int64_t items_per_cell = get_items_per_cell(device);
  program.for_each("expand_cells", cells.nnz() * items_per_cell, items_per_cell, structure.cell_rows(), cells.columns(),
                   structure.positions(), a.is_transposed(), structure.row_starts, structure.column_starts,
                   cells.offsets(), width_prefix_sums, offsets, columns, value_offsets);
  return Matrix({Format::csr, a.shape(), offsets, columns, {}, value_offsets, false, Sortedness::unique});
}

}  // namespace detail

CsrView::CsrView(const BlockMatrix& a, const Device& device) : matrix_(detail::expand_blocks(a, device)) {
  detail::MatrixParts parts = matrix_.parts();
  permutation_ = detail::make_filled_array(parts.ids.type(), a.values().size(), 0xff, device);
  detail::Program(device, detail::kernels::expand_cells, {{{"Position", permutation_.type()}}})
      .for_each("invert_value_offsets", a.nnz(), parts.ids, permutation_);
  parts.ids = Array().to(device);
  parts.values = Array::uninitialized(a.type(), a.nnz(), device);
  parts.is_conjugated = a.is_conjugated();
  matrix_ = Matrix(std::move(parts));
  update_values(a.values().to(a.device()));
}

void CsrView::update_values(const Array& values) {
  detail::check_new_values(values, matrix_.type(), permutation_.size());
  const Device& device = matrix_.device();
  const detail::Program program(device, detail::kernels::scatter,
                                {{{"Element", values.type()}, {"Position", permutation_.type()}}});
  detail::upload_in_chunks(values.overlaps(matrix_.values()) ? values.copy(device) : values, device,
                           [&](const Array& chunk, std::int64_t first) {
                             program.for_each("scatter", chunk.size(), chunk, permutation_.slice(first, chunk.size()),
                                              matrix_.values());
                           });
}

}  // namespace sparsa
