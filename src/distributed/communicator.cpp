#include <filesystem>

#include "core/shared_library.hpp"
#include "device/context.hpp"
#include "distributed/communication_pattern.hpp"

namespace sparsa {
namespace detail::distributed {
namespace {

/// Loads the MPI module on first use, from the directory that contains this library.
const SharedLibrary& load_mpi_module() {
  static const SharedLibrary loaded(
      {[] {
        Dl_info library{};
        dladdr(reinterpret_cast<void*>(&devices), &library);
        return std::filesystem::path(library.dli_fname).replace_filename("libsparsa_mpi.so").string();
      }()},
      "MPI is not available: install it with its headers, such as Debian's libopenmpi-dev, and build Sparsa again");
  return loaded;
}

}  // namespace
}  // namespace detail::distributed

Communicator::Communicator(std::unique_ptr<Transport> transport)
    : state_(std::make_shared<detail::CommunicatorState>(std::move(transport))) {}

Communicator Communicator::world() {
  void (*create)(Communicator*) = detail::distributed::load_mpi_module()["sparsa_mpi_world"];
  Communicator result;
  create(&result);
  return result;
}

Communicator Communicator::from_fortran(int handle) {
  void (*create)(int, Communicator*) = detail::distributed::load_mpi_module()["sparsa_mpi_from_fortran"];
  Communicator result;
  create(handle, &result);
  return result;
}

int Communicator::rank() const { return state_ ? state_->transport().rank() : 0; }
int Communicator::size() const { return state_ ? state_->transport().size() : 1; }
int Communicator::local_rank() const { return state_ ? state_->local_rank() : 0; }

Device Communicator::device(std::string_view name) const {
  return together([&] { return detail::select_device(name, local_rank()); });
}

void Communicator::enter() const {
  if (state_) state_->enter();
}

void Communicator::leave(const std::exception_ptr& failure) const {
  if (state_) state_->leave(failure);
}

void Communicator::sum(std::span<double> terms) const {
  if (size() > 1) state_->sum(terms);
}

void Communicator::gather(const void* send_buffer, void* receive_buffer, int bytes) const {
  if (size() > 1) state_->all_gather(send_buffer, receive_buffer, bytes);
}

Array Communicator::gathered(const Array& part) const {
  return together([&] {
    std::vector<std::int64_t> counts(size());
    counts[0] = part.size();
    return size() == 1 ? part.to(Device())
                       : detail::distributed::CommunicationPattern(*this, counts).exchange_to_host(part);
  });
}

Array Communicator::scattered(const Array& whole, std::int64_t size) const {
  using namespace detail::distributed;
  return together([&] {
    std::vector<std::int64_t> counts(this->size());
    counts[0] = size;
    if (size < 0) detail::fail("scattered: size must be >= 0, got {}", size);
    const CommunicationPattern pattern = CommunicationPattern(*this, counts).reversed();
    if (rank() == 0 && whole.size() != pattern.send_count()) {
      detail::fail("scattered: whole has {} elements, but the sizes of all ranks sum to {}", whole.size(),
                   pattern.send_count());
    }
    const Type type = all(whole.type())[0];
    return this->size() == 1 ? whole.to(Device())
                             : pattern.exchange_to_host(rank() == 0 ? whole : Array::uninitialized(type, 0));
  });
}

}  // namespace sparsa
