#pragma once

#include <string_view>
#include <utility>

#include "core/fail.hpp"

namespace sparsa::detail::distributed {

/// Marks the current thread as running a solve that has no communicator. Such a solve treats its vectors as complete,
/// so a distributed product in one of its callbacks would give a wrong result.
class SerialScope {
 public:
  /// An empty `solver_name` clears the mark within this scope, for a solve that has a communicator.
  explicit SerialScope(std::string_view solver_name) : outer_solver_(std::exchange(current_solver_, solver_name)) {}
  SerialScope(const SerialScope&) = delete;
  SerialScope& operator=(const SerialScope&) = delete;
  ~SerialScope() { current_solver_ = outer_solver_; }

  /// Throws InvalidArgument if the mark is set.
  static void check_allows_distributed_product() {
    if (current_solver_.empty()) return;
    fail(
        "{}: a callback multiplies by a DistributedMatrix, but the solve has no communicator; pass comm= in Python, or "
        "set Functions::ranks in C++",
        current_solver_);
  }

 private:
  static inline thread_local std::string_view current_solver_;
  std::string_view outer_solver_;
};

}  // namespace sparsa::detail::distributed
