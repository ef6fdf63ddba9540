#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "sparsa/operators/expression.hpp"

namespace sparsa {

namespace detail {
class StepSequence;

/// The number of Expression arguments that `Lambda` accepts, from 1 to 4, or 0 if it accepts none of those counts.
template <class Lambda>
inline constexpr int lambda_arity = [] {
  using X = Expression;
  if constexpr (std::is_invocable_v<const Lambda&, X>) {
    return 1;
  } else if constexpr (std::is_invocable_v<const Lambda&, X, X>) {
    return 2;
  } else if constexpr (std::is_invocable_v<const Lambda&, X, X, X>) {
    return 3;
  } else {
    return std::is_invocable_v<const Lambda&, X, X, X, X> ? 4 : 0;
  }
}();
}  // namespace detail

/// An element-wise function for all types and back ends, traced from one generic lambda such as
/// `[](auto a, auto x) { return a + x; }`.
///
/// The constructor calls the lambda once, so captured numbers are read at that time. They are passed to kernels as
/// arguments, so different values cause no recompilation.
class Function {
 public:
  static constexpr int max_steps = 1000;    ///< The maximum number of distinct subexpressions.
  static constexpr int max_constants = 32;  ///< The maximum number of numeric constants.

  /// Traces `lambda`, which takes 1 to 4 arguments.
  /// @throws InvalidArgument If the trace exceeds `max_steps` or `max_constants`.
  template <class Lambda>
    requires(!std::same_as<Lambda, Function> && detail::lambda_arity<Lambda> > 0)
  Function(const Lambda& lambda)
      : Function(trace(lambda, std::make_integer_sequence<int, detail::lambda_arity<Lambda>>())) {}

  /// Creates a function from `result`, an expression of `argument(0)` to `argument(arity - 1)`.
  /// @throws InvalidArgument If `result` uses another argument, or exceeds `max_steps` or `max_constants`.
  Function(const Expression& result, int arity);
  static Expression argument(int position);

  [[nodiscard]] int arity() const { return arity_; }

  /// Whether both functions are copies of the same trace.
  bool operator==(const Function&) const = default;

  /// Whether the result depends on the argument at `position`.
  [[nodiscard]] bool uses(int position) const;

  /// Substitutes `arguments` for the parameters. One traced function may call another in this way.
  /// @throws InvalidArgument If the argument count is not `arity()`.
  [[nodiscard]] Expression of(std::span<const Expression> arguments) const;
  template <std::convertible_to<Expression>... Arguments>
  Expression operator()(const Arguments&... arguments) const {
    const Expression argument_list[] = {arguments...};
    return of(argument_list);
  }

 private:
  template <class Lambda, int... Position>
  static Function trace(const Lambda& lambda, std::integer_sequence<int, Position...> /*positions*/) {
    return {Expression(lambda(argument(Position)...)), sizeof...(Position)};
  }

  std::shared_ptr<const detail::StepSequence> steps_;
  int arity_;
};

/// Common functions. `std::plus<>()` and the other transparent function objects work too.
namespace ops {
inline constexpr auto identity = [](const Expression& a) { return a; };
inline constexpr auto first = [](const Expression& a, const Expression& /*b*/) { return a; };
inline constexpr auto second = [](const Expression& /*a*/, const Expression& b) { return b; };
inline constexpr auto one = [](const Expression& /*a*/, const Expression& /*b*/) { return 1; };
inline constexpr auto plus = [](const Expression& a, const Expression& b) { return a + b; };
inline constexpr auto minus = [](const Expression& a, const Expression& b) { return a - b; };
inline constexpr auto times = [](const Expression& a, const Expression& b) { return a * b; };
inline constexpr auto minimum = [](const Expression& a, const Expression& b) { return min(a, b); };
inline constexpr auto maximum = [](const Expression& a, const Expression& b) { return max(a, b); };
inline constexpr auto logical_or = [](const Expression& a, const Expression& b) { return a || b; };
inline constexpr auto logical_and = [](const Expression& a, const Expression& b) { return a && b; };
inline constexpr auto logical_not = [](const Expression& a) { return !a; };
}  // namespace ops

/// An associative and commutative function `add`, and its identity element `zero`.
///
/// `zero` may be omitted for +, *, min, max, &, |, ^, && and ||. For an integer type, an infinite `zero` means the
/// type's limit.
struct Monoid {
  template <std::convertible_to<Function> Add>
  Monoid(const Add& add, std::optional<Scalar> zero = {}) : add(add), zero(zero) {}

  Function add;
  std::optional<Scalar> zero;

  bool operator==(const Monoid&) const = default;
};

/// The arithmetic of a matrix product: a row's terms are `multiply(entry, operand)`, and `add` reduces them.
struct Semiring {
  Monoid add;
  Function multiply;

  bool operator==(const Semiring&) const = default;
};

namespace semirings {
inline Semiring plus_times() { return {ops::plus, ops::times}; }
inline Semiring plus_one() { return {ops::plus, ops::one}; }  ///< Counts the terms.
inline Semiring min_plus() { return {ops::minimum, ops::plus}; }
inline Semiring max_plus() { return {ops::maximum, ops::plus}; }
inline Semiring max_times() { return {ops::maximum, ops::times}; }
inline Semiring min_max() { return {ops::minimum, ops::maximum}; }
inline Semiring max_min() { return {ops::maximum, ops::minimum}; }
inline Semiring min_second() { return {ops::minimum, ops::second}; }
inline Semiring or_and() { return {ops::logical_or, ops::logical_and}; }
inline Semiring or_second() { return {ops::logical_or, ops::second}; }  ///< Explicit zeros count as edges.
}  // namespace semirings

}  // namespace sparsa
