#pragma once

#include <atomic>

#include "device/context.hpp"

namespace sparsa::detail {

/// A counter that one kernel launch accumulates, through device_counter.cl. Later kernels can read it without a host
/// synchronization.
///
/// A graph traversal needs such a count at every step, and a device-to-host copy would cost more than the step. Under
/// CUDA the kernel therefore also writes the count to pinned memory, which the host polls.
class DeviceCounter {
 public:
  explicit DeviceCounter(const Device& device);

  /// The kernel's three arguments: the counter, whose first element is the count; the address of the slot in pinned
  /// memory, or 0; and the tag that distinguishes this launch's count from earlier ones in that slot.
  [[nodiscard]] const Array& counters() const { return counters_; }
  [[nodiscard]] int64_t pinned_slot() const { return reinterpret_cast<std::intptr_t>(pinned_slot_); }
  [[nodiscard]] int64_t tag() const { return tag_; }

  /// Waits for the launch, and returns its count.
  [[nodiscard]] int64_t count() const;

 private:
  Array counters_;
  std::uint64_t* pinned_slot_ = nullptr;
  std::uint32_t tag_;
  mutable std::atomic<int64_t> count_ = -1;
};

}  // namespace sparsa::detail
