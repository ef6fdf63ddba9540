#include <fmt/format.h>

#include <algorithm>

#include "products/plan/column_sorted/sorted_blocks.hpp"

namespace sparsa::detail::planning {
namespace {

/// Launches multiply_sorted_blocks.cl. Plan::describe() calls a column-sorted row block a "slab".
class SortedBlockPass final : public ProductPass {
 public:
  SortedBlockPass(SortedBlocks packed, PackedValues values)
      : ProductPass(std::move(values)), packed_(std::move(packed)) {}

  void multiply(const Product& product, const ExtraColumns& extra) const override {
    const Device& device = product.device();
    const int64_t scalar_bytes = size_of(product.type());
    const int64_t capacity =
        std::min(packed_.max_accumulators, (device.context().limits().shared_bytes - 256) / scalar_bytes);
    const ProductVariant variant(product, values.array().type());
    const Kernel& kernel = kernels_.get(variant, [&] {
      const Specialization specialization{{},
                                          {{"GROUP_SIZE", packed_.group_size},
                                           {"RESIDENT_GROUPS", 1},
                                           {"RUNS_PER_LANE", SortedBlocks::runs_per_lane},
                                           {"DELTA_BITS", packed_.delta_bits},
                                           {"BLOCKS_FIT", capacity == packed_.max_accumulators},
                                           {"HAS_WORKSPACE", extra.workspace.size() > 0},
                                           {"HAS_PARTIAL_SUMS", !variant.semiring.empty()}}};
      return Program(device, kernels::multiply_sorted_blocks, variant.specialize(product, specialization))
          .kernel("multiply_sorted_blocks");
    });
    const Array& x = product.x;
    const Array& y = product.y;
    kernel.launch_with(product.extra_arguments(), device,
                       Grid{.groups = packed_.count(),
                            .group_size = packed_.group_size,
                            .shared_bytes = capacity * scalar_bytes,
                            .starts_early = true},
                       packed_.blocks, packed_.row_ends, packed_.codes, packed_.base_columns, packed_.explicit_columns,
                       packed_.last_phases, values.array(), capacity, product.alpha_argument(), x, x.stride(), x.size(),
                       extra.workspace, extra.start, extra.workspace.size(), product.beta_argument(), y, y.stride());
  }

  [[nodiscard]] SlotCoordinates locate_slots(const Device& device) const override {
    return planning::locate_slots(packed_, device);
  }

  [[nodiscard]] int64_t nbytes() const override { return packed_.nbytes() + values.nbytes(); }

  [[nodiscard]] std::string describe() const override {
    return fmt::format("{} slab{} sorted by column", packed_.count(), packed_.count() > 1 ? "s" : "");
  }

 private:
  SortedBlocks packed_;
  KernelMemo<ProductVariant> kernels_;
};

}  // namespace

std::unique_ptr<ProductPass> make_sorted_block_pass(std::pair<SortedBlocks, PackedValues> packed) {
  return std::make_unique<SortedBlockPass>(std::move(packed.first), std::move(packed.second));
}

}  // namespace sparsa::detail::planning
