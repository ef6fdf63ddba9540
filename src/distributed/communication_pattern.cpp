#include "distributed/communication_pattern.hpp"

#include "core/fail.hpp"
#include "device/context.hpp"

namespace sparsa::detail::distributed {
namespace {

/// Views `count` elements of `array`, starting at `first`, as the 32-bit words that a Transport sends.
std::span<int32_t> view_as_message_words(const Array& array, int64_t first, int64_t count) {
  const Array slice = array.slice(first, count);
  const int64_t word_count = slice.nbytes() / 4;
  if (word_count > Transport::max_message_words) {
    fail("a message between two ranks would have {} bytes, but the limit is 8 GiB; use more ranks", slice.nbytes());
  }
  return {static_cast<int32_t*>(to_pointer(slice.address())), static_cast<std::size_t>(word_count)};
}

}  // namespace

CommunicationPattern::CommunicationPattern(Communicator communicator, const std::vector<int64_t>& send_counts)
    : communicator_(std::move(communicator)) {
  const std::vector<int64_t> receive_counts =
      communicator_.size() == 1 ? send_counts : communicator_.state()->all_to_all(send_counts);
  if (communicator_.size() > 1) id_ = static_cast<int>(communicator_.state()->all_to_all_count() % 499);
  for (int peer = 0; peer < communicator_.size(); ++peer) {
    if (send_counts[peer] == 0 && receive_counts[peer] == 0) continue;
    peers_.push_back({peer, send_counts[peer], receive_counts[peer]});
    send_count_ += send_counts[peer];
    receive_count_ += receive_counts[peer];
  }
}

std::vector<int64_t> CommunicationPattern::send_counts() const {
  std::vector<int64_t> counts_by_rank(communicator_.size());
  for (const PeerCounts& counts : peers_) counts_by_rank[counts.peer] = counts.send_count;
  return counts_by_rank;
}

CommunicationPattern CommunicationPattern::reversed() const {
  CommunicationPattern result = *this;
  for (PeerCounts& counts : result.peers_) std::swap(counts.send_count, counts.receive_count);
  std::swap(result.send_count_, result.receive_count_);
  result.is_reversed_ = !is_reversed_;
  return result;
}

void CommunicationPattern::exchange(const Array& send_buffer, const Array& receive_buffer,
                                    const std::function<void()>& overlapped_work) const {
  if (communicator_.size() == 1) {
    receive_buffer.assign(send_buffer);
    return overlapped_work ? overlapped_work() : void();
  }
  if (size_of(send_buffer.type()) % 4 != 0)
    fail("elements sent between ranks must have a multiple of 4 bytes, got {}", name_of(send_buffer.type()));
  // Reused, so that a product does not allocate.
  static thread_local std::vector<Transport::PeerBuffers> messages;
  messages.clear();
  int64_t send_offset = 0;
  int64_t receive_offset = 0;
  for (const PeerCounts& counts : peers_) {
    messages.push_back({counts.peer, view_as_message_words(send_buffer, send_offset, counts.send_count),
                        view_as_message_words(receive_buffer, receive_offset, counts.receive_count)});
    send_offset += counts.send_count;
    receive_offset += counts.receive_count;
  }
  // The tag encodes the pattern, the element type and the direction, so that a mismatch in any of them is detected.
  communicator_.state()->exchange(
      messages, 32 * id_ + 2 * static_cast<int>(send_buffer.type()) + (is_reversed_ ? 1 : 2), overlapped_work);
}

Array CommunicationPattern::exchange_to_host(const Array& send_buffer) const {
  Array receive_buffer = Array::uninitialized(send_buffer.type(), receive_count_);
  exchange(send_buffer.stride() == 1 ? send_buffer.to(Device()) : send_buffer.copy(Device()), receive_buffer);
  return receive_buffer;
}

}  // namespace sparsa::detail::distributed
