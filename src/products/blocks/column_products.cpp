// The diagonal and the block diagonal of J'J + D².
#include "device/primitives/primitives.hpp"
#include "formats/blocks/block_structure.hpp"
#include "formats/derived_cache.hpp"
#include "sparsa/formats/convert.hpp"
#include "sparsa/products/blocks.hpp"

namespace sparsa {
namespace detail::block_products {
namespace {

/// The cells of a structure in CSC order. Also caches the structure of the block diagonal, so that all results share
/// one product schedule.
struct CellsByColumn {
  CellsByColumn(const BlockStructure& structure, const Program& program)
      : diagonal(BlockStructure::diagonal(structure.column_starts)) {
    const Matrix csc = to_csc(structure.cells);
    offsets = csc.offsets();
    positions = csc.ids();
    heights = Array::uninitialized(Type::int32, csc.nnz(), csc.device());
    program.for_each("compute_cell_heights", csc.nnz(), csc.rows(), structure.row_starts, heights);
    csc.device().synchronize();  // Later calls may run on other streams.
  }

  std::shared_ptr<const BlockStructure> diagonal;
  Array offsets;
  Array positions;
  Array heights;
};

struct NormalDiagonal {
  std::shared_ptr<const BlockStructure> diagonal;
  Array sums;
};

/// Computes the diagonal blocks of J'J + D² if `is_full_block`, and otherwise only the diagonal.
NormalDiagonal compute_normal_diagonal(const BlockMatrix& j, const Array& damping_argument, bool is_full_block,
                                       const std::string& operation) {
  require_untransposed(j, operation);
  const Device& device = j.device();
  const int64_t columns = j.shape().columns;
  const bool is_damped = damping_argument.type() != Type::none;
  const Array damping =
      is_damped ? validate_vector(damping_argument, columns, j.type(), device, operation + ": damping") : Array();
  const BlockStructure structure = j.structure().to(device);
  const Program program(device, kernels::column_products, {{{"Scalar", j.type()}}});
  const auto& [diagonal, offsets, positions, heights] =
      structure.cells.derived().get<CellsByColumn>(structure, program);
  const Array& starts = structure.column_starts;

  const Array partial_starts = Array::uninitialized(Type::int64, starts.size(), device);
  program.for_each("count_partials", starts.size() - 1, is_full_block, offsets, starts, partial_starts);
  const Array partials = Array::uninitialized(j.type(), counts_to_offsets(partial_starts), device);
  program.for_each("sum_chunks", partials.size(), is_full_block,
                   expand_offsets(partial_starts, partials.size(), Type::int32), partial_starts, offsets, starts,
                   heights, positions, j.values(), partials);
  const Array sums = Array::uninitialized(j.type(), is_full_block ? diagonal->nnz : columns, device);
  program.for_each("sum_partials", columns, is_full_block, expand_offsets(starts, columns, Type::int32), partial_starts,
                   starts, partials, is_damped, damping, diagonal->positions(), sums);
  return {diagonal, sums};
}

}  // namespace
}  // namespace detail::block_products

Array squared_column_norms(const BlockMatrix& j) {
  return detail::block_products::compute_normal_diagonal(j, {}, false, "squared_column_norms").sums;
}

BlockMatrix normal_block_diagonal(const BlockMatrix& j, const Array& damping) {
  const auto [diagonal, sums] =
      detail::block_products::compute_normal_diagonal(j, damping, true, "normal_block_diagonal");
  return {diagonal, sums};
}

}  // namespace sparsa
