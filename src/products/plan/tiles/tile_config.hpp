#pragma once

#include "products/plan/tiles/packed_tiles.hpp"

namespace sparsa::detail::planning {

/// The format and size of the tiles of a row pass.
struct TileConfig {
  TileFormat format;
  int64_t runs_per_tile = 0;
  int64_t max_staged_columns = 0;

  /// Whether neighboring rows share so few columns that gathering x would take longer than streaming the matrix.
  bool is_scattered = false;
};

/// Chooses the runs per lane, so that a warp has enough bytes in flight without using too many registers.
int64_t choose_runs_per_lane(const Tuning& tuning, int64_t run_length, Type packed_type, ColumnEncoding encoding);

/// Returns the format that has 31-bit columns and does not stage x.
TileFormat make_direct_format(const Tuning& tuning, int64_t run_length, Type packed_type);

/// Chooses the encoding, tile size and dictionary block size from the distinct columns in sampled ranges of `runs`.
TileConfig choose_tile_config(const EntryRuns& runs, int64_t run_length, Type packed_type, const Tuning& tuning);

/// Whether more than half of the entries, read in row order, would fetch a 32-byte sector of x that no nearby entry has
/// fetched. Requires a run length of 1.
bool has_low_sector_utilization(const EntryRuns& runs, const Tuning& tuning);

}  // namespace sparsa::detail::planning
