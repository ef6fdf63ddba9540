#include "products/direct/direct_product.hpp"

#include "device/primitives/primitives.hpp"

namespace sparsa::detail::direct_products {
namespace {

constexpr int group_size = 128;
constexpr int64_t per_thread = 11;

/// The alignment of a tile's loads, in entries: one 128-byte cache line of 32-bit elements.
constexpr int64_t alignment = 32;

/// Chooses how far a tile boundary may move back to a row start. Slack leaves threads idle, but if it exceeds every row
/// length, no row is split and add_carries need not be launched.
int64_t choose_slack(int64_t max_row_length, int64_t entries, int64_t tile_entries) {
  return max_row_length < tile_entries / (entries < 1 << 21 ? 2 : 8) ? max_row_length + 1 : tile_entries / 32;
}

}  // namespace

DirectProduct::DirectProduct(const Matrix& a, const Device& device)
    : structure_(row_major(a.to(device))), max_row_length_(find_max_segment_length(structure_.offsets)) {
  const Array& offsets = structure_.offsets;
  const int64_t rows = a.shape().rows;
  const int64_t tile_entries =
      device.backend() == Backend::cpu ? host_tile_entries : group_size * per_thread - alignment;
  const int64_t slack = choose_slack(max_row_length_, a.nnz(), tile_entries);
  const int64_t step = tile_entries - slack;
  const int64_t tiles = (a.nnz() + rows / 4) / step + 1;

  const Program program(device, kernels::partition_csr, {{{"Offset", offsets.type()}}});
  tile_starts_ = Array::uninitialized(Type::int64, 2 * (tiles + 1), device);
  program.for_each("find_tile_starts", tiles + 1, offsets, rows, step, slack, tile_starts_);
  const Array flags = Array::uninitialized(Type::int32, tiles + 1, device);
  program.for_each("flag_split_rows", tiles, offsets, tile_starts_, flags);
  const Array last_tiles = compact(flags).positions;
  split_rows_ = Array::uninitialized(Type::int64, 3 * last_tiles.size(), device);
  program.for_each("describe_split_rows", last_tiles.size(), tile_starts_, last_tiles, split_rows_);
  device.synchronize();  // Later products may run on other streams.
}

const DirectProduct::Kernels& DirectProduct::get_kernels(const Product& product, Type value_type) const {
  const ProductVariant variant(product, value_type);
  return kernels_.get(variant, [&] {
    // RESIDENT_GROUPS is as high as the register budget allows, to keep enough loads in flight.
    const int64_t entry_bytes = size_of(structure_.columns.type()) + size_of(product.type());
    const Program program(product.device(), kernels::multiply_csr,
                          variant.specialize(product, {{{"Offset", structure_.offsets.type()},
                                                        {"Index", structure_.columns.type()},
                                                        {"Position", structure_.order.type()}},
                                                       {{"GROUP_SIZE", group_size},
                                                        {"RESIDENT_GROUPS", entry_bytes <= 8    ? 12
                                                                            : entry_bytes <= 12 ? 8
                                                                                                : 4},
                                                        {"PER_THREAD", per_thread},
                                                        {"ALIGNMENT", alignment},
                                                        {"REORDERED", structure_.is_reordered()},
                                                        {"STARTS_EARLY", starts_early()},
                                                        {"HAS_SPLIT_ROWS", split_row_count() > 0}}}));
    return Kernels{program.kernel("multiply_balanced"), program.kernel("add_carries"),
                   program.kernel("multiply_warp_per_row")};
  });
}

void DirectProduct::multiply(const Array& values, const Product& product, Method method) const {
  const Device& device = product.device();
  if (product.on_cpu() && product.x.stride() != 1) {
    const auto contiguous = contiguous_x_.lease_copy(product.x);
    return multiply(values, product.with_operands(product.alpha, contiguous.memory, product.beta, product.y), method);
  }
  const auto lease = carries_.lease(device, product.type(), split_row_count() > 0 ? tile_count() : 0);
  if (product.on_cpu()) return multiply_on_cpu(values, product, lease.memory);

  const Kernels& kernels = get_kernels(product, values.type());
  const auto& [offsets, columns, order] = structure_;
  const Array& x = product.x;
  const Array& y = product.y;
  const Argument alpha = product.alpha_argument();
  const Argument beta = product.beta_argument();
  const auto make_warp_grid = [&](int64_t count, bool early) {
    return Grid{.groups = divide_up(count, group_size / warp_size), .group_size = group_size, .starts_early = early};
  };
  if (method == Method::warp_per_row) {
    kernels.warp_per_row.launch_with(product.extra_arguments(), device, make_warp_grid(y.size(), false), y.size(),
                                     offsets, columns, values, order, alpha, x, x.stride(), beta, y, y.stride());
    return;
  }
  kernels.balanced.launch_with(product.extra_arguments(), device,
                               Grid{.groups = tile_count(), .group_size = group_size, .starts_early = starts_early()},
                               tile_starts_, offsets, columns, values, order, alpha, x, x.stride(), beta, y, y.stride(),
                               lease.memory);
  kernels.add_carries.launch_with(product.extra_arguments(), device, make_warp_grid(split_row_count(), true),
                                  split_rows_, split_row_count(), lease.memory, alpha, y, y.stride());
}

}  // namespace sparsa::detail::direct_products
