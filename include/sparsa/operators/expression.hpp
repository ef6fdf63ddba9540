// Symbolic expressions: the arguments and results of a traced function. docs/operators.md specifies the result types
// and the edge cases.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>

#include "sparsa/core/scalar.hpp"

// X(name, operand count, type rule). The type rule determines the operand and result types.
#define SPARSA_OPERATIONS(X)     \
  X(add, 2, arithmetic)          \
  X(subtract, 2, arithmetic)     \
  X(multiply, 2, arithmetic)     \
  X(divide, 2, arithmetic)       \
  X(remainder, 2, arithmetic)    \
  X(floor_divide, 2, arithmetic) \
  X(modulo, 2, arithmetic)       \
  X(power, 2, arithmetic)        \
  X(negative, 1, arithmetic)     \
  X(absolute, 1, arithmetic)     \
  X(minimum, 2, selection)       \
  X(maximum, 2, selection)       \
  X(equal, 2, comparison)        \
  X(not_equal, 2, comparison)    \
  X(less, 2, comparison)         \
  X(less_equal, 2, comparison)   \
  X(bit_and, 2, bitwise)         \
  X(bit_or, 2, bitwise)          \
  X(bit_xor, 2, bitwise)         \
  X(bit_not, 1, bitwise)         \
  X(shift_left, 2, integer)      \
  X(shift_right, 2, integer)     \
  X(bit_count, 1, integer)       \
  X(floor, 1, rounding)          \
  X(ceil, 1, rounding)           \
  X(trunc, 1, rounding)          \
  X(rint, 1, rounding)           \
  X(true_divide, 2, real)        \
  X(sqrt, 1, real)               \
  X(atan2, 2, transcendental)    \
  SPARSA_TRANSCENDENTALS(X)

#define SPARSA_TRANSCENDENTALS(X) \
  X(exp, 1, transcendental)       \
  X(expm1, 1, transcendental)     \
  X(log, 1, transcendental)       \
  X(log1p, 1, transcendental)     \
  X(log2, 1, transcendental)      \
  X(log10, 1, transcendental)     \
  X(sin, 1, transcendental)       \
  X(cos, 1, transcendental)       \
  X(tan, 1, transcendental)       \
  X(asin, 1, transcendental)      \
  X(acos, 1, transcendental)      \
  X(atan, 1, transcendental)      \
  X(sinh, 1, transcendental)      \
  X(cosh, 1, transcendental)      \
  X(tanh, 1, transcendental)      \
  X(erf, 1, transcendental)

namespace sparsa {

namespace detail {
struct Node;
}

enum class Operation : std::uint8_t {
#define SPARSA_ENUMERATOR(name, operands, rule) name,
  SPARSA_OPERATIONS(SPARSA_ENUMERATOR)
#undef SPARSA_ENUMERATOR
};

/// A symbolic scalar that represents every element of an element-wise operation. Arithmetic on it builds an expression
/// graph, which the library later evaluates on a device.
class Expression {
 public:
  /// Creates a literal, which adopts the type of the other operand, as a Python scalar does in NumPy.
  Expression(Scalar number);
  template <class T>
    requires std::is_arithmetic_v<T>
  Expression(T number) : Expression(Scalar(number)) {}

  template <class T = void>
  explicit operator bool() const {
    static_assert(
        !std::is_same_v<T, T>,
        "A traced function cannot branch on a value. For if and ?: write sparsa::select(condition, a, b), and for "
        "std::min and std::max write sparsa::min and sparsa::max.");
    return false;
  }

  /// Internal.
  explicit Expression(std::shared_ptr<const detail::Node> node) : node_(std::move(node)) {}
  [[nodiscard]] const std::shared_ptr<const detail::Node>& node() const { return node_; }
  [[nodiscard]] Type type() const;

 private:
  std::shared_ptr<const detail::Node> node_;
};

/// Applies a unary or binary operation.
/// @throws InvalidArgument If `operation` takes a different number of operands, or does not support their types.
Expression apply(Operation operation, const Expression& a);
Expression apply(Operation operation, const Expression& a, const Expression& b);

/// Returns `condition ? a : b`. Both branches are evaluated, which is safe because no operation traps.
Expression select(const Expression& condition, const Expression& a, const Expression& b);

/// Converts `a` to `type`. Integer conversions wrap. From floating point to an integer it truncates and saturates, and
/// NaN gives 0.
/// @throws InvalidArgument If `type` is not bool, a 32-bit or 64-bit integer, float32 or float64.
Expression cast(const Expression& a, Type type);
template <Element T>
Expression cast(const Expression& a) {
  return cast(a, type_of<T>);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and operators
#define SPARSA_UNARY(function, name) \
  inline Expression function(const Expression& a) { return apply(Operation::name, a); }
#define SPARSA_BINARY(function, name) \
  inline Expression function(const Expression& a, const Expression& b) { return apply(Operation::name, a, b); }
#define SPARSA_INFIX(symbol, name)     \
  SPARSA_BINARY(operator symbol, name) \
  inline Expression& operator symbol## = (Expression & a, const Expression& b) { return a = a symbol b; }
#define SPARSA_MATH_FUNCTION(name, operands, rule) SPARSA_UNARY(name, name)
// clang-format off
SPARSA_INFIX(+, add) SPARSA_INFIX(-, subtract) SPARSA_INFIX(*, multiply) SPARSA_INFIX(/, divide)
SPARSA_INFIX(%, remainder) SPARSA_INFIX(&, bit_and) SPARSA_INFIX(|, bit_or) SPARSA_INFIX(^, bit_xor)
SPARSA_INFIX(<<, shift_left) SPARSA_INFIX(>>, shift_right)
SPARSA_BINARY(operator==, equal) SPARSA_BINARY(operator!=, not_equal)
SPARSA_BINARY(operator<, less) SPARSA_BINARY(operator<=, less_equal)
SPARSA_BINARY(min, minimum) SPARSA_BINARY(max, maximum) SPARSA_BINARY(pow, power) SPARSA_BINARY(atan2, atan2)
SPARSA_UNARY(operator-, negative) SPARSA_UNARY(operator~, bit_not) SPARSA_UNARY(abs, absolute)
SPARSA_UNARY(popcount, bit_count) SPARSA_UNARY(sqrt, sqrt) SPARSA_UNARY(floor, floor) SPARSA_UNARY(ceil, ceil)
SPARSA_UNARY(trunc, trunc) SPARSA_UNARY(rint, rint) SPARSA_TRANSCENDENTALS(SPARSA_MATH_FUNCTION)
// clang-format on
#undef SPARSA_MATH_FUNCTION
#undef SPARSA_INFIX
#undef SPARSA_BINARY
#undef SPARSA_UNARY
    // NOLINTEND(bugprone-macro-parentheses)

    inline Expression operator>(const Expression& a, const Expression& b) {
  return b < a;
}
inline Expression operator>=(const Expression& a, const Expression& b) { return b <= a; }
inline Expression operator!(const Expression& a) { return ~cast<bool>(a); }
inline Expression operator&&(const Expression& a, const Expression& b) { return cast<bool>(a) & cast<bool>(b); }
inline Expression operator||(const Expression& a, const Expression& b) { return cast<bool>(a) | cast<bool>(b); }
inline Expression isnan(const Expression& a) { return a != a; }  // NOLINT(misc-redundant-expression)
inline Expression isfinite(const Expression& a) { return a * 0 == 0; }
inline Expression isinf(const Expression& a) { return !isfinite(a) && !isnan(a); }

}  // namespace sparsa
