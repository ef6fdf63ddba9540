// The nodes of an expression graph, and the constructors of the node kinds that are internal to the library.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "core/integers.hpp"
#include "sparsa/device/array.hpp"
#include "sparsa/operators/expression.hpp"

namespace sparsa::detail {

enum class NodeKind : std::uint8_t {
  operation,
  select,
  cast,         ///< A C-style cast: from floating point to an integer it is defined only within range.
  reinterpret,  ///< A bit cast between types of equal size.
  literal,      ///< A number that has no type yet.
  constant,
  parameter,
  item,         ///< The index of the current loop item.
  load,         ///< array[operand 0].
  lower_bound,  ///< A binary search of the array: see find_lower_bound.
};

/// A node of an expression graph. It has a type once all its operands do, and they are then cast to its operand type.
struct Node {
  NodeKind kind;
  Type type = Type::none;
  Operation operation = {};
  Type target = Type::none;  ///< The target type of a cast.
  int position = 0;          ///< The argument index of a parameter.
  int depth = 0;             ///< The length of the longest path to a leaf.
  /// The number of non-leaf nodes, or steps, in this subgraph that no parent has counted yet. The first parent takes
  /// over the count, so a shared step counts once, and an exponentially growing tree hits the limit while it is being
  /// built.
  mutable int uncounted_steps = 0;
  std::array<std::shared_ptr<const Node>, 3> operands = {};
  Scalar number = 0;
  std::optional<Array> array = {};

  [[nodiscard]] const Node& operand(int i) const { return *operands[i]; }
};

/// How an operation determines its operand and result types.
enum class TypeRule : std::uint8_t {
  arithmetic,      ///< bool is promoted to int64.
  selection,       ///< Any type; the result is one of the operands.
  comparison,      ///< Any type; the result is bool.
  bitwise,         ///< bool or an integer.
  integer,         ///< Integers only; bool is promoted to int64.
  rounding,        ///< The identity on integers.
  real,            ///< Integers are promoted to float64.
  transcendental,  ///< Integers are promoted to float64, and back ends may round differently.
};

struct OperationInfo {
  std::string_view name;
  int operands;
  TypeRule rule;
};

constexpr OperationInfo get_operation_info(Operation operation) {
#define SPARSA_DESCRIBE(name, operands, rule) {#name, operands, TypeRule::rule},
  constexpr OperationInfo table[] = {SPARSA_OPERATIONS(SPARSA_DESCRIBE)};
#undef SPARSA_DESCRIBE
  return table[std::to_underlying(operation)];
}

/// Allocates `node`. Throws InvalidArgument if the graph exceeds the depth limit or the step limit.
Expression make_node(Node&& node);

/// Returns `number` as a constant of `type`, which must be able to represent it.
Expression constant(Scalar number, Type type);
Expression parameter(int position, Type type);
Expression item();

/// Converts a literal to a constant of its default type, and returns any other expression unchanged.
Expression resolve_literal(const Expression& a);

/// Stores the bits of `a` in `storage_type`, which is at least as wide, so that one kernel can move values of any type.
/// bit_cast_from_storage is the inverse.
Expression bit_cast_to_storage(const Expression& a, Type storage_type);
Expression bit_cast_from_storage(const Expression& a, Type type);

/// Returns array[index]. `index` must be in bounds, unless `array` is empty: the result is then 0.
Expression load(const Array& array, const Expression& index);

/// Returns the first i in [0, end) with indices[i] >= key, or `end`. `indices` is contiguous and ascending.
Expression find_lower_bound(const Array& indices, const Expression& key, const Expression& end);

/// Returns a != b, except that two NaNs compare equal.
Expression differs(const Expression& a, const Expression& b);

/// Casts `a` to `type` for a store. A floating-point `type` may round; any other lossy conversion throws
/// InvalidArgument, whose message starts with `operation`.
Expression cast_for_store(const Expression& a, Type type, std::string_view operation);

/// Return the limits of `type`, which are the infinities for floating point.
Scalar get_type_min(Type type);
Scalar get_type_max(Type type);

/// Rounds `number` to `type`. Throws InvalidArgument, naming `description`, if `type` cannot represent it.
Scalar convert_scalar(Scalar number, Type type, std::string_view description);

/// Formats `number` for an error message.
std::string format_scalar(Scalar number);

}  // namespace sparsa::detail
