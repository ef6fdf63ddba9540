// Translates the bytecode of a pass to the statements of fused_pass.cl.
//
// Kernel argument 3 is `a3`, and the scalar in slot 3 is `s3`. A vector that the loop accesses unconditionally lives in
// a variable, `v3`: it is loaded before all statements, so that the loads overlap, and stored after them. A vector that
// only conditional statements use is accessed in memory.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "linalg/pass_code.hpp"

namespace sparsa::detail::linalg {
namespace {

class PassTranslator {
 public:
  explicit PassTranslator(const PassCode& code) : code_(code) {
    for (const auto visit : {&PassTranslator::analyze, &PassTranslator::translate}) {
      for (const Instruction instruction : code.scalar_instructions()) (this->*visit)(instruction);
      for (const Instruction instruction : code.vector_instructions()) (this->*visit)(instruction);
    }
  }

  /// Bit i is set if a scalar statement assigns to slot i.
  [[nodiscard]] int64_t get_assigned_slot_mask() const {
    return std::ranges::fold_left(assigned_slots_, int64_t{0},
                                  [](int64_t mask, int slot) { return mask | int64_t{1} << slot; });
  }

  [[nodiscard]] std::string format_parameters() const {
    std::string parameters;
    for (const auto& [index, argument] : std::views::enumerate(code_.arguments())) {
      if (argument.array == nullptr) {
        parameters += fmt::format(", {} a{}", get_dialect_name(argument.scalar_type), index);
      } else {
        const bool is_written = written_arguments_.contains(static_cast<int>(index));
        parameters +=
            fmt::format(", {}({}) a{}", is_written ? "OUT" : "IN", get_dialect_name(argument.array->type()), index);
      }
    }
    return parameters;
  }

  [[nodiscard]] std::string format_macros() const {
    std::string scalar_loads;
    std::string scalar_stores;
    std::string vector_loads;
    std::string vector_stores;
    for (const int slot : used_slots_) scalar_loads += fmt::format("Scalar s{0} = GET_SCALAR({0}); ", slot);
    for (const int slot : assigned_slots_) scalar_stores += fmt::format("SET_SCALAR({0}, s{0}); ", slot);
    for (const int index : register_vectors_) {
      const std::string initial_value = loaded_vectors_.contains(index) ? fmt::format("a{}[i]", index) : "zero()";
      vector_loads += fmt::format("Scalar v{} = {}; ", index, initial_value);
      if (written_arguments_.contains(index)) vector_stores += fmt::format("a{0}[i] = v{0}; ", index);
    }
    return fmt::format("#define SCALAR_STATEMENTS {}{}\n#define SCALAR_STORES {}{}\n#define VECTOR_STATEMENTS {}{}{}\n",
                       scalar_loads, scalar_statements_, scalar_stores, array_stores_, vector_loads, vector_statements_,
                       vector_stores);
  }

 private:
  /// Records which slots and arguments an instruction reads and writes.
  void analyze(Instruction instruction) {
    const auto [opcode, index] = instruction;
    if (opcode == Opcode::begin_if || opcode == Opcode::end_if) is_conditional_ = opcode == Opcode::begin_if;
    if (opcode == Opcode::scalar || opcode == Opcode::assign_scalar) used_slots_.insert(index);
    if (opcode == Opcode::assign_scalar) assigned_slots_.insert(index);
    if (opcode == Opcode::assign_vector || opcode == Opcode::assign_array_element) written_arguments_.insert(index);
    if (opcode != Opcode::vector && opcode != Opcode::assign_vector) return;
    const bool is_overwritten = opcode == Opcode::assign_vector && !is_conditional_;
    if (!register_vectors_.contains(index) && !is_overwritten) loaded_vectors_.insert(index);
    if (!is_conditional_) register_vectors_.insert(index);
  }

  void translate(Instruction instruction) {
    if (is_statement(instruction.opcode)) return translate_statement(instruction.opcode, instruction.index);
    if (!is_operation(instruction.opcode))
      return stack_.push_back(format_operand(instruction.opcode, instruction.index));
    const auto [name, operand_count] = get_operation_info(instruction.opcode);
    std::string call = fmt::format("compute_{}({})", name, fmt::join(std::span(stack_).last(operand_count), ", "));
    stack_.resize(stack_.size() - operand_count);
    stack_.push_back(std::move(call));
  }

  [[nodiscard]] std::string format_operand(Opcode opcode, int index) const {
    switch (opcode) {
      case Opcode::integer:
        return fmt::format("from_real({})", index);
      case Opcode::argument:
        return fmt::format("a{}", index);
      case Opcode::column_value: {
        std::string choices;
        for (int column = 1; column < code_.width(); ++column)
          choices += fmt::format("column == {} ? a{} : ", column, index + column);
        return fmt::format("({}a{})", choices, index);
      }
      case Opcode::scalar:
        return fmt::format("s{}", index);
      case Opcode::array_element:
        return fmt::format("a{}[a{} * WIDTH + column]", index, index + 1);
      case Opcode::vector:
        return register_vectors_.contains(index) ? fmt::format("v{}", index) : fmt::format("a{}[i]", index);
      case Opcode::row_value:
        return fmt::format("a{}[(ULong)i / WIDTH]", index);
      case Opcode::block_product:
        return fmt::format("multiply_block_row(a{}, a{}, a{}, i, {})", index, index + 1, index + 2,
                           ceil_log2(code_.width()));
      case Opcode::combination:
        return fmt::format("combine_basis(a{} + i, a{}, a{}, a{} + column)", index, index + 1, index + 2, index + 3);
      default:
        return "temporary";
    }
  }

  void translate_statement(Opcode opcode, int index) {
    const std::string value = opcode == Opcode::end_if ? "" : stack_.back();
    switch (opcode) {
      case Opcode::assign_scalar:
        scalar_statements_ += fmt::format("s{} = {}; ", index, value);
        break;
      case Opcode::assign_array_element:
        scalar_statements_ += fmt::format("const Scalar e{} = {}; ", index, value);
        array_stores_ += fmt::format("{} = e{}; ", format_operand(Opcode::array_element, index), index);
        break;
      case Opcode::assign_vector:
        vector_statements_ += fmt::format("{} = {}; ", format_operand(Opcode::vector, index), value);
        break;
      case Opcode::assign_temporary:
        vector_statements_ += fmt::format("temporary = {}; ", value);
        break;
      case Opcode::accumulate_dot:
        vector_statements_ += fmt::format("sums[{0}] = compute_add_product(sums[{0}], conjugated({1}), {2}); ",
                                          code_.get_sum_position(index), stack_.front(), value);
        break;
      default:
        vector_statements_ += opcode == Opcode::begin_if ? fmt::format("if (is_true({})) {{ ", value) : "} ";
    }
    stack_.clear();
  }

  const PassCode& code_;
  bool is_conditional_ = false;
  std::set<int> used_slots_ = {0};
  std::set<int> assigned_slots_;
  std::set<int> written_arguments_;
  std::set<int> register_vectors_;
  std::set<int> loaded_vectors_;
  std::vector<std::string> stack_;
  std::string scalar_statements_;
  std::string array_stores_;
  std::string vector_statements_;
};

}  // namespace

Specialization specialize_pass_kernel(const PassCode& code, int group_size) {
  const PassTranslator translator(code);
  // A pass over two vectors has few loads in flight for each thread, so it needs two groups on a multiprocessor.
  const int resident_group_count = code.arguments().size() <= 2 ? 2 : 1;
  return {.types = {{"Scalar", code.type()}},
          .constants = {{"GROUP_SIZE", group_size},
                        {"RESIDENT_GROUPS", resident_group_count},
                        {"WIDTH", code.width()},
                        {"SLOT_COUNT", slot_count},
                        {"ASSIGNED_SLOTS", translator.get_assigned_slot_mask()},
                        {"SUM_COUNT", std::popcount(code.sum_slots())}},
          .macros = translator.format_macros(),
          .parameters = translator.format_parameters()};
}

}  // namespace sparsa::detail::linalg
