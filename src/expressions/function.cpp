#include "sparsa/operators/function.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "expressions/step_sequence.hpp"

namespace sparsa {
namespace detail {

StepSequence::StepSequence(std::vector<Expression> results, int max_steps) : roots_(std::move(results)) {
  steps_.reserve(32);
  results_.reserve(roots_.size());
  for (const Expression& result : roots_) results_.push_back(add_step(result.node(), max_steps));
}

int StepSequence::add_step(const std::shared_ptr<const Node>& node, int max_steps) {
  if (const auto existing = std::ranges::find(steps_, node.get(), &Step::node); existing != steps_.end()) {
    return static_cast<int>(existing - steps_.begin());
  }
  Step step{node.get(), {-1, -1, -1}};
  for (std::size_t i = 0; i < 3 && node->operands[i]; ++i) step.operands[i] = add_step(node->operands[i], max_steps);
  if (std::ssize(steps_) == max_steps) fail("a traced function may have at most {} steps", Function::max_steps);
  steps_.push_back(step);
  return static_cast<int>(steps_.size()) - 1;
}

bool StepSequence::uses_parameter(int position) const {
  return std::ranges::any_of(steps_, [&](const Step& step) {
    return step.node->kind == NodeKind::parameter && step.node->position == position;
  });
}

bool StepSequence::is_exact() const {
  return std::ranges::none_of(steps_, [](const Step& step) {
    const Node& node = *step.node;
    return node.kind == NodeKind::operation && is_floating(node.type) &&
           (node.operation == Operation::power || get_operation_info(node.operation).rule == TypeRule::transcendental);
  });
}

}  // namespace detail

using detail::fail;
using detail::NodeKind;

Function::Function(const Expression& result, int arity)
    : steps_(std::make_shared<const detail::StepSequence>(std::vector{result}, max_steps)), arity_(arity) {
  int constant_count = 0;
  for (const auto& [node, operands] : steps_->all()) {
    constant_count += node->kind == NodeKind::literal || node->kind == NodeKind::constant;
    if (node->kind == NodeKind::parameter && (node->position < 0 || node->position >= arity)) {
      fail("a traced function of {} argument(s) uses argument {} of another traced function", arity, node->position);
    }
  }
  if (constant_count > max_constants) {
    fail("a traced function may use at most {} constants, got {}", max_constants, constant_count);
  }
}

Expression Function::argument(int position) { return detail::parameter(position, Type::none); }

bool Function::uses(int position) const { return steps_->uses_parameter(position); }

Expression Function::of(std::span<const Expression> arguments) const {
  if (std::ssize(arguments) != arity_) {
    fail("the traced function takes {} argument(s), but is called with {}", arity_, arguments.size());
  }
  std::vector<Expression> values;
  values.reserve(steps_->all().size());
  for (const auto& [node, operands] : steps_->all()) {
    const auto operand = [&, &operands = operands](int i) -> const Expression& { return values[operands[i]]; };
    if (node->kind == NodeKind::parameter) {
      values.push_back(arguments[node->position]);
    } else if (node->kind == NodeKind::select) {
      values.push_back(select(operand(0), operand(1), operand(2)));
    } else if (node->kind == NodeKind::cast && node->type == Type::none) {
      values.push_back(cast(operand(0), node->target));
    } else if (node->kind == NodeKind::operation) {
      values.push_back(operands[1] < 0 ? apply(node->operation, operand(0))
                                       : apply(node->operation, operand(0), operand(1)));
    } else {
      // The node depends on no argument, so it is reused. The aliasing pointer keeps `steps_` alive.
      values.emplace_back(std::shared_ptr<const detail::Node>(steps_, node));
    }
  }
  return values.back();
}

}  // namespace sparsa
