// Chooses the passes of the general GPU layout: optional column panels, and then tiles or column-sorted row blocks.
#include <algorithm>
#include <functional>

#include "core/parallel.hpp"
#include "device/primitives/primitives.hpp"
#include "products/plan/column_sorted/sorted_blocks.hpp"
#include "products/plan/gpu_layout/gpu_layout.hpp"
#include "products/plan/passes/entry_runs.hpp"
#include "products/plan/tiles/tile_config.hpp"

namespace sparsa::detail::planning {
namespace {

/// Compiles the planner's kernels in parallel. Compiled serially, they take NVRTC over 100 times as long as planning
/// does. The kernels that a partition needs are known only during planning, so each available thread compiles one that
/// is likely to be used.
void precompile_planner_kernels(const Device& device) {
  if (device.backend() != Backend::cuda) return;
  const auto compile = [&](const KernelFile& file) { return [&] { device.context().module(file, {}); }; };
  const auto sample = [&] { return Array::zeros(Type::int32, 2, device); };
  const std::function<void()> compile_tasks[] = {
      [&] { sort(sample(), 1); },
      [&] { make_sorted_block_program(device); },
      [&] { expand_offsets(compress_sorted_keys(sample(), 1, Type::int32), 2, Type::int32); },
      [&] { device.context().module(kernels::encode_sources, {{{"Position", Type::int32}}}); },
      compile(kernels::pack_tiles),
      compile(kernels::entry_runs),
      compile(kernels::split_panels),
      compile(kernels::dictionary),
      compile(kernels::assign_panels)};
  parallel_for(std::min<int64_t>(std::ssize(compile_tasks), omp_get_max_threads()),
               [&](int64_t i) { compile_tasks[i](); });
}

/// Analyzes a partition in the constructor, and packs it in build().
class GpuLayoutPlanner {
 public:
  GpuLayoutPlanner(const RowPartition& partition, const Tuning& tuning, Type value_type, Type packed_type)
      : partition_(partition), tuning_(tuning), packed_type_(packed_type) {
    // An unsplit row may hold a small fraction of one compute unit's work.
    const int64_t max_unsplit_row_length = std::clamp(partition.entries() / (32 * tuning.compute_units),
                                                      tuning.max_unsplit_row_length, 3 * tuning.max_unsplit_row_length);
    const bool has_long_rows = partition.max_row_length > max_unsplit_row_length;
    run_length_ = has_long_rows ? 1 : find_run_length(partition);
    const EntryRuns runs = make_entry_runs(partition, run_length_);
    config_ = choose_tile_config(runs, run_length_, packed_type, tuning);
    is_scattered_ = config_.is_scattered && run_length_ == 1 && partition.entries() >= tuning.min_nnz_for_panels;
    split_ = split_into_panels(runs, divide_up(partition.shape.columns, run_length_),
                               {.is_scattered = is_scattered_,
                                .has_long_rows = has_long_rows,
                                .max_unsplit_row_length = max_unsplit_row_length,
                                .tile_granularity = tuning.max_group_size * make_panel_format().runs_per_lane,
                                .value_type = value_type},
                               tuning);
    if (split_.panel_count > 0 || split_.rows.size() > runs.size() + runs.size() / 8) {
      config_ = choose_tile_config(split_.rows, run_length_, packed_type, tuning);
    }
  }

  [[nodiscard]] std::unique_ptr<Layout> build() const {
    const int64_t column_bound = split_.workspace_start + split_.workspace_size();
    std::unique_ptr<ProductPass> panels;
    if (split_.panel_count > 0) {
      const TileFormat format =
          split_.stages_panels() ? make_panel_format() : make_direct_format(tuning_, 1, packed_type_);
      panels = build_tile_pass(partition_, split_.segments, column_bound, split_.segment_tiles, format,
                               tuning_.panel_columns);
    }
    return make_gpu_layout(split_, build_row_pass(column_bound), std::move(panels), tuning_.vector_type);
  }

 private:
  [[nodiscard]] bool prefers_sorted_blocks() const {
    // Column-sorted row blocks do not speed up the entries that remain after hot columns are extracted. If long rows
    // were moved to panels, they need twice as many runs to be faster.
    const int64_t min_runs = tuning_.min_runs_for_sorted_blocks * (split_.panel_count > 0 ? 2 : 1);
    return config_.format.encoding == ColumnEncoding::direct && run_length_ == 1 && split_.hot_columns.size() == 0 &&
           split_.rows.size() >= min_runs && has_low_sector_utilization(split_.rows, tuning_);
  }

  [[nodiscard]] std::unique_ptr<ProductPass> build_row_pass(int64_t column_bound) const {
    if (prefers_sorted_blocks()) {
      if (const std::optional<SortedBlockPartition> boundaries = partition_sorted_blocks(split_, tuning_)) {
        return make_sorted_block_pass(pack_sorted_blocks(partition_, split_, *boundaries, tuning_));
      }
    }
    return build_tile_pass(partition_, split_.rows, column_bound, partition_at_rows(split_.rows, config_.runs_per_tile),
                           config_.format, config_.max_staged_columns);
  }

  [[nodiscard]] TileFormat make_panel_format() const {
    return {.encoding = ColumnEncoding::range,
            .lanes = tuning_.lanes,
            .runs_per_lane = choose_runs_per_lane(tuning_, 1, packed_type_, ColumnEncoding::range),
            .group_size = tuning_.max_group_size};
  }

  const RowPartition& partition_;
  const Tuning& tuning_;
  Type packed_type_;
  int64_t run_length_;
  bool is_scattered_;
  TileConfig config_;
  PanelSplit split_;
};

}  // namespace

std::unique_ptr<Layout> plan_gpu_layout(const RowPartition& partition, const Tuning& tuning, Type value_type,
                                        Type packed_type) {
  precompile_planner_kernels(partition.device());
  return GpuLayoutPlanner(partition, tuning, value_type, packed_type).build();
}

}  // namespace sparsa::detail::planning
