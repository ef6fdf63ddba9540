#pragma once

#include <memory>

#include "linalg/pass_code.hpp"

namespace sparsa::detail::linalg {

/// Runs fused passes on the CPU, for one type and width. It keeps its scratch memory from one pass to the next.
class HostPassRunner {
 public:
  /// The rows are divided into `task_count` equal ranges, each of which has its own partial sums.
  static std::unique_ptr<HostPassRunner> create(Type type, int64_t row_count, int width, int64_t task_count);

  virtual ~HostPassRunner() = default;

  /// Runs `code` on `scalars`, which have the layout [slot][column]. It writes this rank's sums to `sums`, as
  /// [sum][column].
  virtual void run(const PassCode& code, const Array& scalars, const Array& sums) = 0;
};

}  // namespace sparsa::detail::linalg
