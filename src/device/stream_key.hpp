#pragma once

#include <cstdint>

namespace sparsa::detail {

/// Identifies a sequence of work that runs in order. Scratch memory may be reused only under an equal key.
///
/// The handle alone is not enough. CUDA reuses the handle of a destroyed stream while that stream's work is still
/// pending, and work that is captured in a graph runs whenever the graph is launched.
struct StreamKey {
  const void* handle = nullptr;
  std::uint64_t id = 0;   ///< The driver's unique id of the stream or, during a capture, of the capture.
  void* graph = nullptr;  ///< The CUgraph that the stream is being captured into, or null.

  bool operator==(const StreamKey&) const = default;

  /// Whether this key has `earlier`'s handle, but the handle now denotes another stream or capture.
  [[nodiscard]] bool supersedes(const StreamKey& earlier) const { return handle == earlier.handle && *this != earlier; }
};

}  // namespace sparsa::detail
