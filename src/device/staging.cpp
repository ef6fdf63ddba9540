// Double-buffered uploads. While one chunk is transferred, the host copies the next into pinned memory, and the device
// consumes the previous one.
#include "device/staging.hpp"

#include <algorithm>
#include <array>

#include "device/primitives/primitives.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

class Staging {
 public:
  explicit Staging(const Device& device) : buffers_{StagingBuffer(device), StagingBuffer(device)} {}

  static Staging& get_instance(const Device& device) {
    static std::mutex mutex;
    static auto& all = *new std::map<const Context*, Staging>;  // Like the contexts, they are never freed.
    const std::lock_guard lock(mutex);
    return all.try_emplace(&device.context(), device).first->second;
  }

  void upload(const Array& source, const Device& device, const ChunkConsumer& consume) {
    const std::lock_guard lock(mutex_);
    try {
      send_chunks(source, device, consume);
    } catch (...) {
      synchronize_streams(device);  // The source may be freed, and the buffers reused.
      throw;
    }
    synchronize_streams(device);
  }

 private:
  struct StagingBuffer {
    explicit StagingBuffer(const Device& device)
        : copy_stream(device.new_stream()),
          on_device(Array::uninitialized(Type::int8, staging_chunk_bytes, copy_stream)),
          pinned(device.context().allocate_pinned(staging_chunk_bytes)) {}

    Device copy_stream;
    Array on_device;
    std::shared_ptr<void> pinned;
  };

  void send_chunks(const Array& source, const Device& device, const ChunkConsumer& consume) {
    Context& context = device.context();
    const Type type = source.type();
    const int64_t chunk_size = staging_chunk_bytes / size_of(type);
    const auto get_chunk_size = [&](int64_t first) { return std::min(chunk_size, source.size() - first); };
    const bool is_pinned = source.stride() == 1 && context.is_pinned(get_host_pointer(source, 0));
    for (int64_t first = 0; first - chunk_size < source.size(); first += chunk_size) {
      if (first < source.size()) {
        const StagingBuffer& buffer = buffers_[first / chunk_size % 2];
        const Array chunk = source.slice(first, get_chunk_size(first));
        if (!is_pinned) Array::view({{buffer.pinned.get()}, type, chunk.size()}, Device()).assign(chunk);
        device.synchronize();
        context.start_upload(buffer.copy_stream.native_stream(),
                             is_pinned ? get_host_pointer(chunk, 0) : buffer.pinned.get(), buffer.on_device.address(),
                             chunk.nbytes());
      }
      if (const int64_t previous = first - chunk_size; previous >= 0) {
        const StagingBuffer& buffer = buffers_[previous / chunk_size % 2];
        buffer.copy_stream.synchronize();
        consume(Array::view({buffer.on_device.address(), type, get_chunk_size(previous)}, device), previous);
      }
    }
  }

  void synchronize_streams(const Device& device) const {
    for (const StagingBuffer& buffer : buffers_) buffer.copy_stream.synchronize();
    device.synchronize();
  }

  std::mutex mutex_;
  std::array<StagingBuffer, 2> buffers_;
};

}  // namespace
}  // namespace backends

bool needs_chunked_upload(const Array& source, const Device& device) {
  return !source.device().shares_memory_with(device) && device.backend() != Backend::cpu &&
         source.nbytes() > staging_chunk_bytes;
}

void upload_in_chunks(const Array& source, const Device& device, const ChunkConsumer& consume) {
  if (needs_chunked_upload(source, device))
    return backends::Staging::get_instance(device).upload(source.to(Device()), device, consume);
  source.device().synchronize();
  consume(source.stride() == 1 ? source.to(device) : source.copy(device), 0);
  device.synchronize();
}

}  // namespace sparsa::detail
