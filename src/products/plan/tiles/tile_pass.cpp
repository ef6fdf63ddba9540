#include <fmt/format.h>

#include <algorithm>

#include "device/program.hpp"
#include "products/plan/tiles/group_resources.hpp"

namespace sparsa::detail::planning {
namespace {

/// Launches multiply_tiles.cl.
class TilePass final : public ProductPass {
 public:
  TilePass(PackedTiles packed, PackedValues packed_values)
      : ProductPass(std::move(packed_values)), packed_(std::move(packed)) {}

  void multiply(const Product& product, const ExtraColumns& extra) const override;

  [[nodiscard]] SlotCoordinates locate_slots(const Device& device) const override {
    return planning::locate_slots(packed_, device);
  }

  [[nodiscard]] int64_t nbytes() const override { return packed_.nbytes() + values.nbytes(); }

  [[nodiscard]] std::string describe() const override {
    const TileFormat& format = packed_.format;
    return fmt::format("tiles, {}-bit columns{}", 8 * size_of(format.code_type()),
                       format.run_length > 1 ? fmt::format(" for runs of {}", format.run_length) : "");
  }

 private:
  /// The kernel and its arguments for one ProductVariant.
  struct Launch {
    Kernel kernel;
    Array tiles;
    int64_t shared_bytes;
    Array staged_bounds;
    int64_t resident_tiles;
  };

  [[nodiscard]] Launch prepare_launch(const Product& product, const ProductVariant& variant,
                                      const ExtraColumns& extra) const;

  PackedTiles packed_;
  KernelMemo<ProductVariant, Launch> launches_;
};

TilePass::Launch TilePass::prepare_launch(const Product& product, const ProductVariant& variant,
                                          const ExtraColumns& extra) const {
  const Device& device = product.device();
  const TileFormat& format = packed_.format;
  const int64_t scalar_bytes = size_of(product.type());
  const TileGroupResources resources(device.context().limits(), format, variant.value, product.type());
  const int64_t buffered_rows = TileGroupResources::buffered_rows;
  const int64_t group_buffered_rows = format.group_size / warp_size * buffered_rows;
  const int64_t column_capacity = resources.max_columns;

  // With a wider vector type than the plan was made for, a tile's columns may not fit in shared memory. Such a tile
  // gets staged_columns = 0, and reads x from global memory.
  Array tiles = packed_.tiles;
  int64_t staged_columns = packed_.max_staged_columns;
  if (staged_columns > column_capacity) {
    std::vector<int32_t> fields = tiles.to(device).to_vector<int32_t>();
    for (std::size_t i = 3; i < fields.size(); i += 4) fields[i] = fields[i] > column_capacity ? 0 : fields[i];
    tiles = Array::copy_of(fields, device);
    staged_columns = column_capacity;
  }

  // Prefetching hides the latency of staging. If x is scattered, or a lane has many values in flight, it only pollutes
  // the cache.
  const bool prefetches =
      format.encoding == ColumnEncoding::dictionary && format.block_bits > 0 && format.run_length == 1;
  const bool reads_partial_sums = !variant.semiring.empty() && extra.has_partial_sums && !packed_.reads_only_x;
  const Program program(
      device, kernels::multiply_tiles,
      variant.specialize(
          product, {{},
                    {{"GROUP_SIZE", format.group_size},
                     {"RESIDENT_GROUPS", resources.resident_groups},
                     {"PREFETCHES", prefetches},
                     {"BUFFERED_ROWS", buffered_rows},
                     {"MAY_OVERFLOW_BUFFER", packed_.max_chunk_rows > buffered_rows},
                     {"RUNS_PER_LANE", format.runs_per_lane},
                     {"RUN_LENGTH", format.run_length},
                     {"BLOCK", format.block_columns()},
                     {"DIRECT", format.encoding == ColumnEncoding::direct},
                     {"HAS_DICTIONARY", format.encoding == ColumnEncoding::dictionary},
                     {"HAS_WORKSPACE", extra.workspace.size() > 0},
                     {"HAS_PARTIAL_SUMS", reads_partial_sums},
                     {"ALWAYS_STAGED", packed_.is_always_staged && staged_columns == packed_.max_staged_columns}}}));
  const Launch launch{program.kernel("multiply_tiles"), tiles, (group_buffered_rows + staged_columns) * scalar_bytes,
                      Array::uninitialized(Type::int32, reads_partial_sums ? 3 * packed_.tile_count() : 0, device),
                      resources.resident_groups * device.info().compute_units};
  if (reads_partial_sums) {
    program.launch("find_staged_bounds", {divide_up(launch.staged_bounds.size(), format.group_size), format.group_size},
                   launch.staged_bounds.size(), tiles, packed_.dictionary, product.x.size(), extra.start,
                   extra.hot_columns, launch.staged_bounds);
    device.synchronize();  // Later products may run on other streams.
  }
  return launch;
}

void TilePass::multiply(const Product& product, const ExtraColumns& extra) const {
  const ProductVariant variant(product, values.array().type());
  const Launch& launch = launches_.get(variant, [&] { return prepare_launch(product, variant, extra); });
  // Groups that overlapped with the panel kernel would inherit its shared memory carve-out, and thus its small L1
  // cache.
  const bool follows_panels = extra.follows_staged_panels && packed_.format.encoding == ColumnEncoding::direct;
  const Array& x = product.x;
  const Array& y = product.y;
  launch.kernel.launch_with(product.extra_arguments(), product.device(),
                            Grid{.groups = packed_.tile_count(),
                                 .group_size = packed_.format.group_size,
                                 .shared_bytes = launch.shared_bytes,
                                 .starts_early = !follows_panels},
                            launch.tiles, packed_.chunk_rows, packed_.codes, values.array(), packed_.dictionary,
                            product.alpha_argument(), x, x.stride(), x.size(), extra.workspace, extra.start,
                            extra.workspace.size(), product.beta_argument(), y, y.stride(), extra.hot_columns,
                            launch.staged_bounds, launch.resident_tiles);
}

}  // namespace

std::unique_ptr<ProductPass> make_tile_pass(PackedTiles packed, PackedValues values) {
  return std::make_unique<TilePass>(std::move(packed), std::move(values));
}

}  // namespace sparsa::detail::planning
