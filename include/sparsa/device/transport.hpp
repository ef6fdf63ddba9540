// The interface that a Communicator requires of a message-passing library. sparsa/mpi.hpp implements it for MPI.
#pragma once

#include <cstdint>
#include <span>

namespace sparsa {

/// All ranks must call the communicating functions in the same order. Each throws DeviceError if the message-passing
/// library itself fails.
class Transport {
 public:
  /// The buffers of an exchange with one peer. Both ranks must list each other, even if one direction is empty.
  struct PeerBuffers {
    int peer;
    std::span<const std::int32_t> send_buffer;
    std::span<std::int32_t> receive_buffer;
  };

  /// The outcome of an exchange, in order of increasing severity. `mismatched`: a message had an unexpected tag or
  /// length. `rejected`: a peer was already waiting in all_reduce.
  enum class ExchangeStatus : std::uint8_t { ok, mismatched, rejected };

  /// The maximum length of a message, in 32-bit words.
  static constexpr std::int64_t max_message_words = INT32_MAX;

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// An identifier that two ranks share if and only if they run on the same node.
  [[nodiscard]] virtual int node_id() const = 0;

  /// Whether message buffers may be in CUDA device memory.
  [[nodiscard]] virtual bool is_cuda_aware() const = 0;

  /// Starts nonblocking sends and receives.
  /// @param messages The buffers for each peer. Must stay valid until finish_exchange returns.
  /// @param tag From 1 to 16000. A message that arrives with a different tag is mismatched.
  virtual void start_exchange(std::span<const PeerBuffers> messages, int tag) = 0;

  /// Waits for the exchange, and returns the most severe status of its messages.
  virtual ExchangeStatus finish_exchange() = 0;

  /// Replaces `terms` by their sums over the ranks, bitwise equal on all. While it waits, it rejects each message from
  /// a rank that has not reached this call.
  virtual void all_reduce(std::span<double> terms) = 0;

  /// Copies `bytes` bytes from each rank's `send_buffer` into every rank's `receive_buffer`, in rank order.
  virtual void all_gather(const void* send_buffer, void* receive_buffer, int bytes) = 0;

  /// Sends send_values[r] to each rank r, and stores the value from rank r in received_values[r].
  virtual void all_to_all(const std::int64_t* send_values, std::int64_t* received_values) = 0;

  /// Copies `bytes` bytes of `data` from rank `root` to all ranks.
  virtual void broadcast(void* data, int bytes, int root) = 0;
};

}  // namespace sparsa
