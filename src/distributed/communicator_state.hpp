// Error propagation: how a failure on one rank ends a collective call on all ranks, with no extra messages while
// nothing fails.
//
// Ranks block on each other in only two operations: an all-reduce, and a point-to-point exchange. Every other
// collective directly follows an all-reduce. Each all-reduce carries a failure count and a code for the operation.
//
// A rank that fails skips to the next all-reduce and increments the failure count. While a rank waits in an all-reduce,
// it rejects messages from ranks that have not reached it, which makes their exchange fail too. All ranks then receive
// the first failure's type and message, and throw it. Mismatched collective calls end in the same way.
#pragma once

#include <functional>

#include "core/integers.hpp"
#include "sparsa/device/communicator.hpp"

namespace sparsa::detail {

/// The state that all copies of a Communicator share.
class CommunicatorState {
 public:
  explicit CommunicatorState(std::unique_ptr<Transport> transport);

  [[nodiscard]] Transport& transport() const { return *transport_; }
  [[nodiscard]] int local_rank() const { return local_rank_; }

  /// Begin and end a `Communicator::together` block. Blocks nest, and only the outermost one communicates. `failure` is
  /// the exception that ended the block, or null.
  void enter();
  void leave(const std::exception_ptr& failure);

  void sum(std::span<double> terms);
  void all_gather(const void* send_buffer, void* receive_buffer, int bytes);

  /// Sends send_values[r] to each rank r, and returns the value received from each rank.
  [[nodiscard]] std::vector<int64_t> all_to_all(const std::vector<int64_t>& send_values);

  /// The number of all_to_all calls so far. It is equal on all ranks, and identifies a CommunicationPattern.
  [[nodiscard]] int64_t all_to_all_count() const { return all_to_all_count_; }

  /// Sends and receives `messages`, and calls `overlapped_work` while they are in flight. Must be called within
  /// `together`.
  void exchange(std::span<const Transport::PeerBuffers> messages, int tag,
                const std::function<void()>& overlapped_work);

 private:
  enum class FailureKind : std::uint8_t { none, other, invalid_argument, file, device, memory };

  /// `rejected`: a peer rejected this rank's message, so a failure here only echoes another rank's.
  /// `propagated`: all ranks have already exchanged the failure.
  enum class FailureState : std::uint8_t { none, rejected, propagated };

  enum class CollectiveKind : std::uint8_t { sum, long_sum, leave, gather, all_to_all };

  /// Sums `terms` over the ranks. Throws on all ranks if one has failed, or if they disagree on `kind`.
  void all_reduce_with_status(CollectiveKind kind, std::span<double> terms = {});

  /// Collective: throws the failure of the lowest failed rank, or InvalidArgument for mismatched calls if none failed.
  [[noreturn]] void throw_first_failure(FailureKind local_failure, const char* message);

  std::unique_ptr<Transport> transport_;
  // One per rank. Preallocated, because the failure may be out-of-memory.
  std::vector<FailureKind> failure_kinds_;
  int local_rank_ = 0;
  int nesting_depth_ = 0;
  int64_t all_to_all_count_ = 0;
  FailureState failure_state_ = FailureState::none;
};

}  // namespace sparsa::detail
