// Chunked uploads of large arrays, which overlap the transfer with the kernels that consume the data.
#pragma once

#include <functional>

#include "device/context.hpp"

namespace sparsa::detail {

/// The size of every chunk but the last. After its first chunked upload, a device keeps two buffers of this size in
/// device memory and two in pinned memory.
constexpr int64_t staging_chunk_bytes = int64_t{16} << 20;

/// Queues work on `chunk`, which contains the source's elements from index `first` on and stays valid until that work
/// is done.
using ChunkConsumer = std::function<void(const Array& chunk, int64_t first)>;

/// Whether `upload_in_chunks` would split `source` into more than one chunk.
bool needs_chunked_upload(const Array& source, const Device& device);

/// Calls `consume` for consecutive contiguous chunks of `source` on `device` and its stream, while later chunks are
/// transferred. A contiguous array that is already on `device` is one chunk, and is not copied. Blocks until all work
/// is done.
void upload_in_chunks(const Array& source, const Device& device, const ChunkConsumer& consume);

}  // namespace sparsa::detail
