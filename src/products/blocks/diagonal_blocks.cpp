// The blocks on the diagonal of a square matrix, and their inverses.
#include <algorithm>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/checks.hpp"
#include "formats/derived_cache.hpp"
#include "formats/entries.hpp"
#include "products/blocks/block_product.hpp"
#include "sparsa/products/blocks.hpp"

namespace sparsa {
namespace detail::block_products {
namespace {

Program get_diagonal_block_program(const Device& device, Type type) {
  return {device, kernels::diagonal_blocks, {{{"Scalar", type}}}};
}

/// Caches the structure of a matrix's block diagonal, so that all results share one product schedule.
struct CachedBlockDiagonal {
  CachedBlockDiagonal(const BlockStructure& blocks, const Program& program) {
    const Array flags = Array::uninitialized(Type::int32, blocks.row_starts.size(), blocks.device());
    const bool has_equal_block_counts = blocks.row_starts.size() == blocks.column_starts.size();
    if (has_equal_block_counts)
      program.for_each("flag_unequal", flags.size(), blocks.row_starts, blocks.column_starts, flags);
    if (!has_equal_block_counts || find_first_out_of_range(flags, 1)) {
      fail(
          "block_diagonal: the row blocks and the column blocks must have the same sizes, but those of a ({} row "
          "blocks, {} column blocks) differ",
          blocks.row_starts.size() - 1, blocks.column_starts.size() - 1);
    }
    structure = BlockStructure::diagonal(blocks.row_starts);
  }

  std::shared_ptr<const BlockStructure> structure;
};

}  // namespace
}  // namespace detail::block_products

using detail::fail;
using std::int64_t;

Array diagonal(const BlockMatrix& a) {
  const detail::BlockStructure blocks = a.structure().to(a.device());
  Array elements = Array::uninitialized(a.type(), std::min(a.shape().rows, a.shape().columns), a.device());
  detail::block_products::get_diagonal_block_program(a.device(), a.type())
      .for_each("copy_diagonal", elements.size(),
                detail::expand_offsets(blocks.row_starts, blocks.shape.rows, Type::int32), blocks.row_starts,
                blocks.column_starts, blocks.cells.offsets(), blocks.cells.columns(), blocks.positions(),
                a.is_conjugated(), a.values(), elements);
  return elements;
}

BlockMatrix block_diagonal(const BlockMatrix& a) {
  using namespace detail::block_products;
  const Device& device = a.device();
  const detail::BlockStructure blocks = a.structure().to(device);
  const detail::Program program = get_diagonal_block_program(device, a.type());
  const auto& diagonal = blocks.cells.derived().get<CachedBlockDiagonal>(blocks, program).structure;
  const Array values = Array::uninitialized(a.type(), diagonal->nnz, device);
  const int64_t rows = a.shape().rows;
  program.for_each("copy_diagonal_cells", rows, detail::expand_offsets(blocks.row_starts, rows, Type::int32),
                   blocks.row_starts, blocks.cells.offsets(), blocks.cells.columns(), blocks.positions(),
                   a.is_transposed(), a.is_conjugated(), a.values(), diagonal->positions(), values);
  return {diagonal, values};
}

BlockMatrix block_diagonal(const Matrix& a, int64_t block_size) {
  const auto [rows, columns] = a.shape();
  if (rows != columns || rows >= INT32_MAX || block_size < 1) {
    fail(
        "block_diagonal: a must be square with fewer than 2^31 - 1 rows and block_size must be >= 1, got shape {} x {} "
        "and block_size {}",
        rows, columns, block_size);
  }
  const int64_t size = std::clamp<int64_t>(rows, 1, block_size);
  const Device& device = a.device();
  const Array starts = detail::make_sequence(detail::divide_up(rows, size) + 1, size, Type::int32, device);
  starts.slice(starts.size() - 1, 1).assign(Array::copy_of({static_cast<std::int32_t>(rows)}));
  const auto diagonal = detail::BlockStructure::diagonal(starts);
  const Type type = is_floating(a.type()) ? a.type() : Type::float64;
  const Matrix band = resolved(with_value_type(detail::extract_band(a, 1 - size, size - 1, Ids::drop), type));
  const Matrix coo = with_index_type(to_coo(merged(band, Ids::drop), EntryOrder::stored), Type::int32);
  const Array values = Array::zeros(type, diagonal->nnz, device);
  detail::block_products::get_diagonal_block_program(device, type)
      .for_each("scatter_diagonal_entries", coo.nnz(), coo.rows(), coo.columns(), coo.values(), size, rows, values);
  return {diagonal, values};
}

BlockMatrix inverse_block_diagonal(const BlockMatrix& a) {
  BlockMatrix inverse = block_diagonal(a);
  const detail::BlockStructure& blocks = inverse.structure();
  const Array flags = Array::uninitialized(Type::int32, inverse.cell_count(), a.device());
  if (const int64_t max_size = detail::find_max_segment_length(blocks.row_starts); max_size > max_inverted_block_size) {
    fail("inverse_block_diagonal: a diagonal block must have at most {} rows, got {}", max_inverted_block_size,
         max_size);
  }
  detail::block_products::get_diagonal_block_program(a.device(), a.type())
      .for_each("invert_blocks", flags.size(), blocks.row_starts, blocks.positions(),
                Array::uninitialized(Type::int32, a.shape().rows, a.device()), inverse.values(), flags);
  if (const auto block = detail::find_first_out_of_range(flags, 1)) {
    fail("inverse_block_diagonal: block {}, from row {}, is singular or not finite", *block,
         detail::read_index(blocks.row_starts, *block));
  }
  return inverse;
}

}  // namespace sparsa
