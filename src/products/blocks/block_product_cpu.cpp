// Block products on the CPU. The row blocks are divided into contiguous ranges with similar numbers of nonzeros, which
// run in parallel. For J'x, each range accumulates into a private region of scratch memory, with one partial sum per
// column that it uses, and a PartialSumReducer adds the regions. The ranges depend only on the structure, so the result
// is bitwise independent of the number of threads.
#include <algorithm>

#include "core/parallel.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/derived_cache.hpp"
#include "products/blocks/host_cells.hpp"
#include "products/blocks/partial_sum_reducer.hpp"
#include "products/host_arithmetic.hpp"

namespace sparsa::detail::block_products {
namespace {

constexpr int64_t max_block_row_ranges = 64;

/// The row ranges and cell descriptors of one structure.
class HostBlockSchedule {
 public:
  explicit HostBlockSchedule(const BlockStructure& structure)
      : row_starts_(structure.row_starts), offsets_(structure.cells.offsets()) {
    const HostBlockStructure blocks(structure);
    const int64_t range_count = std::clamp<int64_t>(structure.nnz / (4 * min_nnz_for_threads), 1, max_block_row_ranges);
    PartialSumReducer::IndexMap partials;
    // The most recent scratch offset of each column block. An offset below that of the current range belongs to an
    // earlier range.
    std::vector<int32_t> column_offsets(blocks.block_counts.columns, -1);
    int64_t nonzero_count = 0;
    for (int32_t block = 0; block < blocks.block_counts.rows; ++block) {
      if (std::ssize(ranges_) < range_count && nonzero_count >= structure.nnz / range_count * std::ssize(ranges_)) {
        ranges_.push_back({block, std::ssize(partials.output_indices)});
      }
      for (int64_t cell = blocks.offsets[block]; cell < blocks.offsets[block + 1]; ++cell) {
        const int32_t column = blocks.columns[cell];
        cells_.push_back({blocks.positions[cell], blocks.column_starts[column], blocks.width(column)});
        if (column_offsets[column] < ranges_.back().scratch_offset) {
          column_offsets[column] = partials.append(cells_.back().column, cells_.back().width);
        }
        scratch_offsets_.push_back(column_offsets[column]);
        nonzero_count += int64_t{blocks.height(block)} * blocks.width(column);
      }
    }
    ranges_.push_back({blocks.block_counts.rows, std::ssize(partials.output_indices)});
    reducer_ = {partials, make_sequence(structure.shape.columns, 1, Type::int32, Device()).to_vector<int32_t>(),
                Device()};
  }

  void multiply(const BlockProduct& product) const {
    if (product.x.stride() != 1 && product.mode != BlockProductMode::transpose) {
      const auto lease = contiguous_x_.lease(product.device(), product.type(), product.x.size());
      lease.memory.assign(product.x);
      return multiply({{product.alpha, lease.memory, product.beta, product.y, product.conjugates},
                       product.mode,
                       product.values,
                       product.damping});
    }
    const bool applies_transpose = product.mode != BlockProductMode::forward;
    const auto lease = applies_transpose ? reducer_.lease_scratch(product) : Workspace::Lease();
    parallel_for(std::ssize(ranges_) - 1, [&](int64_t i) {
      const auto [range, next] = std::pair(ranges_[i], ranges_[i + 1]);
      if (applies_transpose)
        fill(lease.memory.slice(range.scratch_offset, next.scratch_offset - range.scratch_offset), 0);
      multiply_host_cells({range.first_block, next.first_block, row_starts_.data<int32_t>(), offsets_.data<int32_t>(),
                           cells_.data(), scratch_offsets_.data()},
                          product, lease.memory);
    });
    if (applies_transpose) reducer_.reduce_and_store(lease, product);
  }

 private:
  struct RowBlockRange {
    int64_t first_block;
    int64_t scratch_offset;
  };

  Array row_starts_;
  Array offsets_;
  std::vector<RowBlockRange> ranges_;  ///< Ends with a sentinel.
  std::vector<HostCell> cells_;
  std::vector<int32_t> scratch_offsets_;  ///< For each cell, the offset of the partial sum of its first column.
  PartialSumReducer reducer_;
  Workspace contiguous_x_;
};

}  // namespace

void multiply_blocks_on_cpu(const BlockStructure& structure, const BlockProduct& product) {
  structure.cells.derived().get<HostBlockSchedule>(structure).multiply(product);
}

}  // namespace sparsa::detail::block_products
