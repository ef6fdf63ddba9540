#include "device/memory_pool.hpp"

#include <cstdlib>

#include "core/fail.hpp"
#include "device/context.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

constexpr std::size_t max_cached_blocks = 256;

/// Without pooling, each array is a separate allocation of its exact size, whose bounds memory checkers can see.
bool is_pooling_enabled() {
  static const bool enabled = std::getenv("SPARSA_NO_MEMORY_POOL") == nullptr;
  return enabled;
}

}  // namespace
}  // namespace backends

Allocation::Allocation(MemoryPool& pool, int64_t bytes, const StreamKey& stream_key)
    : pool_(pool), block_(pool.acquire(bytes, stream_key)) {
  ++pool_.blocks_in_use_;
}

Allocation::~Allocation() {
  pool_.recycle(std::move(block_), !used_by_other_streams_);
  --pool_.blocks_in_use_;
}

void Allocation::record_use(const StreamKey& stream_key) {
  if (stream_key != block_.stream_key) used_by_other_streams_.store(true, std::memory_order_relaxed);
  if (stream_key.graph == nullptr || last_capture_id_ == stream_key.id) return;
  pool_.context_.retain_in_graph(stream_key.graph, block_.memory);
  last_capture_id_ = stream_key.id;
}

Block MemoryPool::acquire(int64_t bytes, const StreamKey& stream_key) {
  // If memory is overcommitted, an oversized allocation would succeed, and the process be killed when it touched it.
  if (const DeviceInfo& info = context_.info();
      allocation_count_++ == failing_allocation_ || bytes > info.memory_bytes) {
    fail<OutOfMemory>("{} cannot allocate {} bytes: its memory size is {} bytes", info.name, bytes, info.memory_bytes);
  }
  if (backends::is_pooling_enabled()) {
    // Round small sizes up to a power of two, so that sizes that vary between calls, as a frontier's does, still hit
    // the cache.
    bytes = bytes <= 1 << 20 ? std::max<int64_t>(ceil_power_of_two(bytes), 512) : round_up(bytes, 512);
    const std::lock_guard lock(mutex_);
    auto best = cached_blocks_.end();
    for (auto block = cached_blocks_.end();
         block != cached_blocks_.begin() && (best == cached_blocks_.end() || best->bytes > bytes);) {
      --block;
      const bool fits = block->stream_key == stream_key && block->bytes >= bytes && block->bytes <= bytes + bytes / 8;
      if (fits && (best == cached_blocks_.end() || block->bytes < best->bytes)) best = block;
    }
    if (best != cached_blocks_.end()) {
      Block block = std::move(*best);
      cached_blocks_.erase(best);
      cached_bytes_ -= block.bytes;
      return block;
    }
  }
  void* memory = context_.allocate(bytes);
  if (memory == nullptr) {
    release();
    memory = context_.allocate(bytes);
  }
  if (memory == nullptr) fail<OutOfMemory>("{} cannot allocate {} bytes", context_.info().name, bytes);
  return {{memory, [&context = context_](void* unused) { context.free(unused); }}, bytes, stream_key};
}

void MemoryPool::recycle(Block block, bool reusable) noexcept {
  if (!reusable || !backends::is_pooling_enabled() || block.bytes > max_cached_bytes_) return;
  try {
    const std::lock_guard lock(mutex_);
    cached_bytes_ += cached_blocks_.emplace_back(std::move(block)).bytes;
    trim(max_cached_bytes_);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a block that cannot be cached is freed
  }
}

void MemoryPool::release() {
  context_.free_graph_memory();
  const std::lock_guard lock(mutex_);
  trim(0);
}

void MemoryPool::trim(int64_t bytes) noexcept {
  while (cached_bytes_ > bytes || cached_blocks_.size() > backends::max_cached_blocks) {
    cached_bytes_ -= cached_blocks_.front().bytes;
    cached_blocks_.pop_front();
  }
}

}  // namespace sparsa::detail
