#include "expressions/evaluator.hpp"

#include <algorithm>
#include <cstring>

#include "core/dispatch.hpp"
#include "device/context.hpp"

namespace sparsa::detail {
namespace expressions {
namespace {

/// Whether `node` loads array[item], which can be read directly from the array without a gather.
bool is_contiguous_load(const Node& node) {
  return node.kind == NodeKind::load && node.operand(0).kind == NodeKind::item;
}

}  // namespace
}  // namespace expressions

HostCode::HostCode(std::vector<Expression> results) : steps_(std::move(results)), instructions_(steps_.all().size()) {
  const std::span<const StepSequence::Step> steps = steps_.all();
  const int count = static_cast<int>(steps.size());
  // Liveness analysis. A reinterpret step aliases its operand's slot, so that slot stays live to the end.
  std::vector<int> last_use(count, -1);
  for (int i = 0; i < count; ++i) {
    if (expressions::is_contiguous_load(*steps[i].node)) continue;
    for (const int operand : steps[i].operands) {
      if (operand >= 0)
        last_use[operand] = steps[i].node->kind == NodeKind::reinterpret ? count : std::max(last_use[operand], i);
    }
  }
  for (const int result : steps_.results()) last_use[result] = count;

  // Linear-scan slot allocation. Operands are freed after the result is allocated, so the two never alias.
  std::vector<int> free_slots;
  for (int i = 0; i < count; ++i) {
    const Node& node = *steps[i].node;
    Instruction& instruction = instructions_[i];
    if (node.kind == NodeKind::constant) instruction.slot = slot_count_++;
    const bool is_in_memory =
        node.kind == NodeKind::constant || node.kind == NodeKind::parameter || node.kind == NodeKind::reinterpret;
    if (is_in_memory || expressions::is_contiguous_load(node) || last_use[i] < 0) continue;
    if (free_slots.empty()) free_slots.push_back(slot_count_++);
    instruction = {select_host_step(node), free_slots.back()};
    free_slots.pop_back();
    for (const int operand : steps[i].operands) {
      if (operand < 0 || last_use[operand] != i || instructions_[operand].run == nullptr) continue;
      free_slots.push_back(instructions_[operand].slot);
      last_use[operand] = 0;
    }
  }
}

Evaluator::Evaluator(const HostCode& code, int64_t max_count)
    : code_(code),
      slot_size_(std::min(max_count, chunk_size)),
      slots_(std::make_unique_for_overwrite<std::uint64_t[]>(code.slot_count_ * slot_size_)),
      values_(code.instructions_.size()) {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Node& node = *code.steps_.all()[i].node;
    if (node.kind != NodeKind::constant) continue;
    void* memory = slot(code.instructions_[i].slot);
    dispatch(OperandTypes{}, node.type,
             [&]<class T>() { std::fill_n(static_cast<T*>(memory), slot_size_, node.number.as<T>()); });
    values_[i] = memory;
  }
}

void Evaluator::run_chunk(int64_t first, int64_t count, Parameters parameters, int64_t offset, void* out) {
  const std::span<const StepSequence::Step> steps = code_.steps_.all();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto& [node, operands] = steps[i];
    const auto& [run, slot_index] = code_.instructions_[i];
    const auto operand = [&, &operands = operands](int k) { return operands[k] < 0 ? &first : values_[operands[k]]; };
    if (run != nullptr) {
      void* target = out != nullptr && i + 1 == steps.size() ? out : slot(slot_index);
      run(count, operand(0), operand(1), operand(2), node->array ? to_pointer(node->array->address()) : nullptr,
          target);
      values_[i] = target;
    } else if (node->kind == NodeKind::load) {
      values_[i] = get_host_pointer(*node->array, first);
    } else if (node->kind == NodeKind::parameter) {
      values_[i] = static_cast<const std::byte*>(parameters.begin()[node->position]) + offset * size_of(node->type);
    } else if (node->kind == NodeKind::reinterpret) {
      values_[i] = operand(0);
    }
  }
}

void Evaluator::fill(void* out, int64_t first, int64_t count, Parameters parameters) {
  const int64_t element_size = size_of(code_.steps_.all().back().node->type);
  for (int64_t offset = 0; offset < count; offset += chunk_size) {
    const int64_t size = std::min(chunk_size, count - offset);
    void* target = static_cast<std::byte*>(out) + offset * element_size;
    run_chunk(first + offset, size, parameters, offset, target);
    if (values_.back() != target) std::memcpy(target, values_.back(), size * element_size);
  }
}

Scalar read_scalar(const void* element, Type type) {
  return dispatch(VectorTypes{}, type, [&]<class T>() {
    T value;
    std::memcpy(static_cast<void*>(&value), element, sizeof value);
    return Scalar(value);
  });
}

Scalar evaluate_on_host(const Expression& expression) {
  if (expression.node()->kind == NodeKind::constant)
    return convert_scalar(expression.node()->number, expression.type(), "a constant");
  const HostCode code({resolve_literal(expression)});
  Evaluator evaluator(code, 1);
  evaluator.run(0, 1);
  return read_scalar(evaluator.result(0), resolve_literal(expression).type());
}

}  // namespace sparsa::detail
