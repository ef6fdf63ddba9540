// The bytecode of a fused pass. pass_source.cpp translates it to a GPU's kernel, and host_pass.cpp interprets it.
#pragma once

#include <string>
#include <vector>

#include "device/context.hpp"

namespace sparsa::detail::linalg {

/// The most columns that the vectors of a VectorSpace interleave.
constexpr int max_column_count = 8;

/// The most scalars that a VectorSpace has. Slot 0 says which columns the vector statements update.
constexpr int slot_count = 32;

/// Calls X(name, operand count) for each operation. pass_operations.cl defines it as compute_<name>.
#define SPARSA_FOR_EACH_PASS_OPERATION(X) \
  X(copy, 1)                              \
  X(negate, 1)                            \
  X(conjugate, 1)                         \
  X(real_part, 1)                         \
  X(squared_modulus, 1)                   \
  X(magnitude, 1)                         \
  X(square_root, 1)                       \
  X(is_finite, 1)                         \
  X(logical_not, 1)                       \
  X(add, 2)                               \
  X(subtract, 2)                          \
  X(multiply, 2)                          \
  X(divide, 2)                            \
  X(less, 2)                              \
  X(less_equal, 2)                        \
  X(not_equal, 2)                         \
  X(logical_and, 2)                       \
  X(logical_or, 2)                        \
  X(add_product, 3)                       \
  X(subtract_product, 3)                  \
  X(select, 3)

/// The instructions of a stack machine. Expressions are in postfix order. `Instruction::index` is that of a slot, or of
/// the instruction's first kernel argument.
enum class Opcode : std::uint8_t {
// An operation pops its operands, and pushes its result.
#define SPARSA_DECLARE_OPCODE(name, operand_count) name,
  SPARSA_FOR_EACH_PASS_OPERATION(SPARSA_DECLARE_OPCODE)
#undef SPARSA_DECLARE_OPCODE

  // These push a value that all rows of a column share.
  integer,        ///< The index itself.
  argument,       ///< One argument for all columns.
  column_value,   ///< An argument for each column.
  scalar,         ///< The scalar in a slot.
  array_element,  ///< The arguments are a small array and an index into it.

  // These push an element of a vector.
  vector,
  row_value,  ///< The argument has one value for each row.
  temporary,
  block_product,  ///< The arguments are the blocks' values, the row descriptors and the vector.
  combination,    ///< The arguments are the basis, its stride, the vector count and the coefficients.

  // A statement pops its operands.
  assign_scalar,
  assign_array_element,
  assign_vector,
  assign_temporary,
  accumulate_dot,  ///< Adds conj(first operand) times the second to the sum that a slot receives.
  begin_if,        ///< Restricts the next statement, which `end_if` follows, to the columns where its operand holds.
  end_if,
};

constexpr bool is_operation(Opcode opcode) { return opcode < Opcode::integer; }
constexpr bool is_statement(Opcode opcode) { return opcode >= Opcode::assign_scalar; }

struct OperationInfo {
  std::string_view name;
  int operand_count;
};

inline OperationInfo get_operation_info(Opcode operation) {
#define SPARSA_DESCRIBE_OPERATION(name, operand_count) {#name, operand_count},
  static constexpr OperationInfo table[] = {SPARSA_FOR_EACH_PASS_OPERATION(SPARSA_DESCRIBE_OPERATION)};
#undef SPARSA_DESCRIBE_OPERATION
  return table[std::to_underlying(operation)];
}

struct Instruction {
  Opcode opcode;
  std::uint8_t index;
};

/// The statements of one pass, and the arguments that they refer to. It is encoded anew for each run of the pass.
class PassCode {
 public:
  PassCode(Type type, int width) : type_(type), width_(width) {}

  void clear();

  /// These direct the instructions that follow to the statements that run once for each column, or for each element.
  void begin_scalar_statement() { is_in_vector_statement_ = false; }
  void begin_vector_statement() { is_in_vector_statement_ = true; }

  /// Appends an instruction. A product and the addition or subtraction that follows it become one.
  void add(Opcode opcode, int index = 0);

  /// Appends consecutive arguments, and an instruction that refers to them. Arrays must outlive the run of the pass.
  void add(Opcode opcode, std::initializer_list<Argument> arguments);

  /// Appends an instruction on a vector. All instructions on one vector share an argument.
  void add_vector(Opcode opcode, const Array& vector);

  /// Appends an instruction that pushes `values[0]`, or with several values that of the current column.
  void add_values(std::span<const double> values);

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] std::span<const Instruction> scalar_instructions() const { return scalar_instructions_; }
  [[nodiscard]] std::span<const Instruction> vector_instructions() const { return vector_instructions_; }
  [[nodiscard]] std::span<const Argument> arguments() const { return arguments_; }

  /// Bit i is set if slot i receives a sum.
  [[nodiscard]] std::uint32_t sum_slots() const { return sum_slots_; }

  /// Returns the position of a slot's sum among those of the pass, which are in the order of their slots.
  [[nodiscard]] int get_sum_position(int slot) const { return std::popcount(sum_slots_ & ((1U << slot) - 1)); }

  /// Returns a string that is equal for passes with equal kernels.
  [[nodiscard]] std::string make_key() const;

 private:
  Type type_;
  int width_;
  bool is_in_vector_statement_ = false;
  std::vector<Instruction> scalar_instructions_;
  std::vector<Instruction> vector_instructions_;
  std::vector<Argument> arguments_;
  std::vector<int> vector_arguments_;
  std::uint32_t sum_slots_ = 0;
};

/// Returns the specialization of fused_pass.cl that runs `code` in groups of `group_size` threads.
Specialization specialize_pass_kernel(const PassCode& code, int group_size);

}  // namespace sparsa::detail::linalg
