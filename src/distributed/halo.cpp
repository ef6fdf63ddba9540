#include "distributed/halo.hpp"

#include <algorithm>

#include "device/primitives/primitives.hpp"

namespace sparsa::detail::distributed {
namespace {

/// Returns the pattern in which this rank sends each of `blocks` to its owner.
CommunicationPattern build_pattern_to_owners(const Communicator& communicator, const std::vector<int64_t>& blocks,
                                             const std::vector<int64_t>& rank_offsets) {
  std::vector<int64_t> counts(communicator.size());
  for (int owner = 0; owner < communicator.size(); ++owner) {
    counts[owner] = std::ranges::lower_bound(blocks, rank_offsets[owner + 1]) -
                    std::ranges::lower_bound(blocks, rank_offsets[owner]);
  }
  return {communicator, counts};
}

/// Whether the transport can access the memory of `device` without staging.
bool is_transport_accessible(const Communicator& communicator, const Device& device) {
  return communicator.size() == 1 || device.backend() == Backend::cpu ||
         (device.backend() == Backend::cuda && communicator.state()->transport().is_cuda_aware());
}

/// Converts the block counts of `blocks` to element counts.
CommunicationPattern build_element_pattern(const HaloBlocks& blocks, const BlockOffsetFunction& get_block_offset) {
  std::vector<int64_t> counts = blocks.pattern.send_counts();
  auto block = blocks.send_blocks.begin();
  for (int64_t& count : counts) {
    const auto end = block + std::exchange(count, 0);
    for (; block != end; ++block) count += get_block_offset(*block + 1) - get_block_offset(*block);
  }
  return {blocks.pattern.communicator(), counts};
}

}  // namespace

HaloBlocks::HaloBlocks(const Communicator& communicator, const std::vector<int64_t>& required_blocks,
                       const std::vector<int64_t>& rank_offsets)
    : pattern(build_pattern_to_owners(communicator, required_blocks, rank_offsets).reversed()),
      send_blocks(pattern.reversed().exchange_to_host(required_blocks).to_vector<int64_t>()),
      owned_block_count(rank_offsets[communicator.rank() + 1] - rank_offsets[communicator.rank()]) {
  for (int64_t& block : send_blocks) block -= rank_offsets[communicator.rank()];
}

Halo::Halo(const HaloBlocks& blocks, const BlockOffsetFunction& get_block_offset, const Device& device)
    : forward_pattern_(build_element_pattern(blocks, get_block_offset)),
      reverse_pattern_(forward_pattern_.reversed()),
      send_indices_(blocks.send_blocks, get_block_offset, get_block_offset(blocks.owned_block_count), device),
      upload_stream_(device.new_stream()) {
  // A peer's first message may arrive during any MPI call, so a CUDA-aware MPI needs a context. On a thread that has
  // none, make_current binds this one permanently.
  if (forward_pattern_.peer_count() > 0 && is_transport_accessible(forward_pattern_.communicator(), device))
    std::ignore = device.context().make_current();
}

int64_t Halo::nbytes() const {
  int64_t bytes = send_indices_.nbytes();
  for (const auto& [key, buffers] : buffers_) bytes += buffers.packed.nbytes() + buffers.halo.nbytes();
  return bytes;
}

Halo::Buffers& Halo::get_buffers(Type type, const Device& device) {
  const StreamKey stream_key = get_stream_key(device);
  const std::pair key(type, stream_key.handle);
  if (const auto found = buffers_.find(key); found != buffers_.end() && found->second.stream_key == stream_key) {
    return found->second;
  }
  Buffers buffers{stream_key,
                  Array::uninitialized(type, forward_pattern_.send_count(), device),
                  Array::uninitialized(type, forward_pattern_.receive_count(), device),
                  {},
                  {}};
  if (!is_transport_accessible(forward_pattern_.communicator(), device)) {
    buffers.pinned_packed = allocate_pinned_array(type, forward_pattern_.send_count(), upload_stream_);
    buffers.pinned_halo = allocate_pinned_array(type, forward_pattern_.receive_count(), upload_stream_);
  }
  return buffers_[key] = buffers;
}

Array Halo::get_buffer(Type type, const Device& device) { return get_buffers(type, device).halo.to(device); }

void Halo::exchange_buffers(const CommunicationPattern& pattern, const Array& send_buffer, const Array& pinned_send,
                            const Array& receive_buffer, const Array& pinned_receive,
                            const std::function<void()>& overlapped_work) const {
  if (pattern.peer_count() == 0) return overlapped_work ? overlapped_work() : void();
  const Device& device = send_buffer.device();
  const bool is_staged = pinned_send.type() != Type::none;
  // Both branches synchronize the stream, so no queued kernel still reads `receive_buffer` when it is overwritten.
  if (is_staged && send_buffer.size() > 0) {
    pinned_send.assign(send_buffer);
  } else {
    device.synchronize();
  }
  const auto submit_overlapped_work = [&] {
    if (overlapped_work) overlapped_work();
    device.context().flush(device.native_stream());
  };
  const std::shared_ptr<void> context_guard = is_staged ? nullptr : device.context().make_current();
  pattern.exchange(is_staged ? pinned_send : send_buffer, is_staged ? pinned_receive : receive_buffer,
                   std::cref(submit_overlapped_work));
  if (!is_staged || receive_buffer.size() == 0) return;
  upload_stream_.context().start_upload(upload_stream_.native_stream(), to_pointer(pinned_receive.address()),
                                        receive_buffer.address(), receive_buffer.nbytes());
  upload_stream_.synchronize();
}

void Halo::fetch(const Array& vector, const Array& halo, const std::function<void()>& overlapped_work) {
  const Buffers& buffers = get_buffers(halo.type(), halo.device());
  const Array packed = buffers.packed.to(halo.device());
  send_indices_.pack(vector, packed);
  exchange_buffers(forward_pattern_, packed, buffers.pinned_packed, halo, buffers.pinned_halo, overlapped_work);
}

void Halo::add_to_owners(const Array& halo, const Array& vector, const std::function<void()>& overlapped_work) {
  const Buffers& buffers = get_buffers(halo.type(), halo.device());
  exchange_buffers(reverse_pattern_, halo, buffers.pinned_halo, buffers.packed, buffers.pinned_packed, overlapped_work);
  send_indices_.scatter_add(buffers.packed, vector);
}

}  // namespace sparsa::detail::distributed
