// Builds expression graphs, and infers their types by NumPy's promotion rules.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "core/dispatch.hpp"
#include "expressions/node.hpp"

namespace sparsa {
namespace detail {
namespace expressions {
namespace {

/// Bounds the recursion in the destructor of a Node and in the topological sort of a StepSequence.
constexpr int max_expression_depth = 2000;

/// Far above Function::max_steps, because one output of a traced block may sum many terms.
constexpr int max_traced_steps = 100'000;

bool is_literal(const Expression& a) { return a.node()->kind == NodeKind::literal; }
bool is_untyped(const Expression& a) { return a.type() == Type::none && !is_literal(a); }

void check_operand_type(Type type) {
  if (is_complex(type) || size_of(type) < (type == Type::boolean ? 1 : 4)) {
    fail(
        "traced functions, masks, semirings and products of sparse matrices compute in bool, int32, int64, uint32, "
        "uint64, float32 and float64, not in {}",
        name_of(type));
  }
}

/// Returns the promoted type of two operands. A literal adopts the other operand's type if that type is of the same or
/// a higher category (integer < floating point) and can represent it.
Type infer_common_type(const Expression& a, const Expression& b) {
  if (is_literal(a) && !is_literal(b)) return infer_common_type(b, a);
  const Type left = resolve_literal(a).type();
  if (is_literal(b)) {
    const Scalar number = b.node()->number;
    const bool is_compatible_category = is_floating(left) || (!is_floating(number.kind()) && left != Type::boolean);
    if (is_compatible_category && number.fits(left)) return left;
  }
  const Type right = resolve_literal(b).type();
  const Type common = promote(left, right);
  if (is_floating(common) && is_integer(left) && is_integer(right)) {
    fail("no integer type holds both {} and {}; cast one of them", name_of(left), name_of(right));
  }
  return common;
}

/// Returns the type in which `operation` computes, operand_count the promoted type of its operands.
Type infer_operand_type(Operation operation, Type common) {
  const auto [name, operands, rule] = get_operation_info(operation);
  if (is_floating(common)) {
    if (rule == TypeRule::bitwise || rule == TypeRule::integer) {
      fail("{} takes integers, not {}; cast its operands, or compare them first", name, name_of(common));
    }
    return common;
  }
  if (rule == TypeRule::real || rule == TypeRule::transcendental) return Type::float64;
  return common == Type::boolean && (rule == TypeRule::arithmetic || rule == TypeRule::integer) ? Type::int64 : common;
}

/// A C-style cast, which is undefined for a floating-point value outside the range of an integer `type`.
Expression unchecked_cast(const Expression& a, Type type) {
  return make_node({.kind = NodeKind::cast, .type = type, .target = type, .operands = {a.node()}});
}

Expression reinterpret(const Expression& a, Type type) {
  return a.type() == type ? a : make_node({.kind = NodeKind::reinterpret, .type = type, .operands = {a.node()}});
}

Expression saturating_cast(const Expression& a, Type type) {
  const double low = get_type_min(type).as<double>();
  const double exclusive_high = std::ldexp(1, static_cast<int>(8 * size_of(type)) - (is_unsigned(type) ? 0 : 1));
  const Expression in_range = unchecked_cast(select(a > low && a < exclusive_high, a, 0), type);
  return select(a >= exclusive_high, get_type_max(type), select(a <= low, get_type_min(type), in_range));
}

void check_operand_count(Operation operation, int operand_count) {
  const auto [name, operands, rule] = get_operation_info(operation);
  if (operands != operand_count) fail("{} takes {} operand(s), not {}", name, operands, operand_count);
}

}  // namespace
}  // namespace expressions

Expression make_node(Node&& node) {
  using namespace expressions;
  for (const auto& operand : node.operands) {
    if (!operand) continue;
    node.depth = std::max(node.depth, operand->depth + 1);
    if (operand->depth > 0)
      node.uncounted_steps += std::atomic_ref(operand->uncounted_steps).exchange(0, std::memory_order_relaxed);
  }
  if (++node.uncounted_steps > max_traced_steps) fail("a traced expression has more than {} steps", max_traced_steps);
  if (node.depth > max_expression_depth) fail("a traced expression is nested more than {} deep", max_expression_depth);
  return Expression(std::make_shared<const Node>(std::move(node)));
}

Expression constant(Scalar number, Type type) {
  expressions::check_operand_type(type);
  return make_node({.kind = NodeKind::constant, .type = type, .number = number});
}

Expression parameter(int position, Type type) {
  if (type != Type::none) expressions::check_operand_type(type);
  return make_node({.kind = NodeKind::parameter, .type = type, .position = position});
}

Expression item() {
  static const Node item_node{.kind = NodeKind::item, .type = Type::int64};
  return Expression(std::shared_ptr<const Node>(std::shared_ptr<void>(), &item_node));
}

Expression resolve_literal(const Expression& a) {
  return expressions::is_literal(a) ? constant(a.node()->number, a.node()->number.kind()) : a;
}

Expression bit_cast_to_storage(const Expression& a, Type storage_type) {
  if (size_of(a.type()) == size_of(storage_type)) return expressions::reinterpret(a, storage_type);
  return bit_cast_to_storage(
      a.type() == Type::boolean ? cast<int32_t>(a) : cast<int64_t>(expressions::reinterpret(a, Type::int32)),
      storage_type);
}

Expression bit_cast_from_storage(const Expression& a, Type type) {
  using namespace expressions;
  if (size_of(a.type()) == size_of(type)) return reinterpret(a, type);
  const Expression low = cast<int32_t>(reinterpret(a, size_of(a.type()) == 8 ? Type::int64 : Type::int32));
  return type == Type::boolean ? cast<bool>(low) : reinterpret(low, type);
}

Expression load(const Array& array, const Expression& index) {
  expressions::check_operand_type(array.type());
  if (array.size() == 0) return constant(0, array.type());
  const Expression offset = array.stride() == 1 ? resolve_literal(index) : cast(index, Type::int64) * array.stride();
  return make_node({.kind = NodeKind::load, .type = array.type(), .operands = {offset.node()}, .array = array});
}

Expression find_lower_bound(const Array& indices, const Expression& key, const Expression& end) {
  return make_node({.kind = NodeKind::lower_bound,
                    .type = Type::int64,
                    .operands = {cast(key, Type::int64).node(), cast(end, Type::int64).node()},
                    .array = indices});
}

Expression differs(const Expression& a, const Expression& b) {
  const bool may_be_nan =
      is_floating(b.type()) && (b.node()->kind != NodeKind::constant || std::isnan(b.node()->number.as<double>()));
  return may_be_nan ? a != b && !(isnan(a) && isnan(b)) : a != b;
}

Expression cast_for_store(const Expression& a, Type type, std::string_view operation) {
  if (expressions::is_literal(a))
    return constant(convert_scalar(a.node()->number, type, fmt::format("{}: the value", operation)), type);
  if (!is_floating(type) && promote(a.type(), type) != type) {
    fail("{}: the result is {}, which could lose information when stored as {}; cast it explicitly", operation,
         name_of(a.type()), name_of(type));
  }
  return cast(a, type);
}

Scalar get_type_min(Type type) {
  if (is_floating(type)) return -HUGE_VAL;
  return dispatch(OperandTypes{}, type, []<class T>() { return Scalar(std::numeric_limits<T>::lowest()); });
}

Scalar get_type_max(Type type) {
  if (is_floating(type)) return HUGE_VAL;
  return dispatch(OperandTypes{}, type, []<class T>() { return Scalar(std::numeric_limits<T>::max()); });
}

Scalar convert_scalar(Scalar number, Type type, std::string_view description) {
  if (!number.fits(type)) fail("{} is {}, which {} cannot hold", description, format_scalar(number), name_of(type));
  return dispatch(VectorTypes{}, type, [&]<class T>() { return Scalar(number.as<T>()); });
}

std::string format_scalar(Scalar number) {
  const auto value = number.as<std::complex<double>>();
  if (is_complex(number.kind())) return fmt::format("{}{:+}i", value.real(), value.imag());
  return dispatch(OperandTypes{}, number.kind(), [&]<class T>() { return fmt::format("{}", number.as<T>()); });
}

}  // namespace detail

using detail::make_node;
using detail::NodeKind;
using detail::TypeRule;

Expression::Expression(Scalar number) : Expression(make_node({.kind = NodeKind::literal, .number = number})) {
  detail::expressions::check_operand_type(number.kind());
}

Type Expression::type() const { return node_->type; }

Expression apply(Operation operation, const Expression& a) {
  using namespace detail::expressions;
  check_operand_count(operation, 1);
  if (is_untyped(a)) return make_node({.kind = NodeKind::operation, .operation = operation, .operands = {a.node()}});
  const Type type = infer_operand_type(operation, detail::resolve_literal(a).type());
  if (detail::get_operation_info(operation).rule == TypeRule::rounding && !is_floating(type)) return a;
  if (operation == Operation::bit_not && type == Type::boolean) return a == detail::constant(false, type);
  return make_node(
      {.kind = NodeKind::operation, .type = type, .operation = operation, .operands = {cast(a, type).node()}});
}

Expression apply(Operation operation, const Expression& a, const Expression& b) {
  using namespace detail::expressions;
  check_operand_count(operation, 2);
  // a * a is correctly rounded and fast, unlike pow(a, 2).
  if (operation == Operation::power && is_literal(b) && b.node()->number.kind() == Type::int64 &&
      b.node()->number == 2) {
    return a * a;
  }
  if (is_untyped(a) || is_untyped(b)) {
    return make_node({.kind = NodeKind::operation, .operation = operation, .operands = {a.node(), b.node()}});
  }
  const Type type = infer_operand_type(operation, infer_common_type(a, b));
  return make_node({.kind = NodeKind::operation,
                    .type = detail::get_operation_info(operation).rule == TypeRule::comparison ? Type::boolean : type,
                    .operation = operation,
                    .operands = {cast(a, type).node(), cast(b, type).node()}});
}

Expression select(const Expression& condition, const Expression& a, const Expression& b) {
  using namespace detail::expressions;
  if (is_untyped(condition) || is_untyped(a) || is_untyped(b)) {
    return make_node({.kind = NodeKind::select, .operands = {condition.node(), a.node(), b.node()}});
  }
  const Type type = infer_common_type(a, b);
  return make_node({.kind = NodeKind::select,
                    .type = type,
                    .operands = {cast<bool>(condition).node(), cast(a, type).node(), cast(b, type).node()}});
}

Expression cast(const Expression& a, Type type) {
  using namespace detail::expressions;
  check_operand_type(type);
  if (a.type() == type) return a;
  if (is_untyped(a)) return make_node({.kind = NodeKind::cast, .target = type, .operands = {a.node()}});
  if (is_literal(a)) {
    return a.node()->number.fits(type) ? detail::constant(a.node()->number, type)
                                       : cast(detail::resolve_literal(a), type);
  }
  return is_floating(a.type()) && is_integer(type) ? saturating_cast(a, type) : unchecked_cast(a, type);
}

}  // namespace sparsa
