#pragma once

#include "expressions/typed_monoid.hpp"
#include "formats/row_major.hpp"

namespace sparsa::detail::semiring_products {

/// A Semiring instantiated for a matrix value type and an operand (x) type. It builds the typed expressions that the
/// kernels evaluate. The value type of a pattern matrix is Type::none.
///
/// A "term" is one product multiply(a_ij, x_j), and "the zero" is the identity of the additive monoid, such as
/// +infinity for min-plus.
class TypedSemiring {
 public:
  TypedSemiring(const Semiring& semiring, Type value_type, Type operand_type);

  [[nodiscard]] const TypedMonoid& monoid() const { return monoid_; }
  [[nodiscard]] Type type() const { return monoid_.type(); }

  /// Type::none if the terms do not depend on the matrix values.
  [[nodiscard]] Type value_type() const { return value_type_; }

  /// The operand value that makes every term the zero, if the form of `multiply` proves that one exists. A product may
  /// skip elements of x only if there is an annihilator.
  [[nodiscard]] std::optional<Scalar> annihilator() const { return annihilator_; }

  /// Returns multiply(value, operand) in the monoid's type. An integer limit that represents infinity is propagated
  /// instead of overflowing.
  [[nodiscard]] Expression build_product(const Expression& value, const Expression& operand) const;

  /// Like build_product, but returns the zero whenever `operand` is the annihilator.
  [[nodiscard]] Expression build_term(const Expression& value, const Expression& operand) const;

  /// Loads the value of `entry`, an index in the row-major order of `structure`. Returns 1 if values are unused.
  [[nodiscard]] Expression load_value(const RowMajor& structure, const Array& values, const Expression& entry) const;

  /// Whether this is the conventional plus-times semiring.
  [[nodiscard]] bool is_plus_times() const {
    const Node& root = *multiply_expression_.node();
    return monoid_.operation() == Operation::add && monoid_.zero() == 0 && root.kind == NodeKind::operation &&
           root.operation == Operation::multiply && root.operand(0).kind == NodeKind::parameter &&
           root.operand(1).kind == NodeKind::parameter && root.operand(0).position != root.operand(1).position;
  }

  /// Whether the first term other than the zero determines a row's result, as with logical or and logical and.
  [[nodiscard]] bool can_exit_early() const { return type() == Type::boolean && monoid_.is_idempotent(); }

 private:
  Function multiply_;
  Type value_type_;
  Expression multiply_expression_;  // `multiply_` applied to parameters 0 (value) and 1 (operand).
  TypedMonoid monoid_;
  std::optional<Scalar> annihilator_;
  // For the value (0) and the operand (1): whether it is an integer whose limit represents infinity.
  std::array<bool, 2> may_be_infinite_ = {};
};

}  // namespace sparsa::detail::semiring_products
