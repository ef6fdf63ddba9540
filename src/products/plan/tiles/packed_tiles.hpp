#pragma once

#include <memory>

#include "products/plan/passes/entry_runs.hpp"
#include "products/plan/passes/product_pass.hpp"

namespace sparsa::detail::planning {

/// A 16-bit code has 15 bits for its column.
constexpr int64_t max_local_columns = 1 << 15;

/// How a code represents the column of its run.
enum class ColumnEncoding : std::uint8_t {
  direct,      ///< As a 31-bit column.
  dictionary,  ///< As a 15-bit index into the list of the columns that the tile uses.
  range,       ///< As a 15-bit offset from the tile's first column.
};

/// The compile-time parameters of multiply_tiles.cl, which defines the terms.
struct TileFormat {
  ColumnEncoding encoding = ColumnEncoding::direct;
  int64_t run_length = 1;
  int block_bits = 0;  ///< A dictionary lists aligned blocks of 2^block_bits runs.
  int64_t lanes = 0;
  int64_t runs_per_lane = 0;
  int group_size = 0;

  [[nodiscard]] int64_t runs_per_chunk() const { return lanes * runs_per_lane; }
  [[nodiscard]] int64_t block_columns() const { return run_length << block_bits; }
  [[nodiscard]] Type code_type() const { return encoding == ColumnEncoding::direct ? Type::int32 : Type::int16; }
  [[nodiscard]] SlotGeometry slot_geometry(int64_t width) const { return {lanes, width, true}; }
};

/// The host's copy of `Tile` in multiply_tiles.cl, which describes the fields.
struct PlanTile {
  int32_t first_chunk = 0;
  int32_t chunks = 0;
  int32_t first_block = 0;
  int32_t staged_columns = 0;
};

/// The index arrays of the tile format of multiply_tiles.cl. The values are in a PackedValues object.
struct PackedTiles {
  TileFormat format;
  Array tiles;       ///< One PlanTile per tile, as four int32 elements.
  Array chunk_rows;  ///< The number of rows that end before each chunk, followed by the row count.
  Array codes;
  Array dictionary;  ///< The concatenated lists of the column blocks that each tile uses.
  int64_t max_chunk_rows = 0;
  int64_t max_staged_columns = 0;
  bool is_always_staged = true;  ///< Whether every tile stages x in shared memory.
  bool reads_only_x = false;     ///< Whether no column refers to the zeros or the workspace.

  [[nodiscard]] int64_t tile_count() const { return tiles.size() / 4; }
  [[nodiscard]] int64_t nbytes() const {
    return tiles.nbytes() + chunk_rows.nbytes() + codes.nbytes() + dictionary.nbytes();
  }
};

/// Divides `runs` into tiles of whole rows. Each tile has a single row, or at most `runs_per_tile` runs.
TileBoundaries partition_at_rows(const EntryRuns& runs, int64_t runs_per_tile);

/// Packs `runs`, which must have no empty row and only columns below `column_bound`. A tile stages at most
/// `max_staged_columns` elements of x. If a dictionary would overflow the 15-bit codes, the result falls back from
/// `format` to blocks of one run, and then to the direct encoding.
std::unique_ptr<ProductPass> build_tile_pass(const RowPartition& partition, const EntryRuns& runs, int64_t column_bound,
                                             const TileBoundaries& boundaries, TileFormat format,
                                             int64_t max_staged_columns);

std::unique_ptr<ProductPass> make_tile_pass(PackedTiles packed, PackedValues values);

/// Decodes the row and column of each value slot.
SlotCoordinates locate_slots(const PackedTiles& packed, const Device& device);

}  // namespace sparsa::detail::planning
