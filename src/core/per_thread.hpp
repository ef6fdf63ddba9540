#pragma once

#include <omp.h>

#include <vector>

namespace sparsa::detail {

/// One T for each OpenMP thread of the parallel loops that follow its construction.
template <class T>
struct PerThread {
  /// The calling thread's T. A loop that runs serially uses the first, because `omp_get_thread_num` would then refer to
  /// an enclosing parallel region.
  T& local() { return all.at(omp_get_level() > level ? omp_get_thread_num() : 0); }

  std::vector<T> all = std::vector<T>(omp_get_max_threads());
  int level = omp_get_level();
};

}  // namespace sparsa::detail
