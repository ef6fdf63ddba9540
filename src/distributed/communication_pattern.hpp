#pragma once

#include "distributed/communicator_state.hpp"

namespace sparsa::detail::distributed {

/// The number of elements that this rank sends to and receives from each peer, as in MPI_Alltoallv. Send and receive
/// buffers hold the peers' elements contiguously, in rank order. The constructor and the exchanges are collective, and
/// must be called within `together`.
class CommunicationPattern {
 public:
  /// send_counts[r] is the number of elements for rank r. The receive counts come from an all-to-all.
  CommunicationPattern(Communicator communicator, const std::vector<int64_t>& send_counts);

  [[nodiscard]] const Communicator& communicator() const { return communicator_; }
  [[nodiscard]] int64_t send_count() const { return send_count_; }
  [[nodiscard]] int64_t receive_count() const { return receive_count_; }
  [[nodiscard]] int peer_count() const { return static_cast<int>(peers_.size()); }
  [[nodiscard]] std::vector<int64_t> send_counts() const;

  /// Returns the pattern with sends and receives swapped. Not collective.
  [[nodiscard]] CommunicationPattern reversed() const;

  /// Sends `send_buffer` and fills `receive_buffer`, and calls `overlapped_work` while the messages are in flight. Both
  /// arrays must be contiguous, in memory that the transport can access, and free of pending device work.
  void exchange(const Array& send_buffer, const Array& receive_buffer,
                const std::function<void()>& overlapped_work = {}) const;

  /// Sends `send_buffer`, which may be on any device, and returns the received elements in host memory.
  [[nodiscard]] Array exchange_to_host(const Array& send_buffer) const;

 private:
  struct PeerCounts {
    int peer;
    int64_t send_count;
    int64_t receive_count;
  };

  Communicator communicator_;
  std::vector<PeerCounts> peers_;
  int64_t send_count_ = 0;
  int64_t receive_count_ = 0;
  // Part of the message tag, to detect ranks that use different patterns. Collisions are rare.
  int id_ = 0;
  bool is_reversed_ = false;
};

}  // namespace sparsa::detail::distributed
