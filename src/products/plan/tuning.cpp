#include "products/plan/tuning.hpp"

#include <algorithm>

#include "products/plan/tiles/group_resources.hpp"

namespace sparsa::detail::planning {

Tuning::Tuning(const Device& device, Type vector_type)
    : on_cpu(device.backend() == Backend::cpu),
      vector_type(vector_type),
      vector_bytes(size_of(vector_type)),
      limits(device.context().limits()),
      compute_units(device.info().compute_units) {
  constexpr int64_t kib = 1024;
  if (on_cpu) return;
  // An OpenCL CPU device reports a large shared memory, but does not benefit from large groups.
  const bool supports_large_groups = device.info().is_gpu && limits.has_native_warps && limits.shared_bytes >= 96 * kib;
  limits.shared_bytes = std::min(limits.shared_bytes, (supports_large_groups ? 192 : 48) * kib);
  max_group_size = supports_large_groups ? 1024 : group_size;
  min_runs_for_staging = supports_large_groups ? compute_units * 4096 : 0;
  resident_panels = supports_large_groups ? 1 : 4;
  const TileFormat panel{.lanes = lanes, .runs_per_lane = 8, .group_size = max_group_size};
  panel_columns = TileGroupResources(limits, panel, vector_type, vector_type).max_columns;
  panel_columns = std::min(panel_columns / 32 * 32, max_local_columns);
  sorted_block_accumulators =
      std::min(limits.shared_bytes, TileGroupResources::full_speed_shared_bytes) / vector_bytes - 256;
  sorted_block_accumulators = std::min(sorted_block_accumulators, max_local_columns - 1);
  sorted_block_group_size = vector_bytes > 8 ? std::min(max_group_size, 512) : max_group_size;
}

}  // namespace sparsa::detail::planning
