#pragma once

#include <omp.h>

#include <algorithm>
#include <exception>

#include "core/integers.hpp"

namespace sparsa::detail {

/// Runs `task(i)` for each i in [0, count) on OpenMP threads with dynamic scheduling, or serially unless `use_threads`.
/// An exception cannot leave a parallel region, so that of the lowest failing i is rethrown afterwards.
template <class Task>
void parallel_for(int64_t count, const Task& task, bool use_threads = true) {
  if (count <= 1 || !use_threads) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  // Consecutive tasks usually stream through consecutive memory, which a hardware prefetcher follows only on one core,
  // so threads take tasks in batches.
  const int64_t batch_size = 1 + count / (int64_t{32} * omp_get_max_threads());
  std::exception_ptr error;
  int64_t first_failed = count;
#pragma omp parallel for schedule(dynamic, batch_size)
  for (int64_t i = 0; i < count; ++i) {
    try {
      task(i);
    } catch (...) {
#pragma omp critical(sparsa_parallel_for)
      if (i < first_failed) {
        first_failed = i;
        error = std::current_exception();
      }
    }
  }
  if (error) std::rethrow_exception(error);
}

/// A `parallel_for` for tasks of equal cost that do not throw. Up to 32 tasks per thread are scheduled statically, so
/// that a thread gets the same tasks on every call and a solver's vectors stay in its cache between kernels.
template <class Task>
void parallel_for_static(int64_t count, const Task& task, bool use_threads = true) {
  if (count <= 1 || !use_threads || count > int64_t{32} * omp_get_max_threads()) {
    return parallel_for(count, task, use_threads);
  }
#pragma omp parallel for schedule(static)
  for (int64_t i = 0; i < count; ++i) task(i);
}

/// Runs `task(begin, end)` in parallel over ranges that partition [0, count): up to 16 per thread, each but the last of
/// at least `grain` items.
template <class Task>
void parallel_for_ranges(int64_t count, int64_t grain, const Task& task) {
  const int64_t range_size = std::max(grain, divide_up(count, int64_t{16} * omp_get_max_threads()));
  parallel_for(divide_up(count, range_size),
               [&](int64_t i) { task(i * range_size, std::min(count, (i + 1) * range_size)); });
}

}  // namespace sparsa::detail
