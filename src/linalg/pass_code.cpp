#include "linalg/pass_code.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace sparsa::detail::linalg {

void PassCode::clear() {
  scalar_instructions_.clear();
  vector_instructions_.clear();
  arguments_.clear();
  vector_arguments_.clear();
  sum_slots_ = 0;
}

void PassCode::add(Opcode opcode, int index) {
  std::vector<Instruction>& instructions = is_in_vector_statement_ ? vector_instructions_ : scalar_instructions_;
  if (!is_in_vector_statement_ && opcode >= Opcode::vector && !is_statement(opcode)) {
    fail<Error>("a scalar statement cannot use an element of a vector, but only a sum such as dot(u, v)");
  }
  if ((opcode == Opcode::add || opcode == Opcode::subtract) && instructions.back().opcode == Opcode::multiply) {
    instructions.back().opcode = opcode == Opcode::add ? Opcode::add_product : Opcode::subtract_product;
    return;
  }
  instructions.push_back({opcode, static_cast<std::uint8_t>(index)});
  if (opcode == Opcode::accumulate_dot) sum_slots_ |= 1U << index;
}

void PassCode::add(Opcode opcode, std::initializer_list<Argument> arguments) {
  add(opcode, static_cast<int>(arguments_.size()));
  arguments_.append_range(arguments);
}

void PassCode::add_vector(Opcode opcode, const Array& vector) {
  const auto is_same = [&](int index) {
    const Array* known = arguments_[index].array;
    return known == &vector || is_same_view(*known, vector);
  };
  if (const auto found = std::ranges::find_if(vector_arguments_, is_same); found != vector_arguments_.end()) {
    return add(opcode, *found);
  }
  vector_arguments_.push_back(static_cast<int>(arguments_.size()));
  add(opcode, {vector});
}

void PassCode::add_values(std::span<const double> values) {
  add(values.size() == 1 ? Opcode::argument : Opcode::column_value, static_cast<int>(arguments_.size()));
  for (const double value : values) arguments_.emplace_back(value, type_);
}

std::string PassCode::make_key() const {
  std::string key = {static_cast<char>(type_), static_cast<char>(width_)};
  // A statement's last instruction says which kind it is, so the two lists need no separator.
  for (const auto instructions : {scalar_instructions(), vector_instructions()}) {
    key.append(reinterpret_cast<const char*>(instructions.data()), instructions.size_bytes());
  }
  return key;
}

}  // namespace sparsa::detail::linalg
