#pragma once

#include "device/context.hpp"

namespace sparsa::detail::planning {

/// The planner's parameters for one device and vector type. Tests lower them to reach every layout with small inputs.
/// entry_runs.hpp defines a run.
struct Tuning {
  Tuning(const Device& device, Type vector_type);

  bool on_cpu;
  Type vector_type;
  int64_t vector_bytes;
  GroupLimits limits;
  int64_t compute_units;

  /// The maximum number of entries, and of rows, in one RowPartition.
  int64_t max_partition_size = int64_t{1} << 28;

  /// The diagonal layout is used if at least this fraction of its slots holds entries.
  double min_diagonal_fill = 0.75;

  /// CPU only: the entries in a regular tile, and the bytes of x and of y that a tall tile accesses at a time.
  int64_t host_tile_entries = 1 << 15;
  int64_t host_block_bytes = 256 << 10;

  /// GPU only, like all parameters below: the threads that sum one chunk, and the default threads per tile.
  int64_t lanes = 32;
  int group_size = 256;

  /// Larger groups can stage more columns of x, if the device has enough shared memory.
  int max_group_size = 256;

  /// With fewer runs, a product takes one wave of groups, and the latency of staging x in shared memory costs more than
  /// 16-bit column codes save.
  int64_t min_runs_for_staging = 0;

  /// An upper bound on the columns that a tile of whole rows stages, in addition to the shared memory limit.
  int64_t max_staged_columns = 1 << 16;

  /// The columns per panel, and the number of panel tiles that are resident on a compute unit at a time.
  int64_t panel_columns = 0;
  int64_t resident_panels = 1;

  /// Longer rows are split into segments in the panel pass, because they would keep one group busy after the others
  /// have finished.
  int64_t max_unsplit_row_length = 8192;

  /// The bytes of x that stay in the last-level cache while the matrix streams through it.
  int64_t x_cache_bytes = int64_t{18} << 20;

  /// With fewer nonzeros, panels save less time than their extra kernel launches cost.
  int64_t min_nnz_for_panels = 1 << 21;

  /// The shared memory accumulators, and the threads, of one column-sorted row block.
  int64_t sorted_block_accumulators = 0;
  int sorted_block_group_size = 256;

  /// With fewer runs, the prologue and epilogue of the column-sorted kernel would dominate its time.
  int64_t min_runs_for_sorted_blocks = 1 << 20;
};

}  // namespace sparsa::detail::planning
