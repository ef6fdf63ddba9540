#pragma once

#include "expressions/device_code.hpp"
#include "sparsa/operators/function.hpp"

namespace sparsa::detail {

/// A Monoid instantiated for one term type, with its identity element resolved and validated.
class TypedMonoid {
 public:
  /// Throws InvalidArgument if `monoid.add` is not closed over a type or is known not to be associative and
  /// commutative, or if its identity is missing or wrong.
  TypedMonoid(const Monoid& monoid, Type term_type);

  /// Like the constructor, except that integer addition and multiplication accumulate in 64 bits.
  static TypedMonoid widened(const Monoid& monoid, Type term_type);

  [[nodiscard]] Monoid monoid() const { return {function_, zero_}; }

  /// The accumulator type, to which the terms must be cast.
  [[nodiscard]] Type type() const { return add_expression_.type(); }
  [[nodiscard]] Scalar zero() const { return zero_; }
  [[nodiscard]] Expression zero_constant() const { return constant(zero_, type()); }

  [[nodiscard]] Expression add(const Expression& a, const Expression& b) const;

  /// The expression `add(parameter(0), parameter(1))`.
  [[nodiscard]] const Expression& add_expression() const { return add_expression_; }

  /// The built-in operation that `add` consists of, if any. It is detected from the traced expression, so it also
  /// matches a user's lambda.
  [[nodiscard]] std::optional<Operation> operation() const { return operation_; }

  /// Whether `add` is min, max, AND or OR. The result is then independent of the order of the terms, and an accumulator
  /// that has left the identity never returns to it.
  [[nodiscard]] bool is_idempotent() const;

  /// Defines `sum_zero(context)` and `sum_add(context, a, b)` in `code`. Their values are bit-cast to `storage_type`.
  void define_device_functions(DeviceCode& code, Type storage_type) const;

 private:
  Function function_;
  Expression add_expression_;
  std::optional<Operation> operation_;
  Scalar zero_ = 0;
};

/// Returns the operation that `function` consists of for two arguments of `type`, if it is a single binary operation on
/// both, in either order.
std::optional<Operation> get_single_operation(const Function& function, Type type);

/// Returns the right identity of `function` on `type`, if it is a built-in operation with a known one.
std::optional<Scalar> find_right_identity(const Function& function, Type type);

/// Reduces `term` over `item_count` items. The order depends only on `item_count`, so all back ends give bitwise
/// identical results.
Scalar fold(const TypedMonoid& monoid, const Expression& term, int64_t item_count, const Device& device);

}  // namespace sparsa::detail
