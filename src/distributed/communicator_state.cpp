#include "distributed/communicator_state.hpp"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <array>

#include "core/fail.hpp"

namespace sparsa::detail {
namespace distributed {
namespace {

constexpr std::size_t max_reduction_terms = 7;

/// An all-reduce's payload: the caller's terms, the collective's kind, its square, and the number of failed ranks.
using ReductionPayload = std::array<double, max_reduction_terms + 3>;

constexpr std::string_view mismatched_calls_message =
    "the ranks make different calls: their matrices, types, transposition or vector counts do not match";

/// Ranks with equal affinities are assumed to share their cores.
struct RankAffinity {
  int node_id;
  int first_core = 0;

  bool operator==(const RankAffinity&) const = default;
};

RankAffinity get_rank_affinity(int node_id) {
  RankAffinity affinity{node_id};
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return affinity;
  while (CPU_ISSET(affinity.first_core, &allowed) == 0) ++affinity.first_core;
  return affinity;
}

}  // namespace
}  // namespace distributed

CommunicatorState::CommunicatorState(std::unique_ptr<Transport> transport)
    : transport_(std::move(transport)), failure_kinds_(transport_->size()) {
  using namespace distributed;
  const RankAffinity local_affinity = get_rank_affinity(transport_->node_id());
  std::vector<RankAffinity> affinities(transport_->size());
  transport_->all_gather(&local_affinity, affinities.data(), sizeof local_affinity);
  local_rank_ = static_cast<int>(std::ranges::count(affinities.begin(), affinities.begin() + transport_->rank(),
                                                    local_affinity.node_id, &RankAffinity::node_id));
  // Avoids oversubscription: threads that spin at a barrier while others wait for a core make a product much slower.
  if (std::getenv("OMP_NUM_THREADS") == nullptr) {
    const auto cores_per_rank = static_cast<int>(omp_get_num_procs() / std::ranges::count(affinities, local_affinity));
    omp_set_num_threads(std::clamp(cores_per_rank, 1, omp_get_max_threads()));
  }
}

void CommunicatorState::enter() {
  if (nesting_depth_++ == 0) failure_state_ = FailureState::none;
}

void CommunicatorState::leave(const std::exception_ptr& failure) {
  if (--nesting_depth_ > 0 || transport_->size() == 1) return;
  if (!failure) return all_reduce_with_status(CollectiveKind::leave);
  if (failure_state_ == FailureState::propagated) return;
  const auto propagate = [&](FailureKind failure_kind, const char* message) {
    distributed::ReductionPayload payload{};
    payload.back() = 1;
    transport_->all_reduce(payload);
    throw_first_failure(failure_state_ == FailureState::rejected ? FailureKind::none : failure_kind, message);
  };
  // An exception that is not a Sparsa error keeps its type on the rank that threw it; the other ranks get an Error.
  const auto propagate_foreign = [&](const char* message) {
    const bool originated_here = failure_state_ != FailureState::rejected;
    try {
      propagate(FailureKind::other, message);
    } catch (const Error&) {
      if (!originated_here) throw;
    }
  };
  try {
    std::rethrow_exception(failure);
  } catch (const InvalidArgument& error) {
    propagate(FailureKind::invalid_argument, error.what());
  } catch (const FileError& error) {
    propagate(FailureKind::file, error.what());
  } catch (const DeviceError& error) {
    propagate(FailureKind::device, error.what());
  } catch (const OutOfMemory& error) {
    propagate(FailureKind::memory, error.what());
  } catch (const std::bad_alloc&) {
    propagate(FailureKind::memory, "the host is out of memory");
  } catch (const Error& error) {
    propagate(FailureKind::other, error.what());
  } catch (const std::exception& error) {
    propagate_foreign(error.what());
  } catch (...) {
    propagate_foreign("an unknown exception was thrown");
  }
}

void CommunicatorState::all_reduce_with_status(CollectiveKind kind, std::span<double> terms) {
  using namespace distributed;
  ReductionPayload payload{};
  std::ranges::copy(terms, payload.begin());
  double& kind_sum = payload[max_reduction_terms] = static_cast<double>(kind);
  double& square_sum = payload[max_reduction_terms + 1] = kind_sum * kind_sum;
  transport_->all_reduce(payload);
  // By the Cauchy-Schwarz inequality, (sum of kinds)^2 = size * (sum of squares) only if all kinds are equal.
  if (payload.back() != 0 || kind_sum * kind_sum != square_sum * transport_->size())
    throw_first_failure(FailureKind::none, "");
  std::copy_n(payload.begin(), terms.size(), terms.begin());
}

void CommunicatorState::sum(std::span<double> terms) {
  if (terms.size() <= distributed::max_reduction_terms) return all_reduce_with_status(CollectiveKind::sum, terms);
  // A rank that has failed sends only the fixed payload, so the ranks first confirm that all have equally many terms.
  const auto count = static_cast<double>(terms.size());
  std::array<double, 2> moments = {count, count * count};
  all_reduce_with_status(CollectiveKind::long_sum, moments);
  if (moments[0] * moments[0] != moments[1] * transport_->size()) throw_first_failure(FailureKind::none, "");
  transport_->all_reduce(terms);
}

void CommunicatorState::all_gather(const void* send_buffer, void* receive_buffer, int bytes) {
  all_reduce_with_status(CollectiveKind::gather);
  transport_->all_gather(send_buffer, receive_buffer, bytes);
}

std::vector<int64_t> CommunicatorState::all_to_all(const std::vector<int64_t>& send_values) {
  std::vector<int64_t> received_values(send_values.size());
  all_reduce_with_status(CollectiveKind::all_to_all);
  ++all_to_all_count_;
  transport_->all_to_all(send_values.data(), received_values.data());
  return received_values;
}

void CommunicatorState::exchange(std::span<const Transport::PeerBuffers> messages, int tag,
                                 const std::function<void()>& overlapped_work) {
  transport_->start_exchange(messages, tag);
  try {
    if (overlapped_work) overlapped_work();
  } catch (...) {
    transport_->finish_exchange();
    throw;
  }
  const Transport::ExchangeStatus status = transport_->finish_exchange();
  if (status == Transport::ExchangeStatus::mismatched) fail("{}", distributed::mismatched_calls_message);
  if (status == Transport::ExchangeStatus::rejected) {
    failure_state_ = FailureState::rejected;
    fail<Error>("another rank has failed");
  }
}

void CommunicatorState::throw_first_failure(FailureKind local_failure, const char* message) {
  // The all-gather is also a barrier: no rank sends again while another may still reject its messages.
  transport_->all_gather(&local_failure, failure_kinds_.data(), sizeof local_failure);
  failure_state_ = FailureState::propagated;
  const auto first_failure =
      std::ranges::find_if(failure_kinds_, [](FailureKind failure_kind) { return failure_kind != FailureKind::none; });
  if (first_failure == failure_kinds_.end()) fail("{}", distributed::mismatched_calls_message);
  const auto rank = static_cast<int>(first_failure - failure_kinds_.begin());
  std::array<char, 4096> text{};
  std::size_t length = std::string_view(message).copy(text.data(), text.size() - 1);
  // Truncates at a UTF-8 character boundary.
  while (length > 0 && (message[length] & 0xc0) == 0x80) text.at(--length) = 0;
  transport_->broadcast(text.data(), text.size(), rank);
  const std::string full_message = fmt::format("{} (on rank {})", text.data(), rank);
  if (*first_failure == FailureKind::invalid_argument) throw InvalidArgument(full_message);
  if (*first_failure == FailureKind::file) throw FileError(full_message);
  if (*first_failure == FailureKind::device) throw DeviceError(full_message);
  if (*first_failure == FailureKind::memory) throw OutOfMemory(full_message);
  throw Error(full_message);
}

}  // namespace sparsa::detail
