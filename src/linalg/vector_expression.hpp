// Expressions over the vectors and scalars of a VectorSpace. Building one computes nothing: `r - alpha * q` is a
// function that appends its instructions to a PassCode. vector_statement.hpp has the assignments, and vector_space.hpp
// runs them.
//
// An operand may also be an `int` literal from 0 to 255, another number, or ColumnValues. Variables are referred to,
// and not copied, so they must outlive the run of the pass.
#pragma once

#include <array>

#include "linalg/pass_code.hpp"

namespace sparsa::detail::linalg {

/// A host value for each column.
using ColumnValues = std::array<double, max_column_count>;

template <class Encode>
struct PassExpression {
  Encode encode;

  [[nodiscard]] const PassExpression& to_expression() const { return *this; }
};

template <class T>
concept IsOperand = requires(const T& operand) { operand.to_expression(); };

auto to_expression(const IsOperand auto& operand) { return operand.to_expression(); }

/// The literal becomes part of a kernel's source.
auto to_expression(std::same_as<int> auto literal) {
  return PassExpression{[literal](PassCode& code) { code.add(Opcode::integer, literal); }};
}

/// The value becomes a kernel argument.
inline auto to_expression(double value) {
  return PassExpression{[value](PassCode& code) { code.add_values({&value, 1}); }};
}

inline auto to_expression(const ColumnValues& values) {
  return PassExpression{[values](PassCode& code) { code.add_values(std::span(values).first(code.width())); }};
}

/// Returns an array with one value for each row, which all columns share. Multiplying by it applies a diagonal matrix.
inline auto per_row(const Array& values) {
  return PassExpression{[&values](PassCode& code) { code.add_vector(Opcode::row_value, values); }};
}

/// A block-diagonal matrix with row-major blocks of at most 256 rows. Each row has a 64-bit descriptor:
///
///   | the row's offset in `values`: 48 bits | the block's size - 1: 8 bits | the row's index in the block: 8 bits |
struct RowBlocks {
  Array values;
  Array row_descriptors;

  /// Returns the product with `vector`, which the same pass must not write.
  [[nodiscard]] auto multiply(const Array& vector) const {
    return PassExpression{
        [this, &vector](PassCode& code) { code.add(Opcode::block_product, {values, row_descriptors, vector}); }};
  }
};

auto make_operation(Opcode operation, const auto&... operands) {
  return PassExpression{[operation, ... operand = to_expression(operands)](PassCode& code) {
    (operand.encode(code), ...);
    code.add(operation);
  }};
}

template <class A, class B>
concept HasOperand = IsOperand<A> || IsOperand<B>;

// Conditions are 1 or 0. Comparisons and square roots use only real parts.
// clang-format off
auto operator-(const IsOperand auto& a) { return make_operation(Opcode::negate, a); }
auto operator!(const IsOperand auto& a) { return make_operation(Opcode::logical_not, a); }
auto conj(const IsOperand auto& a) { return make_operation(Opcode::conjugate, a); }
auto real(const IsOperand auto& a) { return make_operation(Opcode::real_part, a); }
auto abs2(const IsOperand auto& a) { return make_operation(Opcode::squared_modulus, a); }  ///< |a|²
auto abs1(const IsOperand auto& a) { return make_operation(Opcode::magnitude, a); }        ///< |re a| + |im a|
auto sqrt(const IsOperand auto& a) { return make_operation(Opcode::square_root, a); }
auto isfinite(const IsOperand auto& a) { return make_operation(Opcode::is_finite, a); }

template <class A, HasOperand<A> B>
auto operator+(const A& a, const B& b) { return make_operation(Opcode::add, a, b); }
template <class A, HasOperand<A> B>
auto operator-(const A& a, const B& b) { return make_operation(Opcode::subtract, a, b); }
template <class A, HasOperand<A> B>
auto operator*(const A& a, const B& b) { return make_operation(Opcode::multiply, a, b); }
template <class A, HasOperand<A> B>
auto operator/(const A& a, const B& b) { return make_operation(Opcode::divide, a, b); }
template <class A, HasOperand<A> B>
auto operator<(const A& a, const B& b) { return make_operation(Opcode::less, a, b); }
template <class A, HasOperand<A> B>
auto operator<=(const A& a, const B& b) { return make_operation(Opcode::less_equal, a, b); }
template <class A, HasOperand<A> B>
auto operator!=(const A& a, const B& b) { return make_operation(Opcode::not_equal, a, b); }
template <class A, HasOperand<A> B>
auto operator&&(const A& a, const B& b) { return make_operation(Opcode::logical_and, a, b); }
template <class A, HasOperand<A> B>
auto operator||(const A& a, const B& b) { return make_operation(Opcode::logical_or, a, b); }
// clang-format on

/// Both alternatives are evaluated.
auto where(const auto& condition, const auto& if_true, const auto& if_false) {
  return make_operation(Opcode::select, condition, if_true, if_false);
}

}  // namespace sparsa::detail::linalg
