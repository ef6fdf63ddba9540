// A vectorized interpreter for expressions on the CPU. Each step runs as a separate loop over a chunk of elements that
// fits in the L1 cache, which amortizes the interpretation overhead and needs no run-time compiler.
#pragma once

#include <initializer_list>
#include <memory>

#include "expressions/host_steps.hpp"
#include "expressions/step_sequence.hpp"

namespace sparsa::detail {

/// Typed expressions compiled to instructions. Threads may share one HostCode, each with a separate Evaluator.
class HostCode {
 public:
  explicit HostCode(std::vector<Expression> results);

 private:
  friend class Evaluator;

  struct Instruction {
    HostStep run = nullptr;  ///< Null if the step computes nothing: its values are already in memory, or unused.
    int slot = -1;           ///< The evaluator's scratch buffer for the step's values, or -1.
  };

  StepSequence steps_;
  std::vector<Instruction> instructions_;
  int slot_count_ = 0;
};

/// Runs a HostCode, and owns the scratch buffers (slots) for its intermediate values.
class Evaluator {
 public:
  static constexpr int64_t chunk_size = 256;
  using Parameters = std::initializer_list<const void*>;

  /// `max_count` bounds the item count of every later call, which reduces the slot size for small inputs.
  explicit Evaluator(const HostCode& code, int64_t max_count = chunk_size);

  /// Evaluates the items [first, first + count), with count <= chunk_size. Each parameter points to `count` elements of
  /// its type.
  void run(int64_t first, int64_t count, Parameters parameters = {}) {
    run_chunk(first, count, parameters, 0, nullptr);
  }

  /// The values of result `index`. They are valid until the next run, and may alias an array that the expression loads.
  template <class T = void>
  [[nodiscard]] const T* result(std::size_t index) const {
    return static_cast<const T*>(values_[code_.steps_.results()[index]]);
  }

  /// Evaluates the only result for any number of items into `out`, which must not alias a parameter.
  void fill(void* out, int64_t first, int64_t count, Parameters parameters = {});

 private:
  [[nodiscard]] void* slot(int index) const { return slots_.get() + index * slot_size_; }
  void run_chunk(int64_t first, int64_t count, Parameters parameters, int64_t offset, void* out);

  const HostCode& code_;
  int64_t slot_size_;
  std::unique_ptr<std::uint64_t[]> slots_;
  std::vector<const void*> values_;
};

/// Reads the value of `type` at the host address `element`.
Scalar read_scalar(const void* element, Type type);

/// Evaluates an expression that has no parameters or arrays.
Scalar evaluate_on_host(const Expression& expression);

}  // namespace sparsa::detail
