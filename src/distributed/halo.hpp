#pragma once

#include "device/stream_key.hpp"
#include "distributed/communication_pattern.hpp"
#include "distributed/vector_index_set.hpp"

namespace sparsa::detail::distributed {

/// The column blocks that ranks exchange in a product. For a Matrix or an OperatorMatrix, a block is one column of the
/// matrix or of its graph.
struct HaloBlocks {
  /// Collective. `required_blocks` has the ascending global indices of the blocks that this rank needs from others.
  /// Rank r owns the blocks from rank_offsets[r] to rank_offsets[r + 1] - 1.
  HaloBlocks(const Communicator& communicator, const std::vector<int64_t>& required_blocks,
             const std::vector<int64_t>& rank_offsets);

  CommunicationPattern pattern;      ///< Block counts, directed from the owners to the ranks that need them.
  std::vector<int64_t> send_blocks;  ///< The local indices of the blocks to send, grouped by destination rank.
  int64_t owned_block_count;
};

/// The halo exchange. A rank's halo is a packed array of the vector elements that it needs from other ranks (ghost
/// values). The constructor, `fetch` and `add_to_owners` are collective, and must be called within `together`.
class Halo {
 public:
  Halo(const HaloBlocks& blocks, const BlockOffsetFunction& get_block_offset, const Device& device);

  [[nodiscard]] const CommunicationPattern& pattern() const { return forward_pattern_; }
  [[nodiscard]] int64_t nbytes() const;

  /// Returns the reusable halo buffer for `type` on the stream of `device`.
  [[nodiscard]] Array get_buffer(Type type, const Device& device);

  /// Fills `halo` from the owners' parts of `vector`. Calls `overlapped_work`, which should queue independent device
  /// work, while the messages are in flight.
  void fetch(const Array& vector, const Array& halo, const std::function<void()>& overlapped_work = {});

  /// The transpose of `fetch`: sends `halo` to the owners, which add it to their parts of `vector`.
  void add_to_owners(const Array& halo, const Array& vector, const std::function<void()>& overlapped_work = {});

 private:
  struct Buffers {
    StreamKey stream_key;
    Array packed;
    Array halo;
    // The staging buffers have Type::none if the transport can access the device's memory.
    Array pinned_packed;
    Array pinned_halo;
  };

  Buffers& get_buffers(Type type, const Device& device);

  /// Runs the exchange, staged through the pinned buffers if they are allocated.
  void exchange_buffers(const CommunicationPattern& pattern, const Array& send_buffer, const Array& pinned_send,
                        const Array& receive_buffer, const Array& pinned_receive,
                        const std::function<void()>& overlapped_work) const;

  CommunicationPattern forward_pattern_;
  CommunicationPattern reverse_pattern_;
  VectorIndexSet send_indices_;
  Device upload_stream_;  // A separate stream, so that the upload of received data overlaps the product.
  std::map<std::pair<Type, const void*>, Buffers> buffers_;
};

}  // namespace sparsa::detail::distributed
