// The MPI transport. It is header-only and compiled into the including program, so it works with any MPI
// implementation, and the Sparsa library itself does not link with one.
#pragma once

#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#include <algorithm>
#include <string>
#include <utility>

#include "sparsa/sparsa.hpp"

namespace sparsa {
namespace detail {

inline void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  char description[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(status, description, &length);
  throw DeviceError(std::string("MPI failed: ") + description);
}

inline bool mpi_is_running() {
  int is_initialized = 0;
  int is_finalized = 0;
  MPI_Initialized(&is_initialized);
  MPI_Finalized(&is_finalized);
  return is_initialized != 0 && is_finalized == 0;
}

class MpiTransport final : public Transport {
 public:
  /// Duplicates `comm`, so that Sparsa's messages never match the caller's.
  explicit MpiTransport(MPI_Comm comm) {
    check_mpi(MPI_Comm_dup(comm, &comm_));
    check_mpi(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN));
    check_mpi(MPI_Comm_rank(comm_, &rank_));
    check_mpi(MPI_Comm_size(comm_, &size_));
    MPI_Comm node_comm = MPI_COMM_NULL;
    check_mpi(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_comm));
    check_mpi(MPI_Allreduce(&rank_, &node_id_, 1, MPI_INT, MPI_MIN, node_comm));
    check_mpi(MPI_Comm_free(&node_comm));
  }

  ~MpiTransport() override {
    if (mpi_is_running()) MPI_Comm_free(&comm_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] int node_id() const override { return node_id_; }

  [[nodiscard]] bool is_cuda_aware() const override {
#if defined(OMPI_HAVE_MPI_EXT_CUDA) || defined(MPIX_GPU_SUPPORT_CUDA)
    return MPIX_Query_cuda_support() != 0;
#else
    return false;
#endif
  }

  void start_exchange(std::span<const PeerBuffers> messages, int tag) override {
    check_running();
    requests_.assign(2 * messages.size(), MPI_REQUEST_NULL);
    messages_ = messages;
    tag_ = 2 * tag + parity_;
    MPI_Request* request = requests_.data();
    for (const auto& [peer, send_buffer, receive_buffer] : messages) {
      check_mpi(MPI_Irecv(receive_buffer.data(), static_cast<int>(receive_buffer.size()), MPI_INT32_T, peer,
                          MPI_ANY_TAG, comm_, request++));
    }
    for (const auto& [peer, send_buffer, receive_buffer] : messages) {
      check_mpi(MPI_Isend(send_buffer.data(), static_cast<int>(send_buffer.size()), MPI_INT32_T, peer, tag_, comm_,
                          request++));
    }
  }

  ExchangeStatus finish_exchange() override {
    ExchangeStatus worst_status = ExchangeStatus::ok;
    for (std::size_t i = 0; i < requests_.size(); ++i) {
      MPI_Status status;
      const int result = MPI_Wait(&requests_[i], &status);
      int error_class = MPI_SUCCESS;
      MPI_Error_class(result, &error_class);
      if (error_class != MPI_ERR_TRUNCATE) check_mpi(result);
      if (i >= messages_.size()) continue;
      int count = 0;
      MPI_Get_count(&status, MPI_INT32_T, &count);
      if (error_class == MPI_ERR_TRUNCATE || status.MPI_TAG != tag_ ||
          std::cmp_not_equal(count, messages_[i].receive_buffer.size())) {
        worst_status = std::max(
            worst_status, status.MPI_TAG == rejection_tag ? ExchangeStatus::rejected : ExchangeStatus::mismatched);
      }
    }
    return worst_status;
  }

  void all_reduce(std::span<double> terms) override {
    check_running();
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Iallreduce(MPI_IN_PLACE, terms.data(), static_cast<int>(terms.size()), MPI_DOUBLE, MPI_SUM, comm_,
                             &request));
    for (int is_done = 0; is_done == 0;) {
      check_mpi(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
      if (is_done == 0) reject_pending_message();
    }
    parity_ = 1 - parity_;
  }

  void all_gather(const void* send_buffer, void* receive_buffer, int bytes) override {
    check_mpi(MPI_Allgather(send_buffer, bytes, MPI_BYTE, receive_buffer, bytes, MPI_BYTE, comm_));
  }

  void all_to_all(const std::int64_t* send_values, std::int64_t* received_values) override {
    check_mpi(MPI_Alltoall(send_values, 1, MPI_INT64_T, received_values, 1, MPI_INT64_T, comm_));
  }

  void broadcast(void* data, int bytes, int root) override { check_mpi(MPI_Bcast(data, bytes, MPI_BYTE, root, comm_)); }

 private:
  static constexpr int rejection_tag = 0;  // The tag of the empty reply that rejects a message.

  static void check_running() {
    if (!mpi_is_running()) throw DeviceError("MPI has been finalized");
  }

  /// If a message is pending from a rank that has not reached the current all-reduce, discards it and replies with
  /// `rejection_tag`. noexcept, because if even the discard buffer cannot be allocated, the job can only terminate.
  void reject_pending_message() noexcept {
    int has_message = 0;
    int count = 0;
    MPI_Status status;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &has_message, &status));
    if (has_message == 0 || status.MPI_TAG % 2 != parity_) return;
    check_mpi(MPI_Get_count(&status, MPI_INT32_T, &count));
    std::vector<std::int32_t> discard_buffer(count);
    check_mpi(MPI_Sendrecv(nullptr, 0, MPI_INT32_T, status.MPI_SOURCE, rejection_tag, discard_buffer.data(), count,
                           MPI_INT32_T, status.MPI_SOURCE, status.MPI_TAG, comm_, MPI_STATUS_IGNORE));
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  int node_id_ = 0;
  // The number of all-reduces so far, modulo 2. As a tag's lowest bit, it distinguishes a sender that has completed the
  // current all-reduce from one that has not reached it.
  int parity_ = 0;
  int tag_ = 0;
  std::span<const PeerBuffers> messages_;
  std::vector<MPI_Request> requests_;  // The receives, followed by the sends.
};

}  // namespace detail

/// Returns the Communicator for `comm`. The first call for each `comm` is collective; later calls return the same
/// object.
/// @throws InvalidArgument if MPI is not running, or `comm` is null or an intercommunicator.
/// @throws DeviceError if an MPI call fails.
inline Communicator communicator(MPI_Comm comm) {
  if (!detail::mpi_is_running())
    throw InvalidArgument("communicator: MPI has not been initialized, or has been finalized");
  int is_intercommunicator = 0;
  if (comm != MPI_COMM_NULL) detail::check_mpi(MPI_Comm_test_inter(comm, &is_intercommunicator));
  if (comm == MPI_COMM_NULL || is_intercommunicator != 0) {
    throw InvalidArgument("communicator: comm must not be MPI_COMM_NULL or an intercommunicator");
  }
  static const int key = [] {
    const auto delete_attribute = [](MPI_Comm /*comm*/, int /*key*/, void* attribute, void* /*extra*/) -> int {
      delete static_cast<Communicator*>(attribute);
      return MPI_SUCCESS;
    };
    int created = MPI_KEYVAL_INVALID;
    detail::check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_attribute, &created, nullptr));
    return created;
  }();
  void* attribute = nullptr;
  int has_attribute = 0;
  detail::check_mpi(MPI_Comm_get_attr(comm, key, static_cast<void*>(&attribute), &has_attribute));
  if (has_attribute == 0) {
    attribute = new Communicator(std::make_unique<detail::MpiTransport>(comm));
    detail::check_mpi(MPI_Comm_set_attr(comm, key, attribute));
  }
  return *static_cast<Communicator*>(attribute);
}

}  // namespace sparsa
