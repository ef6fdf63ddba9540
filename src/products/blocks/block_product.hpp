// Internal interface of the products with a BlockMatrix J. A cell is a dense, row-major block of J at the intersection
// of a row block and a column block.
#pragma once

#include "formats/blocks/block_structure.hpp"
#include "products/product.hpp"

namespace sparsa::detail::block_products {

/// Which product to compute: Jx (`forward`), J'x (`transpose`) or (J'J + D²) x (`normal`).
enum class BlockProductMode : std::uint8_t { forward, transpose, normal };

/// The validated arguments of a block product. In `normal` mode, J' is the conjugate transpose.
struct BlockProduct : Product {
  BlockProductMode mode;
  const Array& values;   ///< The values of J, converted to the type of the vectors.
  const Array& damping;  ///< The diagonal of D, contiguous. Empty if D = 0.

  [[nodiscard]] bool is_damped() const { return damping.size() > 0; }
};

/// Both back ends build a schedule on the first call with `structure`, and cache it in the structure.
void multiply_blocks_on_cpu(const BlockStructure& structure, const BlockProduct& product);
void multiply_blocks_on_gpu(const BlockStructure& structure, const BlockProduct& product);

/// Computes y += D² x, where `damping` is the diagonal of D. Does nothing if `damping` is empty.
void add_damping(const Array& damping, const Array& x, const Array& y);

/// Typed host pointers to the arrays of a BlockStructure, which is copied to the host if necessary.
struct HostBlockStructure {
  explicit HostBlockStructure(const BlockStructure& source) : structure(source.to(Device())) {}

  [[nodiscard]] int32_t height(int64_t block) const { return row_starts[block + 1] - row_starts[block]; }
  [[nodiscard]] int32_t width(int64_t block) const { return column_starts[block + 1] - column_starts[block]; }

  BlockStructure structure;
  Shape block_counts = structure.cells.shape();  ///< The numbers of row blocks and column blocks.
  const int32_t* row_starts = structure.row_starts.data<int32_t>();
  const int32_t* column_starts = structure.column_starts.data<int32_t>();
  const int32_t* offsets = structure.cells.offsets().data<int32_t>();
  const int32_t* columns = structure.cells.columns().data<int32_t>();
  const int64_t* positions = structure.positions().data<int64_t>();
};

}  // namespace sparsa::detail::block_products
