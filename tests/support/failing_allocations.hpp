// Replaces operator new, so that a test can make each allocation fail in turn.
#pragma once

#include <cstdint>

namespace sparsa::test {

/// While this object exists, the calling thread's allocation number `index`, counted from 0, throws std::bad_alloc.
/// An `index` of -1 makes no allocation fail.
class FailingAllocation {
 public:
  explicit FailingAllocation(std::int64_t index);
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;
  ~FailingAllocation();

  [[nodiscard]] static bool has_failed();

  /// The calling thread's number of allocations minus its number of deallocations.
  [[nodiscard]] static std::int64_t live_count();
};

}  // namespace sparsa::test
