#pragma once

#include <vector>

#include "products/plan/row_partition.hpp"

namespace sparsa::detail::planning {

/// CSR whose elements are runs. A run is 1 to 4 entries of a row in consecutive columns, which share one column index.
/// All runs have the same length, and start at a multiple of that length.
struct EntryRuns {
  Array offsets;
  Array columns;  ///< In multiples of the run length.
  Array sources;  ///< Each run's index in the partition, or a constant of sources.cl. No type means the identity.

  [[nodiscard]] const Device& device() const { return offsets.device(); }
  [[nodiscard]] int64_t rows() const { return offsets.size() - 1; }
  [[nodiscard]] int64_t size() const { return columns.size(); }
};

struct ColumnRange {
  int32_t first = 0;
  int32_t size = 0;
};

/// A division of EntryRuns into tiles, each of which is the work of one group and begins at the start of a row.
struct TileBoundaries {
  std::vector<int32_t> starts;      ///< The first run of each tile, followed by the run count.
  std::vector<ColumnRange> ranges;  ///< The columns of each tile, if the tiles stage column panels.
};

/// Returns the largest run length, up to 4, such that `partition` consists entirely of runs. Matrices of dense blocks
/// have a run length above 1.
int64_t find_run_length(const RowPartition& partition);

/// Converts `partition` to runs of `run_length` entries.
EntryRuns make_entry_runs(const RowPartition& partition, int64_t run_length);

}  // namespace sparsa::detail::planning
