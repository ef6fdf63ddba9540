#pragma once

#include <algorithm>

#include "products/plan/tiles/packed_tiles.hpp"

namespace sparsa::detail::planning {

/// The occupancy of multiply_tiles.cl on a compute unit, and the shared memory that remains for staging x.
struct TileGroupResources {
  /// The completed row sums that a warp buffers in shared memory.
  static constexpr int64_t buffered_rows = 128;

  /// Shared memory and the L1 cache, which holds the loads in flight, divide the same storage. Scattered loads slow
  /// down if a compute unit uses more shared memory than this.
  static constexpr int64_t full_speed_shared_bytes = int64_t{164} * 1024;

  TileGroupResources(const GroupLimits& limits, const TileFormat& format, Type packed_type, Type vector_type) {
    const int64_t scalar_bytes = size_of(vector_type);
    // A lane's values and terms are in registers, of which a compute unit has 256 KiB.
    const int64_t lane_bytes = format.runs_per_lane * std::max(format.run_length * size_of(packed_type), scalar_bytes);
    const int64_t resident_threads = lane_bytes <= 128 ? 1024 : lane_bytes <= 256 ? 768 : 512;
    resident_groups = std::max<int64_t>(resident_threads / format.group_size, 1);

    const int64_t warp_bytes = (buffered_rows + 2) * scalar_bytes + 4 + (limits.has_native_warps ? 0 : warp_size * 16);
    const auto count_columns_fitting = [&](int64_t bytes) {
      return (bytes - 256 - format.group_size / warp_size * warp_bytes) / scalar_bytes;
    };
    max_columns = count_columns_fitting(limits.shared_bytes);
    // The driver reserves 1 KiB of shared memory per group.
    full_speed_columns = std::min(max_columns, count_columns_fitting(full_speed_shared_bytes / resident_groups - 1024));
  }

  int64_t resident_groups;     ///< Groups per compute unit.
  int64_t max_columns;         ///< The elements of x that a group can stage.
  int64_t full_speed_columns;  ///< The elements that it can stage within full_speed_shared_bytes.
};

}  // namespace sparsa::detail::planning
