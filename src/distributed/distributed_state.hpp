#pragma once

#include <variant>

#include "device/workspace.hpp"
#include "distributed/halo.hpp"
#include "distributed/row_split.hpp"
#include "sparsa/products/plan.hpp"

namespace sparsa::detail {
namespace distributed {

/// The diagonal or the off-diagonal block of a rank's rows. row_split.hpp has a diagram.
using RankBlock = std::variant<Plan, BlockMatrix, OperatorMatrix>;

/// The part of a DistributedMatrix that does not depend on its values.
struct Distribution {
  Distribution(const Communicator& communicator, int64_t row_blocks, RowSplit row_split, HaloBlocks blocks,
               const BlockOffsetFunction& get_row_offset, const BlockOffsetFunction& get_column_offset,
               const Device& device);

  Communicator communicator;
  Device device;
  EntrySplit entry_split;
  HaloBlocks halo_blocks;
  Halo halo;
  std::optional<VectorIndexSet> boundary;  ///< The rows of the off-diagonal block. nullopt if it has all local rows.
  Workspace boundary_elements;             ///< Scratch space for one vector element per boundary row.
  Range rows;                              ///< The rows that this rank owns, in scalar elements.
  Range columns;                           ///< The columns that this rank owns, in scalar elements.
  Shape shape;                             ///< The global shape.
};

}  // namespace distributed

struct DistributedState {
  std::shared_ptr<distributed::Distribution> distribution;
  distributed::RankBlock diagonal;
  distributed::RankBlock off_diagonal;
  int64_t nnz = 0;  ///< Summed over all ranks.
};

namespace distributed {

/// Returns `block` with the transposition and conjugation of `a` applied.
RankBlock orient_block(const RankBlock& block, const DistributedMatrix& a);

/// `reduce_block` returns one value per row of a block. For each row of `a` that this rank owns, returns the sum of
/// those values over the blocks, on any rank, that contain the row. Collective; must be called within `together`.
Array sum_over_blocks(const DistributedMatrix& a, const std::function<Array(const RankBlock&)>& reduce_block);

/// Returns this rank's part of `normal_block_diagonal(j, damping)`. `j` must be made from cells and not transposed.
/// Collective; must be called within `together`.
BlockMatrix compute_local_normal_blocks(const DistributedMatrix& j, const Array& damping, const Device& device);

/// Returns `a` with its block values converted to `type`, which each product with vectors of `type` would otherwise
/// repeat. A matrix of plans is returned unchanged.
DistributedMatrix convert_for_vector_type(const DistributedMatrix& a, Type type);

}  // namespace distributed
}  // namespace sparsa::detail
