// The result types of products and solves. They follow NumPy's promotion, restricted to the types that Sparsa computes
// in. Front ends call these functions, so that all of them choose the same type.
#pragma once

#include <optional>

#include "sparsa/core/type.hpp"

namespace sparsa {

/// The narrowest type that products compute in and that represents every value of `type` exactly: int32 for a pattern,
/// bool, int8 and int16, int64 for uint32, and float32 for the 16-bit floating-point types.
/// @return No value for uint64, which neither int64 nor float64 represents.
constexpr std::optional<Type> widen_to_value_type(Type type) {
  if (type == Type::uint64) return std::nullopt;
  if (type == Type::uint32) return Type::int64;
  if (is_half(type)) return Type::float32;
  return is_value(type) ? type : Type::int32;
}

/// The real or complex type that values of `type` are converted to where division is required. Integers give float64.
/// @return No value for uint64, as for `widen_to_value_type`.
constexpr std::optional<Type> widen_to_floating_type(Type type) {
  const std::optional<Type> value_type = widen_to_value_type(type);
  return value_type && is_integer(*value_type) ? Type::float64 : value_type;
}

/// The type of y in y = alpha A x + beta y. A 16-bit floating-point x keeps its type if A has that type or is a
/// pattern, unless a scalar is complex. In all other cases such a type counts as float32.
/// @param value_type The type of A's values. A pattern is `Type::none` or `Type::boolean`.
/// @param x_type The type of x.
/// @param scalar_kind The wider `Scalar::kind()` of alpha and beta. As with Python numbers in NumPy, only its category
/// (integer, real or complex) matters, and not its precision: a real alpha leaves a float32 product in float32.
/// @return No value if the promoted type is uint64.
constexpr std::optional<Type> promote_for_product(Type value_type, Type x_type, Type scalar_kind = Type::int64) {
  const bool is_pattern = value_type == Type::none || value_type == Type::boolean;
  if (is_half(x_type) && (is_pattern || value_type == x_type) && !is_complex(scalar_kind)) return x_type;
  Type result = promote(get_compute_type(value_type), get_compute_type(x_type));
  if (result == Type::none || result == Type::boolean) result = Type::int64;  // NumPy's default integer type.
  if (is_integer(result) && is_floating(scalar_kind)) result = Type::float64;
  if (is_complex(scalar_kind)) result = promote(result, Type::complex64);
  return widen_to_value_type(result);
}

/// The floating-point type in which A x = b is solved.
/// @param value_type The type of A's values, or `Type::none` for a pattern or an operator that declares no type.
/// @param rhs_type The type of b.
/// @return No value if the promoted type is uint64.
constexpr std::optional<Type> promote_for_solve(Type value_type, Type rhs_type) {
  return widen_to_floating_type(promote(value_type, rhs_type));
}

}  // namespace sparsa
