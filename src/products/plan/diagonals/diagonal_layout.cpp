#include <fmt/format.h>

#include <algorithm>

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "products/plan/diagonals/diagonals.hpp"

namespace sparsa::detail::planning {
namespace {

Program make_diagonal_program(const Device& device, Type mask_type) {
  return {device, kernels::find_diagonals, {{{"Mask", mask_type}}}};
}

Type choose_mask_type(int64_t diagonals) {
  return diagonals <= 8 ? Type::int8 : diagonals <= 16 ? Type::int16 : Type::int32;
}

class DiagonalLayout final : public Layout {
 public:
  explicit DiagonalLayout(Diagonals diagonals) : diagonals_(std::move(diagonals)) {}

  void multiply(const Product& product) const override {
    if (product.on_cpu()) return multiply_diagonals_on_cpu(diagonals_, product);
    const Device& device = product.device();
    const auto& [shifts, masks, values] = diagonals_;
    const Array& x = product.x;
    const Array& y = product.y;
    // With few diagonals, a thread takes several rows to keep enough loads in flight, provided that there are enough
    // rows to occupy the device.
    const bool has_many_rows = y.size() > int64_t{8192} * device.info().compute_units;
    const int64_t loads = size_of(product.type()) <= (values.is_lane_constant() ? 8 : 4) ? 56 : 32;
    const int64_t per_thread = has_many_rows ? std::clamp<int64_t>(loads / diagonals_.count(), 1, 8) : 1;
    const ProductVariant variant(product, values.array().type());
    const Kernel& kernel = kernels_.get({variant, values.is_lane_constant()}, [&] {
      return Program(device, kernels::multiply_diagonals,
                     variant.specialize(product, {{{"Mask", masks.type()}},
                                                  {{"GROUP_SIZE", group_size},
                                                   {"RESIDENT_GROUPS", 4},
                                                   {"PER_THREAD", per_thread},
                                                   {"DIAGONALS", diagonals_.count()},
                                                   {"CONSTANT_VALUES", values.is_lane_constant()}}}))
          .kernel("multiply_diagonals");
    });
    kernel.launch_with(
        product.extra_arguments(), device,
        Grid{.groups = divide_up(y.size(), group_size * per_thread), .group_size = group_size, .starts_early = true},
        shifts, masks, values.array(), y.size(), x.size(), product.alpha_argument(), x, x.stride(),
        product.beta_argument(), y, y.stride());
  }

  std::vector<PackedValues*> values() override { return {&diagonals_.values}; }

  void unpack(const UnpackedEntries& entries) const override {
    const Device& device = entries.rows.device();
    const int64_t slots = diagonals_.values.slots();
    const Array rows = Array::uninitialized(Type::int32, slots, device);
    const Array columns = Array::uninitialized(Type::int32, slots, device);
    make_diagonal_program(device, diagonals_.masks.type())
        .for_each("locate_slots", slots, diagonals_.shifts, diagonals_.count(), rows, columns);
    diagonals_.values.unpack(rows, columns, entries);
  }

  [[nodiscard]] int64_t nbytes() const override {
    return diagonals_.shifts.nbytes() + diagonals_.masks.nbytes() + diagonals_.values.nbytes();
  }

  [[nodiscard]] std::string describe() const override {
    return fmt::format("{} diagonals, {}", diagonals_.count(), diagonals_.values.describe());
  }

 private:
  static constexpr int group_size = 256;

  Diagonals diagonals_;
  KernelMemo<std::pair<ProductVariant, bool>> kernels_;
};

/// Returns the sorted shifts of the partition's diagonals, or an empty list if there are more than `max_count`.
std::vector<int32_t> find_shifts(const RowPartition& partition, int64_t max_count) {
  constexpr int64_t table_size = 8 * Diagonals::max_count;
  const Array table = Array::zeros(Type::int32, table_size + 1, partition.device());
  const Program program = make_diagonal_program(partition.device(), choose_mask_type(partition.max_row_length));
  std::vector<int32_t> shifts;
  // The first 1024 rows rule out most non-diagonal matrices, before all rows contend for the hash table.
  for (const int64_t rows : {std::min<int64_t>(partition.shape.rows, 1024), partition.shape.rows}) {
    program.for_each("collect_shifts", rows, partition.offsets, partition.columns, partition.shape.rows, max_count,
                     table_size, table);
    shifts = table.to_vector<int32_t>();
    if (shifts.back() > max_count) return {};
  }
  shifts.pop_back();
  std::erase(shifts, 0);
  for (int32_t& shift : shifts) shift -= static_cast<int32_t>(partition.shape.rows);
  std::ranges::sort(shifts);
  return shifts;
}

}  // namespace

std::unique_ptr<Layout> try_diagonal_layout(const RowPartition& partition, const Tuning& tuning) {
  const int64_t rows = partition.shape.rows;
  const double mean_row_length = static_cast<double>(partition.entries()) / static_cast<double>(rows);
  const int64_t max_count =
      std::min(static_cast<int64_t>(mean_row_length / tuning.min_diagonal_fill), Diagonals::max_count);
  if (partition.entries() == 0 || partition.max_row_length > max_count) return nullptr;
  const std::vector<int32_t> host_shifts = find_shifts(partition, max_count);
  if (host_shifts.empty()) return nullptr;

  const Device& device = partition.device();
  const int64_t count = std::ssize(host_shifts);
  const int64_t padded_rows = round_up(rows, Diagonals::block_rows);
  const Array shifts = Array::copy_of(host_shifts, device);
  const Array masks = Array::uninitialized(choose_mask_type(count), padded_rows, device);
  const Array sources = Array::uninitialized(Type::int32, padded_rows * count, device);
  const Array has_duplicates = Array::zeros(Type::int32, 1, device);
  const Program program = make_diagonal_program(device, masks.type());
  program.for_each("assign_slots", padded_rows, partition.offsets, partition.columns, rows, shifts, count, masks,
                   sources, has_duplicates);
  if (read_index(has_duplicates, 0) != 0) return nullptr;

  const Array samples = Array::zeros(Type::int32, count, device);
  program.for_each("sample_diagonals", rows, masks, sources, count, samples);
  return std::make_unique<DiagonalLayout>(
      Diagonals{shifts, masks, PackedValues(partition, sources, {Diagonals::block_rows, count, false}, samples)});
}

}  // namespace sparsa::detail::planning
