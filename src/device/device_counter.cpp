#include "device/device_counter.hpp"

#include <algorithm>
#include <chrono>

#include "device/primitives/primitives.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

constexpr int64_t counters_per_batch = 4096;

/// A device's counters, which are allocated and zeroed in batches, and its pinned slots, which are reused with new
/// tags.
struct CounterPool {
  Array counters;
  Array pinned_slots;
  std::uint32_t issued = 0;
};

}  // namespace
}  // namespace backends

DeviceCounter::DeviceCounter(const Device& device) {
  using namespace backends;
  static std::mutex mutex;
  static auto& pools = *new std::map<const Context*, CounterPool>;  // Like the contexts, they are never freed.
  const std::lock_guard lock(mutex);
  CounterPool& pool = pools[&device.context()];
  if (pool.pinned_slots.size() == 0 && device.backend() == Backend::cuda) {
    pool.pinned_slots = allocate_pinned_array(Type::uint64, counters_per_batch, device);
    fill(pool.pinned_slots, 0);
  }
  const int64_t slot = pool.issued % counters_per_batch;
  if (slot == 0) {
    pool.counters = Array::zeros(Type::int32, 2 * counters_per_batch, device);
    device.synchronize();  // Other streams also take counters from this batch.
  }
  counters_ = pool.counters.slice(2 * slot, 2).to(device);
  if (pool.pinned_slots.size() > 0) pinned_slot_ = pool.pinned_slots.data<std::uint64_t>() + slot;
  tag_ = ++pool.issued;
}

int64_t DeviceCounter::count() const {
  using Clock = std::chrono::steady_clock;
  if (count_ >= 0) return count_;
  if (pinned_slot_ != nullptr) {
    // Poll only briefly. A launch that takes longer, or has failed, is waited for by the blocking copy below.
    for (const auto end = Clock::now() + std::chrono::microseconds(300); Clock::now() < end;) {
      const std::uint64_t tagged_count = std::atomic_ref(*pinned_slot_).load(std::memory_order_relaxed);
      if (tagged_count >> 32 == tag_) return count_ = static_cast<int64_t>(tagged_count & UINT32_MAX);
    }
  }
  return count_ = read_index(counters_, 0);
}

}  // namespace sparsa::detail
