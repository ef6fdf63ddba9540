#include <algorithm>
#include <numeric>
#include <utility>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "device/primitives/primitives.hpp"
#include "device/program.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

template <class Count>
void scan_on_host(Count* counts, int64_t size) {
  constexpr int64_t block = 1 << 16;
  const int64_t blocks = divide_up(size, block);
  counts[size - 1] = 0;
  std::vector<Count> starts(blocks);
  parallel_for(blocks - 1,
               [&](int64_t b) { starts[b + 1] = std::reduce(counts + b * block, counts + (b + 1) * block); });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  parallel_for(blocks, [&](int64_t b) {
    Count sum = starts[b];
    for (int64_t i = b * block, end = std::min(size, i + block); i < end; ++i) sum += std::exchange(counts[i], sum);
  });
}

void scan_on_gpu(const Array& counts) {
  constexpr int group_size = 256;
  constexpr int64_t per_thread = 13;
  const Program program(
      counts.device(), kernels::scan,
      {{{"Count", counts.type()}}, {{"GROUP_SIZE", group_size}, {"RESIDENT_GROUPS", 1}, {"PER_THREAD", per_thread}}});
  const Grid grid{divide_up(counts.size(), group_size * per_thread), group_size};
  Array starts;
  if (grid.groups > 1) {
    starts = Array::uninitialized(counts.type(), grid.groups, counts.device());
    program.launch("sum_tiles", grid, counts, counts.size(), starts);
    scan_on_gpu(starts);
  }
  program.launch("scan_tiles", grid, counts, counts.size(), starts);
}

}  // namespace
}  // namespace backends

void exclusive_scan(const Array& counts) {
  if (counts.size() == 0) return;
  if (counts.device().backend() != Backend::cpu) return backends::scan_on_gpu(counts);
  dispatch(IndexTypes{}, counts.type(),
           [&]<class Count>() { backends::scan_on_host(counts.data<Count>(), counts.size()); });
}

}  // namespace sparsa::detail
