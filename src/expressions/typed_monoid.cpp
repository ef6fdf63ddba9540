#include "expressions/typed_monoid.hpp"

#include <cmath>

#include "core/fail.hpp"

namespace sparsa::detail {
namespace expressions {
namespace {

Expression apply_to_parameters(const Function& function, Type type) {
  return resolve_literal(function(parameter(0, type), parameter(1, type)));
}

std::optional<Operation> match_single_operation(const Node& node) {
  if (node.kind != NodeKind::operation || !node.operands[1]) return {};
  const Node& a = node.operand(0);
  const Node& b = node.operand(1);
  if (a.kind != NodeKind::parameter || b.kind != NodeKind::parameter || a.position == b.position) return {};
  return node.operation;
}

std::optional<Scalar> get_identity(std::optional<Operation> operation, Type type) {
  if (operation == Operation::add || operation == Operation::bit_or || operation == Operation::bit_xor) return 0;
  if (operation == Operation::multiply) return 1;
  if (operation == Operation::minimum) return get_type_max(type);
  if (operation == Operation::maximum) return get_type_min(type);
  if (operation == Operation::bit_and) return get_type_min(type) == 0 ? get_type_max(type) : Scalar(-1);
  return {};
}

/// Returns `add` applied to two parameters of the accumulator type, which is its result type for two terms. Throws
/// InvalidArgument unless `add` is closed over that type.
Expression instantiate_add(const Function& add, Type term_type) {
  const Type type = apply_to_parameters(add, term_type).type();
  Expression result = apply_to_parameters(add, type);
  if (result.type() != type)
    fail("monoid: add must return the type of its operands, but for {} it returns {}", name_of(type),
         name_of(result.type()));
  return result;
}

}  // namespace
}  // namespace expressions

TypedMonoid::TypedMonoid(const Monoid& monoid, Type term_type)
    : function_(monoid.add),
      add_expression_(expressions::instantiate_add(function_, term_type)),
      operation_(expressions::match_single_operation(*add_expression_.node())) {
  const std::optional<Scalar> identity = expressions::get_identity(operation_, type());
  if (operation_ && !identity && operation_ != Operation::equal && operation_ != Operation::not_equal) {
    fail("monoid: add must be associative and commutative, which {} is not", get_operation_info(*operation_).name);
  }
  if (!identity) operation_.reset();
  if (!monoid.zero && !identity) fail("monoid: zero is required, because the identity element of add is unknown");
  Scalar zero = monoid.zero ? *monoid.zero : *identity;
  if (const auto real = zero.as<double>(); std::isinf(real))
    zero = real > 0 ? get_type_max(type()) : get_type_min(type());
  zero_ = convert_scalar(zero, type(), "monoid: zero");
  if (std::isnan(zero_.as<double>())) fail("monoid: zero must not be NaN");
  // With an idempotent operation, another initial value only clamps the result. With any other, it would be accumulated
  // once per partial sum, so the result would depend on the work distribution.
  if (identity && zero_ != *identity && !is_idempotent()) {
    fail("monoid: zero must be {}, the identity of {}, got {}", format_scalar(*identity),
         get_operation_info(*operation_).name, format_scalar(zero_));
  }
  add_expression_ = add(parameter(0, type()), parameter(1, type()));
}

TypedMonoid TypedMonoid::widened(const Monoid& monoid, Type term_type) {
  TypedMonoid unwidened(monoid, term_type);
  const bool may_overflow = unwidened.operation_ == Operation::add || unwidened.operation_ == Operation::multiply;
  return may_overflow && is_integer(unwidened.type())
             ? TypedMonoid(monoid, is_unsigned(unwidened.type()) ? Type::uint64 : Type::int64)
             : unwidened;
}

Expression TypedMonoid::add(const Expression& a, const Expression& b) const {
  if (operation_) return apply(*operation_, a, b);
  // The identity is handled here, because many formulas, such as log-sum-exp, give NaN for two infinities.
  const Expression zero = zero_constant();
  return select(a == zero, b, select(b == zero, a, resolve_literal(function_(a, b))));
}

bool TypedMonoid::is_idempotent() const {
  return operation_ == Operation::minimum || operation_ == Operation::maximum || operation_ == Operation::bit_or ||
         operation_ == Operation::bit_and;
}

void TypedMonoid::define_device_functions(DeviceCode& code, Type storage_type) const {
  const auto operand = [&](int position) { return bit_cast_from_storage(parameter(position, storage_type), type()); };
  code.define("sum_zero", {}, {bit_cast_to_storage(zero_constant(), storage_type)});
  code.define("sum_add", {storage_type, storage_type},
              {bit_cast_to_storage(add(operand(0), operand(1)), storage_type)});
}

std::optional<Operation> get_single_operation(const Function& function, Type type) {
  return expressions::match_single_operation(*expressions::apply_to_parameters(function, type).node());
}

std::optional<Scalar> find_right_identity(const Function& function, Type type) {
  return expressions::get_identity(get_single_operation(function, type), type);
}

}  // namespace sparsa::detail
