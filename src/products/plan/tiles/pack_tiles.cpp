#include <algorithm>

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "products/plan/tiles/packed_tiles.hpp"

namespace sparsa::detail::planning {
namespace {

/// Staging an element of x costs about 1/8 as much as a scattered load from global memory, so a tile stages its range
/// only if it has at most this many columns per run.
constexpr int64_t max_staged_columns_per_run = 8;

/// Builds PackedTiles. Call assign_slots, then the encode functions until one succeeds, and then take_pass.
class PackedTilesBuilder {
 public:
  PackedTilesBuilder(const EntryRuns& runs, const TileBoundaries& boundaries, const TileFormat& format)
      : device_(runs.device()),
        program_(device_, kernels::pack_tiles),
        chunk_bits_(ceil_log2(format.runs_per_chunk())),
        tiles_(boundaries.starts.size() - 1) {
    packed_.format = format;
    std::vector<int32_t> tile_chunks{0};
    for (std::size_t t = 0; t < tiles_.size(); ++t) {
      const auto chunks =
          static_cast<int32_t>(divide_up(boundaries.starts[t + 1] - boundaries.starts[t], format.runs_per_chunk()));
      tiles_[t] = {.first_chunk = tile_chunks.back(), .chunks = chunks};
      tile_chunks.push_back(tile_chunks.back() + chunks);
    }
    tile_chunks_ = Array::copy_of(tile_chunks, device_);
    tile_runs_ = Array::copy_of(boundaries.starts, device_);
    chunk_tiles_ = expand_offsets(tile_chunks_, tile_chunks.back(), Type::int32);
  }

  void assign_slots(const RowPartition& partition, const EntryRuns& runs) {
    const TileFormat& format = packed_.format;
    const int64_t chunks = chunk_tiles_.size();
    packed_.reads_only_x = runs.sources.type() == Type::none;
    packed_.chunk_rows = allocate_int32(chunks + 1);
    program_.for_each("count_finished_rows", chunks + 1, chunk_tiles_, chunks, tile_chunks_, tile_runs_, chunk_bits_,
                      runs.offsets, runs.rows(), packed_.chunk_rows);
    packed_.max_chunk_rows = find_max_segment_length(packed_.chunk_rows);
    const Array ends = Array::zeros(Type::int8, runs.size(), device_);
    program_.for_each("mark_row_ends", runs.rows(), runs.offsets, ends);
    slot_columns_ = allocate_int32(slots());
    const Array sources = allocate_int32(slots() * format.run_length);
    program_.for_each("fill_slots", slots(), chunk_tiles_, tile_chunks_, tile_runs_, chunk_bits_, runs.columns, ends,
                      runs.sources, runs.sources.type() != Type::none, format.run_length, slot_columns_, sources);
    values_ = PackedValues(partition, sources, format.slot_geometry(format.runs_per_lane * format.run_length));
  }

  void encode_directly() {
    packed_.format.encoding = ColumnEncoding::direct;
    upload_tiles();
    write_codes("write_direct_codes");
  }

  void encode_by_range(const std::vector<ColumnRange>& ranges) {
    for (std::size_t t = 0; t < tiles_.size(); ++t) {
      tiles_[t].first_block = ranges[t].first;
      const bool reuses_columns =
          tiles_[t].chunks * packed_.format.runs_per_chunk() * max_staged_columns_per_run >= ranges[t].size;
      set_staged_columns(tiles_[t], reuses_columns ? ranges[t].size : 0);
    }
    upload_tiles();
    write_codes("write_range_codes", chunk_tiles_, chunk_bits_, packed_.tiles);
  }

  /// Returns false if a tile uses more columns than a 15-bit code can index.
  bool encode_by_dictionary(int block_bits, int64_t column_bound, int64_t max_staged_columns) {
    const Program program(device_, kernels::dictionary);
    const Array representatives = allocate_int32(slots());
    const Array is_representative = allocate_int32(slots() + 1);
    program.for_each("find_representatives", slots(), slot_columns_, chunk_tiles_, tile_chunks_, chunk_bits_,
                     block_bits, make_filled_array(Type::int32, 2 * slots(), 0xff, device_), representatives,
                     is_representative);
    const auto [representative_slots, representative_ranks] = compact(is_representative);
    const Array tile_blocks = allocate_int32(tile_chunks_.size());
    program.for_each("find_tile_blocks", tile_blocks.size(), tile_chunks_, chunk_bits_, representative_ranks,
                     tile_blocks);
    const std::vector<int32_t> first_blocks = tile_blocks.to_vector<int32_t>();
    const auto exceeds_code_range = [&](int32_t first, int32_t next) {
      return next - first > max_local_columns >> block_bits;
    };
    if (std::ranges::adjacent_find(first_blocks, exceeds_code_range) != first_blocks.end()) return false;

    packed_.format.block_bits = block_bits;
    for (std::size_t t = 0; t < tiles_.size(); ++t) {
      tiles_[t].first_block = first_blocks[t];
      const int64_t columns = (first_blocks[t + 1] - first_blocks[t]) * packed_.format.block_columns();
      set_staged_columns(tiles_[t], columns <= max_staged_columns ? columns : 0);
    }
    upload_tiles();

    const int64_t blocks = representative_slots.size();
    const int key_shift = std::max(ceil_log2(column_bound) - block_bits, 0);
    const Array keys = Array::uninitialized(Type::int64, blocks, device_);
    program.for_each("make_block_keys", blocks, representative_slots, slot_columns_, chunk_tiles_, chunk_bits_,
                     block_bits, key_shift, keys);
    const Sorted sorted = sort(keys, key_shift + ceil_log2(std::ssize(tiles_)));
    const Array& block_indices = representative_ranks;  // Reuses the memory of the ranks, which are no longer needed.
    packed_.dictionary = allocate_int32(blocks);
    program.for_each("write_dictionary", blocks, sorted.keys, sorted.order, representative_slots, tile_blocks,
                     key_shift, packed_.dictionary, block_indices);
    write_codes("write_dictionary_codes", representatives, block_indices, block_bits);
    return true;
  }

  std::unique_ptr<ProductPass> take_pass() { return make_tile_pass(std::move(packed_), std::move(values_)); }

 private:
  [[nodiscard]] int64_t slots() const { return chunk_tiles_.size() << chunk_bits_; }
  [[nodiscard]] Array allocate_int32(int64_t size) const { return Array::uninitialized(Type::int32, size, device_); }

  void set_staged_columns(PlanTile& tile, int64_t columns) {
    tile.staged_columns = static_cast<int32_t>(columns);
    packed_.max_staged_columns = std::max(packed_.max_staged_columns, columns);
    if (columns == 0) packed_.is_always_staged = false;
  }

  void upload_tiles() { packed_.tiles = Array::view(&tiles_[0].first_chunk, 4 * std::ssize(tiles_)).copy(device_); }

  template <class... Args>
  void write_codes(const char* kernel, const Args&... args) {
    const TileFormat& format = packed_.format;
    packed_.codes = Array::uninitialized(format.code_type(), slots(), device_);
    program_.for_each(kernel, slots(), slot_columns_, format.lanes, ceil_log2(format.runs_per_lane),
                      format.slot_geometry(format.runs_per_lane).packet(format.code_type()), packed_.codes, args...);
  }

  Device device_;
  Program program_;
  int chunk_bits_;
  std::vector<PlanTile> tiles_;
  Array tile_chunks_;  // The first chunk of each tile. pack_tiles.cl describes these arrays.
  Array tile_runs_;
  Array chunk_tiles_;
  Array slot_columns_;
  PackedTiles packed_;
  PackedValues values_;
};

}  // namespace

TileBoundaries partition_at_rows(const EntryRuns& runs, int64_t runs_per_tile) {
  // A boundary moves back to the start of its row, which lengthens the next tile. The slack allows for that.
  const int64_t slack =
      std::min({find_max_segment_length(runs.offsets), 4 * runs.size() / runs.rows(), runs_per_tile / 8});
  const int64_t step = runs_per_tile - slack;
  const int64_t steps = divide_up(runs.size(), step);
  const Array device_bounds = Array::uninitialized(Type::int32, 2 * (steps + 1), runs.device());
  Program(runs.device(), kernels::pack_tiles)
      .for_each("find_boundary_rows", steps + 1, runs.offsets, runs.rows(), step, device_bounds);
  const std::vector<int32_t> bounds = device_bounds.to_vector<int32_t>();
  std::vector<int32_t> starts{0};
  for (int64_t t = 1; t <= steps; ++t) {
    const int32_t start = bounds[2 * t];
    // If the slack is not enough, the tile's long first row becomes a separate tile.
    if (start - starts.back() > runs_per_tile) starts.push_back(bounds[2 * t - 1]);
    if (start > starts.back()) starts.push_back(start);
  }
  return {starts, {}};
}

std::unique_ptr<ProductPass> build_tile_pass(const RowPartition& partition, const EntryRuns& runs, int64_t column_bound,
                                             const TileBoundaries& boundaries, TileFormat format,
                                             int64_t max_staged_columns) {
  PackedTilesBuilder builder(runs, boundaries, format);
  builder.assign_slots(partition, runs);
  const auto try_dictionary = [&](int block_bits) {
    return builder.encode_by_dictionary(block_bits, column_bound, max_staged_columns);
  };
  if (format.encoding == ColumnEncoding::range) {
    builder.encode_by_range(boundaries.ranges);
  } else if (format.encoding == ColumnEncoding::direct ||
             !(try_dictionary(format.block_bits) || (format.block_bits > 0 && try_dictionary(0)))) {
    builder.encode_directly();
  }
  return builder.take_pass();
}

SlotCoordinates locate_slots(const PackedTiles& packed, const Device& device) {
  const TileFormat& format = packed.format;
  const int64_t count = packed.codes.size() * format.run_length;
  SlotCoordinates slots{Array::uninitialized(Type::int32, count, device),
                        Array::uninitialized(Type::int32, count, device)};
  Program(device, kernels::pack_tiles)
      .for_each("locate_slots", packed.chunk_rows.size() - 1, packed.tiles, packed.tile_count(), packed.chunk_rows,
                packed.codes, packed.codes, packed.dictionary, static_cast<int64_t>(format.encoding), format.run_length,
                format.block_bits, format.lanes, ceil_log2(format.runs_per_lane),
                format.slot_geometry(format.runs_per_lane).packet(format.code_type()), slots.rows, slots.columns);
  return slots;
}

}  // namespace sparsa::detail::planning
