#include "products/plan/passes/entry_runs.hpp"

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"

namespace sparsa::detail::planning {

int64_t find_run_length(const RowPartition& partition) {
  constexpr int64_t all_violations = 0b11100;
  if (partition.entries() == 0) return 1;
  const Program program(partition.device(), kernels::entry_runs);
  const Array flags = Array::zeros(Type::int32, 1, partition.device());
  program.for_each("check_row_runs", partition.offsets.size(), partition.offsets, flags);
  int64_t violations = read_index(flags, 0);
  // A short prefix rules out most matrices without runs, and tells the full pass which violations are already known.
  for (const int64_t entries : {std::min<int64_t>(partition.entries(), 4096), partition.entries()}) {
    if (violations == all_violations) return 1;
    program.for_each("check_column_runs", entries, partition.columns, violations, flags);
    violations = read_index(flags, 0);
  }
  int64_t run_length = 4;
  while (run_length > 1 && (violations >> run_length & 1) != 0) --run_length;
  return run_length;
}

EntryRuns make_entry_runs(const RowPartition& partition, int64_t run_length) {
  if (run_length == 1) return {partition.offsets, partition.columns, {}};
  const Program program(partition.device(), kernels::entry_runs);
  const auto divide = [&](const Array& from, int64_t stride) {
    Array to = Array::uninitialized(Type::int32, from.size() / stride, partition.device());
    program.for_each("divide_by_run_length", to.size(), from, stride, run_length, to);
    return to;
  };
  return {divide(partition.offsets, 1), divide(partition.columns, run_length), {}};
}

}  // namespace sparsa::detail::planning
