#pragma once

#include <exception>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "sparsa/device/array.hpp"
#include "sparsa/device/transport.hpp"

namespace sparsa {

namespace detail {
class CommunicatorState;
}

/// The processes (ranks) that share a distributed matrix. `sparsa::communicator` in sparsa/mpi.hpp creates one from an
/// MPI_Comm.
///
/// Every function that takes a Communicator is collective: all ranks must call it, in the same order and from one
/// thread at a time. If it fails on one rank, it throws on all, with that rank's message. Copies are cheap, and refer
/// to the same communicator.
class Communicator {
 public:
  /// A single-rank communicator, which does not use MPI.
  Communicator() = default;

  /// Collective. Unless OMP_NUM_THREADS is set, ranks that may run on the same cores divide those cores between their
  /// OpenMP thread pools.
  explicit Communicator(std::unique_ptr<Transport> transport);

  /// Returns MPI_COMM_WORLD, for programs that do not link with MPI. If MPI is not initialized, it initializes MPI and
  /// finalizes it at exit.
  /// @throws DeviceError if Sparsa was built without MPI.
  static Communicator world();

  /// Returns the communicator with the Fortran `handle`, as from MPI_Comm_c2f.
  /// @throws DeviceError if Sparsa was built without MPI, or that MPI library is not running.
  static Communicator from_fortran(int handle);

  /// Not collective. `local_rank` is this rank's index among the ranks on its node.
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] int local_rank() const;

  /// Returns this rank's device. Ranks share devices if there are fewer devices than ranks.
  /// @param name "cuda" or "opencl" selects among that back end's devices by local rank, and an empty name among the
  ///   devices like `Device::best()`. A name with an index, such as "cuda:1", is used as given.
  /// @throws DeviceError if there is no such device.
  [[nodiscard]] Device device(std::string_view name = {}) const;

  /// Returns `action()`. If it throws on one rank, this throws on all, regardless of which collective the others have
  /// reached. The ranks confirm success once, at the end, instead of after each product inside. `action` must therefore
  /// not catch the exceptions of collective calls.
  template <class Action>
  auto together(const Action& action) const {
    enter();
    const auto run_action = [&] {
      try {
        return action();
      } catch (...) {
        leave(std::current_exception());
        throw;
      }
    };
    if constexpr (std::is_void_v<decltype(action())>) {
      run_action();
      leave(nullptr);
    } else {
      auto result = run_action();
      leave(nullptr);
      return result;
    }
  }

  /// Begin and end a `together` block, for language bindings. `failure` is the exception thrown in between, or null.
  void enter() const;
  void leave(const std::exception_ptr& failure) const;

  /// Replaces `terms` by their sums over the ranks (all-reduce). All ranks get bitwise equal results.
  /// Up to 7 terms take one message exchange, and more take two.
  void sum(std::span<double> terms) const;
  [[nodiscard]] double sum(double term) const {
    sum({&term, 1});
    return term;
  }

  /// Returns every rank's `value`, in rank order (all-gather).
  template <class T>
    requires std::is_trivially_copyable_v<T>
  [[nodiscard]] std::vector<T> all(const T& value) const {
    std::vector<T> values = together([&] { return std::vector<T>(size(), value); });
    gather(&value, values.data(), sizeof(T));
    return values;
  }

  /// Concatenates every rank's `part` in host memory on rank 0. The other ranks get an empty array.
  [[nodiscard]] Array gathered(const Array& part) const;

  /// The inverse of `gathered`: returns this rank's `size` elements of rank 0's `whole`, in host memory.
  /// @throws InvalidArgument if `size` is negative, or the sizes of all ranks do not sum to the size of `whole`.
  [[nodiscard]] Array scattered(const Array& whole, std::int64_t size) const;

  bool operator==(const Communicator&) const = default;

  /// Internal. Null for a default-constructed communicator.
  [[nodiscard]] detail::CommunicatorState* state() const { return state_.get(); }

 private:
  void gather(const void* send_buffer, void* receive_buffer, int bytes) const;

  std::shared_ptr<detail::CommunicatorState> state_;
};

}  // namespace sparsa
