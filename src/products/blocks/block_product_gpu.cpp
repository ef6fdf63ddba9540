// Block products on a GPU: uploads the schedule of block_tiles.hpp and launches multiply_cells.cl.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/parallel.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/derived_cache.hpp"
#include "products/blocks/block_tiles.hpp"

namespace sparsa::detail::block_products {
namespace {

/// Defines FOR_EACH_SHAPE(X), which expands X(height, width, packet_size) for each sub-block shape that occurs, and the
/// maximum size and width. A shape is loaded in 16-byte packets if the address and size of all its sub-blocks are
/// multiples of the packet size, and element by element otherwise.
void specialize_for_shapes(const BlockTilePartition& partition, int64_t packet_size, int64_t misalignment,
                           Specialization& specialization) {
  std::array<int64_t, SubBlock::shape_count> packet_sizes{};
  for (const SubBlock& sub_block : partition.sub_blocks) {
    const bool is_aligned =
        (((sub_block.position + misalignment) | sub_block.height * sub_block.width) & (packet_size - 1)) == 0;
    packet_sizes[sub_block.shape()] = is_aligned && packet_sizes[sub_block.shape()] != 1 ? packet_size : 1;
  }
  std::string shapes;
  int64_t max_width = 1;
  int64_t max_size = 1;
  for (int64_t shape = 0; shape < SubBlock::shape_count; ++shape) {
    if (packet_sizes[shape] == 0) continue;
    const auto [height, width] = std::pair(shape / 16, shape % 16 + 1);
    shapes += fmt::format(" X({}, {}, {})", height, width, packet_sizes[shape]);
    max_width = std::max(max_width, width);
    max_size = std::max(max_size, height * width);
  }
  specialization.macros = fmt::format("#define FOR_EACH_SHAPE(X){}\n", shapes);
  specialization.constants.insert({{"MAX_SUB_BLOCK_SIZE", max_size}, {"MAX_WIDTH", max_width}});
}

/// The device-resident schedule for one structure, value type and alignment of the values.
class BlockTileSchedule {
 public:
  BlockTileSchedule(const BlockStructure& structure, const Device& device, Type type, int64_t misalignment)
      : limits_(device, type), row_count_(structure.shape.rows), compute_units_(device.info().compute_units) {
    const BlockTilePartition partition = partition_block_tiles(HostBlockStructure(structure), limits_);
    const StagingLayout staging = compute_staging_layout(partition, limits_, misalignment);
    tile_count_ = partition.tile_count();
    staged_size_ = staging.staged_size;
    slot_count_ = partition.max_slots;
    const ColumnReductionPlan reduction =
        plan_column_reduction(partition, structure.shape.columns, compute_group_count(min_resident_threads),
                              limits_.shared_bytes / limits_.element_bytes - staged_size_ - slot_count_);
    hot_sum_count_ = reduction.hot_sum_count;
    has_split_rows_ = !partition.split_rows.empty();

    upload_slices(partition, staging, reduction, device);
    tiles_ = Array::view(reinterpret_cast<const int32_t*>(partition.tiles.data()), 4 * tile_count_).copy(device);
    copy_ranges_ = Array::copy_of(staging.copy_ranges, device);
    staged_offsets_ = Array::copy_of(staging.staged_offsets, device);
    destinations_ = Array::copy_of(reduction.destinations, device);
    row_slot_counts_ = Array::copy_of(partition.row_slot_counts, device);
    row_reducer_ = {partition.row_partials, partition.split_rows, device};
    column_reducer_ = {reduction.partials, reduction.reduced_columns, device};
    specialization_ = {{{"Column", columns_.type()}},
                       {{"GROUP_SIZE", limits_.group_size},
                        {"HOT_SUM_BATCH", hot_sum_batch},
                        {"USES_SWIZZLE", has_unavoidable_bank_conflicts(partition.sub_blocks, limits_.packet_size)},
                        {"MAX_RANGES_PER_WARP", staging.max_ranges_per_warp},
                        {"MAX_SLOTS_PER_ROW", std::min<int64_t>(partition.max_slots_per_row, 5)},
                        {"ROWS_PER_THREAD", std::max<int64_t>(divide_up(partition.max_rows, limits_.group_size), 1)}}};
    specialize_for_shapes(partition, limits_.packet_size, misalignment, specialization_);
  }

  void multiply(const BlockProduct& product) const {
    if (product.mode != BlockProductMode::normal || !has_split_rows_) return launch(product);
    // No work-group holds all of a row that is split across tiles, so Jx and J'(Jx) need separate launches.
    const auto lease = intermediate_.lease(product.device(), product.type(), row_count_);
    const Array jx = lease.memory.to(product.device());
    launch({{1, product.x, 0, jx}, BlockProductMode::forward, product.values, {}});
    launch({{1, jx, 0, product.y, true}, BlockProductMode::transpose, product.values, {}});
    add_damping(product.damping, product.x, product.y);
  }

 private:
  /// Resident threads per compute unit. The register file allows twice as many if the sub-blocks are small, or if they
  /// are live only briefly, as in the forward product.
  static constexpr int64_t min_resident_threads = 512;

  [[nodiscard]] int64_t compute_group_count(int64_t resident_threads) const {
    return std::min(tile_count_, compute_units_ * (resident_threads / limits_.group_size));
  }

  /// Uploads the slice descriptors, and the column and slot of each lane. A column is stored relative to the midpoint
  /// of its slice's columns, so that it usually fits in 16 bits.
  void upload_slices(const BlockTilePartition& partition, const StagingLayout& staging,
                     const ColumnReductionPlan& reduction, const Device& device) {
    // Three words per slice, as in `Slice` of stage_cells.cl.
    std::vector<int32_t> slices(3 * staging.slice_codes.size());
    std::vector<int32_t> columns(partition.lane_count());
    std::vector<std::int16_t> slots(partition.lane_count());
    parallel_for(tile_count_, [&](int64_t tile) {
      partition.for_each_slice(tile, [&](int64_t slice, std::span<const SubBlock> sub_blocks) {
        const auto [lowest, highest] = std::ranges::minmax(sub_blocks, {}, &SubBlock::column);
        const int32_t base_column = slices[3 * slice] = std::midpoint(lowest.column, highest.column);
        std::ranges::transform(sub_blocks, &columns[slice * warp_size],
                               [&](const SubBlock& sub_block) { return sub_block.column - base_column; });
        std::ranges::transform(sub_blocks, &slots[slice * warp_size], &SubBlock::slot);
      });
    });
    for (std::size_t slice = 0; slice < staging.slice_codes.size(); ++slice) {
      slices[3 * slice + 1] = reduction.slice_scratch_offsets[slice];
      slices[3 * slice + 2] = staging.slice_codes[slice];
    }
    const bool fits_int16 = std::ranges::all_of(columns, [](int32_t column) { return std::abs(column) <= INT16_MAX; });
    columns_ = converted(columns, fits_int16 ? Type::int16 : Type::int32).to(device);
    slices_ = Array::copy_of(slices, device);
    slots_ = Array::copy_of(slots, device);
  }

  void launch(const BlockProduct& product) const {
    const Device& device = product.device();
    const bool applies_transpose = product.mode != BlockProductMode::forward;
    const int64_t hot_sum_count = applies_transpose ? hot_sum_count_ : 0;
    const int64_t register_bytes = specialization_.constants.at("MAX_SUB_BLOCK_SIZE") * limits_.element_bytes;
    const int64_t resident_threads =
        hot_sum_count > 0 ? min_resident_threads
                          : min_resident_threads * (register_bytes > (applies_transpose ? 72 : 144) ? 1 : 2);
    const int64_t group_count = compute_group_count(resident_threads);
    const ProductVariant variant(product, product.type());
    const Kernel& kernel = kernels_.get({variant, product.mode}, [&] {
      Specialization specialization = specialization_;
      specialization.constants.insert({{"RESIDENT_GROUPS", resident_threads / limits_.group_size},
                                       {"FORWARD", product.mode != BlockProductMode::transpose},
                                       {"TRANSPOSE", applies_transpose}});
      return Program(device, kernels::multiply_cells, variant.specialize(product, specialization))
          .kernel("multiply_cells");
    });
    const PartialSumReducer& reducer = applies_transpose ? column_reducer_ : row_reducer_;
    const auto lease = reducer.lease_scratch(product);
    const int64_t shared_bytes = (staged_size_ + slot_count_ + hot_sum_count) * limits_.element_bytes;
    kernel.launch(device, {group_count, limits_.group_size, shared_bytes}, tiles_, tile_count_, group_count, slices_,
                  copy_ranges_, staged_offsets_, columns_, slots_, destinations_, row_slot_counts_, staged_size_,
                  slot_count_, hot_sum_count, product.values, product.alpha_argument(), product.x, product.x.stride(),
                  product.is_damped(), product.damping, product.beta_argument(), product.y, product.y.stride(),
                  lease.memory);
    reducer.reduce_and_store(lease, product);
  }

  BlockTileLimits limits_;
  int64_t row_count_;
  int64_t compute_units_ = 0;
  int64_t tile_count_ = 0;
  int64_t staged_size_ = 0;
  int64_t slot_count_ = 0;
  int64_t hot_sum_count_ = 0;
  bool has_split_rows_ = false;
  Array tiles_, slices_, copy_ranges_, staged_offsets_, columns_, slots_, destinations_, row_slot_counts_;
  PartialSumReducer row_reducer_, column_reducer_;
  Specialization specialization_;
  Workspace intermediate_;
  KernelMemo<std::pair<ProductVariant, BlockProductMode>> kernels_;
};

/// Schedules by value type and by the offset of the values from a 16-byte boundary, in elements.
using BlockTileScheduleCache = KernelMemo<std::pair<Type, int64_t>, std::unique_ptr<BlockTileSchedule>>;

}  // namespace

void multiply_blocks_on_gpu(const BlockStructure& structure, const BlockProduct& product) {
  const int64_t misalignment = get_misalignment(product.values, 16) / size_of(product.type());
  const auto& schedule = structure.cells.derived().get<BlockTileScheduleCache>().get(
      {product.type(), misalignment},
      [&] { return std::make_unique<BlockTileSchedule>(structure, product.device(), product.type(), misalignment); });
  schedule->multiply(product);
}

}  // namespace sparsa::detail::block_products
