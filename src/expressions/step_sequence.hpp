#pragma once

#include <span>
#include <vector>

#include "expressions/node.hpp"
#include "sparsa/operators/function.hpp"

namespace sparsa::detail {

/// Expressions as straight-line code in SSA form: each distinct node appears once, after its operands.
class StepSequence {
 public:
  struct Step {
    const Node* node;
    std::array<int, 3> operands;  ///< Indices of earlier steps, or -1.
  };

  /// Throws InvalidArgument if `results` have more than `max_steps` distinct nodes.
  explicit StepSequence(std::vector<Expression> results, int max_steps = 16 * Function::max_steps);

  [[nodiscard]] std::span<const Step> all() const { return steps_; }

  /// The step index of each result.
  [[nodiscard]] std::span<const int> results() const { return results_; }
  [[nodiscard]] const Node& node(int step) const { return *steps_[step].node; }

  [[nodiscard]] bool uses_parameter(int position) const;

  /// Whether all back ends give bitwise identical results: there is no floating-point pow or transcendental function.
  [[nodiscard]] bool is_exact() const;

 private:
  int add_step(const std::shared_ptr<const Node>& node, int max_steps);

  std::vector<Expression> roots_;  ///< Owns the nodes that `steps_` points to.
  std::vector<Step> steps_;
  std::vector<int> results_;
};

}  // namespace sparsa::detail
