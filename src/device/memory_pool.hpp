#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "device/stream_key.hpp"

namespace sparsa::detail {

class Context;
class MemoryPool;

struct Block {
  std::shared_ptr<void> memory;  ///< Shared with each CUDA graph that uses it. The last owner frees it.
  std::int64_t bytes = 0;
  StreamKey stream_key;  ///< The stream that the block was allocated for.
};

/// A block in use. The destructor returns it to its pool.
class Allocation {
 public:
  Allocation(MemoryPool& pool, std::int64_t bytes, const StreamKey& stream_key);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  [[nodiscard]] void* memory() const { return block_.memory.get(); }

  /// Records that work on the block is queued under `stream_key`. A graph that is being captured keeps the memory.
  void record_use(const StreamKey& stream_key);

 private:
  MemoryPool& pool_;
  Block block_;
  std::atomic<bool> used_by_other_streams_ = false;
  std::atomic<std::uint64_t> last_capture_id_ = UINT64_MAX;
};

/// A caching allocator. Drivers allocate slowly, and synchronize the device when they free.
///
/// A block can be freed while work on it is still queued, so it is reused only on the same stream, where later work is
/// ordered after that. A block that other streams have used is returned to the driver, which waits for them.
class MemoryPool {
 public:
  /// A pool caches at most the device's memory size divided by this.
  static constexpr std::int64_t cache_divisor = 16;

  MemoryPool(Context& context, std::int64_t max_cached_bytes)
      : context_(context), max_cached_bytes_(max_cached_bytes) {}

  /// Returns every cached block to the driver.
  void release();

  /// The number of allocations requested so far, and the number of blocks not yet freed.
  [[nodiscard]] std::int64_t allocation_count() const { return allocation_count_; }
  [[nodiscard]] std::int64_t blocks_in_use() const { return blocks_in_use_; }

  /// For tests: makes the allocation throw OutOfMemory that is requested when `allocation_count()` equals `number`. -1
  /// disables this.
  void inject_allocation_failure(std::int64_t number) { failing_allocation_ = number; }

 private:
  friend class Allocation;

  Block acquire(std::int64_t bytes, const StreamKey& stream_key);
  void recycle(Block block, bool reusable) noexcept;
  /// Frees the oldest cached blocks until at most `bytes`, and at most `max_cached_blocks`, remain.
  void trim(std::int64_t bytes) noexcept;

  Context& context_;
  std::int64_t max_cached_bytes_;
  std::mutex mutex_;
  std::list<Block> cached_blocks_;  // The oldest first.
  std::int64_t cached_bytes_ = 0;
  std::atomic<std::int64_t> allocation_count_ = 0;
  std::atomic<std::int64_t> blocks_in_use_ = 0;
  std::atomic<std::int64_t> failing_allocation_ = -1;
};

}  // namespace sparsa::detail
