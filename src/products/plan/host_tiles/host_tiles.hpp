// The general CPU layout. Its inner loops have no branch that depends on a row's length, and no padding.
//
//   tile      whole rows, whose sums stay in the cache; or a part of one row that is too long for a tile
//   group     all segments of a tile that have the same length, run length and column block
//   segment   runs of one row within one column block
//   run       a single entry, or 2 to 4 entries in consecutive columns, with one column code
//
//   codes:   | row, column column column | row, column column column | ...     16 bits each, relative to tile and block
//   values:  |      value  value  value  |      value  value  value  | ...
#pragma once

#include <vector>

#include "products/plan/layout.hpp"

namespace sparsa::detail::planning {

struct SegmentGroup {
  int32_t first_column;  ///< The start of the column block.
  int32_t segments;
  std::int16_t length;  ///< Runs per segment.
  std::int16_t run_length;
  int32_t preload_columns = 0;  ///< The block's width in its first group, if the tile uses most of the block.
};

struct HostTile {
  int32_t first_row = 0;
  int32_t rows = 0;
  int32_t first_value = 0;
  int32_t end_value = 0;
  int32_t partial_sum_index = -1;  ///< For a part of a long row, where its sum goes. Otherwise -1.
  std::vector<SegmentGroup> groups = {};
  int64_t first_code = 0;
};

struct HostTiles {
  /// Segments longer than max_arbitrary_length have power-of-two lengths, which keeps the number of groups low.
  static constexpr int max_arbitrary_length = 31;
  static constexpr int64_t max_segment_length = 256;

  /// A run is loaded as one vector of this many elements. The elements past its end must be readable, and are ignored.
  static constexpr int64_t run_load_width = 4;

  std::vector<HostTile> tiles;
  int64_t partial_sum_count = 0;
  Array codes;
  PackedValues values;
};

HostTiles pack_host_tiles(const RowPartition& partition, const Tuning& tuning);

/// Computes `product`. `partial_sums` is a workspace of packed.partial_sum_count elements.
void multiply_host_tiles(const HostTiles& packed, const Product& product, const Array& partial_sums);

}  // namespace sparsa::detail::planning
