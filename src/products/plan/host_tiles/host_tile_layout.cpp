#include <fmt/format.h>

#include <array>

#include "core/parallel.hpp"
#include "device/workspace.hpp"
#include "products/plan/host_tiles/host_tiles.hpp"

namespace sparsa::detail::planning {
namespace {

class HostTileLayout final : public Layout {
 public:
  explicit HostTileLayout(HostTiles packed) : packed_(std::move(packed)) {}

  void multiply(const Product& product) const override {
    const Workspace::Lease lease = partial_sums_.lease(product.device(), product.type(), packed_.partial_sum_count);
    multiply_host_tiles(packed_, product, lease.memory);
  }

  std::vector<PackedValues*> values() override { return {&packed_.values}; }

  void unpack(const UnpackedEntries& entries) const override {
    const Array rows = Array::uninitialized(Type::int32, packed_.values.slots());
    const Array columns = Array::uninitialized(Type::int32, rows.size());
    parallel_for(std::ssize(packed_.tiles), [&](int64_t t) {
      const HostTile& tile = packed_.tiles[t];
      const auto* code = reinterpret_cast<const std::uint16_t*>(get_host_pointer(packed_.codes, tile.first_code));
      int32_t* row = rows.data<int32_t>() + tile.first_value;
      int32_t* column = columns.data<int32_t>() + tile.first_value;
      for (const auto& [first_column, segments, length, run_length, preload] : tile.groups) {
        for (int32_t segment = 0; segment < segments; ++segment) {
          row = std::fill_n(row, length * run_length, tile.first_row + *code++);
          for (const std::uint16_t* end = code + length; code != end; ++code) {
            for (int j = 0; j < run_length; ++j) *column++ = first_column + *code + j;
          }
        }
      }
    });
    packed_.values.unpack(rows, columns, entries);
  }

  [[nodiscard]] int64_t nbytes() const override {
    int64_t bytes = packed_.codes.nbytes() + packed_.values.nbytes() + partial_sums_.nbytes();
    for (const HostTile& tile : packed_.tiles)
      bytes += static_cast<int64_t>(sizeof tile + std::span(tile.groups).size_bytes());
    return bytes;
  }

  [[nodiscard]] std::string describe() const override {
    std::array<int64_t, HostTiles::run_load_width + 1> entries_by_run{0, 1};
    int32_t max_rows = 0;
    for (const HostTile& tile : packed_.tiles) {
      max_rows = std::max(max_rows, tile.rows);
      for (const SegmentGroup& group : tile.groups)
        entries_by_run.at(group.run_length) += int64_t{group.segments} * group.length * group.run_length;
    }
    const auto run_length = std::ranges::max_element(entries_by_run) - entries_by_run.begin();
    return fmt::format("tiles of up to {} rows, 16-bit columns{}, {}", max_rows,
                       run_length > 1 ? fmt::format(" for runs of {}", run_length) : "", packed_.values.describe());
  }

 private:
  HostTiles packed_;
  Workspace partial_sums_;
};

}  // namespace

std::unique_ptr<Layout> plan_host_tiles(const RowPartition& partition, const Tuning& tuning) {
  return std::make_unique<HostTileLayout>(pack_host_tiles(partition, tuning));
}

}  // namespace sparsa::detail::planning
