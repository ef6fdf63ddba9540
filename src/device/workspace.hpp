#pragma once

#include <mutex>
#include <vector>

#include "device/context.hpp"
#include "device/primitives/primitives.hpp"

namespace sparsa::detail {

/// Scratch memory for an operation of several launches. Each stream and each captured CUDA graph has its own, so that
/// none waits for another.
class Workspace {
 public:
  /// Exclusive use of the scratch memory: while a lease exists, no other thread queues work that uses it.
  struct Lease {
    std::unique_lock<std::mutex> lock;
    Array memory;
  };

  /// Leases at least `size` elements. The buffers of earlier, smaller leases are not freed, so sizes should grow
  /// geometrically.
  [[nodiscard]] Lease lease(const Device& device, Type type, int64_t size) const {
    if (size == 0) return {};
    std::unique_lock lock(mutex_);
    const StreamKey key = get_stream_key(device);
    for (const auto& [stream_key, memory] : arrays_) {
      if (stream_key == key && memory.type() == type && memory.size() >= size) return {std::move(lock), memory};
    }
    std::erase_if(arrays_, [&](const auto& entry) { return key.supersedes(entry.first); });
    arrays_.emplace_back(key, Array::uninitialized(type, size, device));
    return {std::move(lock), arrays_.back().second};
  }

  /// Leases a contiguous copy of a strided array. All calls on one Workspace must pass arrays of the same size.
  [[nodiscard]] Lease lease_copy(const Array& array) const {
    Lease copy = lease(array.device(), array.type(), array.size());
    convert(array, copy.memory);
    return copy;
  }

  [[nodiscard]] int64_t nbytes() const {
    const std::lock_guard lock(mutex_);
    int64_t bytes = 0;
    for (const auto& [stream_key, memory] : arrays_) bytes += memory.nbytes();
    return bytes;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::vector<std::pair<StreamKey, Array>> arrays_;
};

}  // namespace sparsa::detail
