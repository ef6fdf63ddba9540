// Helpers for operations on matrix entries: loading values as expressions, and choosing the type of a result.
#pragma once

#include "core/fail.hpp"
#include "expressions/loop.hpp"
#include "sparsa/formats/matrix.hpp"

namespace sparsa::detail::masked_operations {

/// Loads values[entry]. A pattern has no values, and its entries count as 1.
inline Expression load_entry_value(const Array& values, const Expression& entry) {
  return values.type() == Type::none ? Expression(1) : load(values, entry);
}

/// The type of a's entries in a reduction. Each entry of a pattern counts as an int64 1.
inline Type get_entry_type(const Matrix& a) { return a.type() == Type::none ? Type::int64 : a.type(); }

/// Returns the value type of a matrix that stores results of `type`. Throws InvalidArgument for uint64.
inline Type get_matrix_value_type(Type type, std::string_view operation) {
  if (type == Type::uint64) fail("{}: a matrix cannot hold uint64; cast the result to int64", operation);
  return is_floating(type) ? type : promote(type, Type::int32);
}

/// Whether the result needs no values: all `operands` are patterns, and `value`, which is then a constant, equals 1.
template <class... Matrices>
bool is_pattern_result(const Expression& value, const Matrices&... operands) {
  return ((operands.type() == Type::none) && ...) && evaluate(value, Device()) == 1;
}

inline void check_same_device(std::string_view operation, const Device& first, const Device& second) {
  if (!first.shares_memory_with(second)) {
    fail("{}: the operands must be on the same device, got {} and {}", operation, first.name(), second.name());
  }
}

}  // namespace sparsa::detail::masked_operations
