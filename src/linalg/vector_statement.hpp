// The variables of a VectorSpace, and the statements that assign to them. An assignment such as `r -= alpha * q` only
// describes the work, which `VectorSpace::run` then does.
#pragma once

#include "linalg/vector_expression.hpp"

namespace sparsa::detail::linalg {

/// A function that appends statements to a PassCode.
template <class Encode>
struct [[nodiscard]] Statement {
  Encode encode;
};

/// Joins statements into one, so that a function can return several.
auto group(const auto&... statements) {
  return Statement{[statements...](PassCode& code) { (statements.encode(code), ...); }};
}

/// Restricts the assignment to a vector to the columns where a scalar condition holds. The others cause no memory
/// traffic.
auto when(const auto& condition, const auto& assignment) {
  return Statement{[holds = to_expression(condition), assignment](PassCode& code) {
    code.begin_vector_statement();
    holds.encode(code);
    code.add(Opcode::begin_if);
    assignment.encode(code);
    code.add(Opcode::end_if);
  }};
}

/// An inner product over all rows, on all ranks. It can only be assigned to a DeviceScalar.
template <class Left, class Right>
struct InnerProduct {
  Left left;
  Right right;
};

/// Returns u'v, which conjugates u.
auto dot(const auto& u, const auto& v) { return InnerProduct{to_expression(u), to_expression(v)}; }

auto squared_norm(const auto& v) { return dot(v, v); }
auto sum_over_rows(const auto& v) { return dot(1, v); }

// NOLINTBEGIN(bugprone-unhandled-self-assignment): these assignments build statements, and copy nothing

/// One number for each column, in device memory. `VectorSpace::make_scalar` makes it, and it starts as zero.
class DeviceScalar {
 public:
  explicit DeviceScalar(int slot) : slot_(slot) {}
  DeviceScalar(const DeviceScalar&) = delete;

  [[nodiscard]] int slot() const { return slot_; }

  [[nodiscard]] auto to_expression() const {
    return PassExpression{[slot = slot_](PassCode& code) { code.add(Opcode::scalar, slot); }};
  }

  auto operator=(const auto& value) const {
    return Statement{[slot = slot_, expression = linalg::to_expression(value)](PassCode& code) {
      code.begin_scalar_statement();
      expression.encode(code);
      code.add(Opcode::assign_scalar, slot);
    }};
  }

  auto operator=(const DeviceScalar& value) const { return *this = value.to_expression(); }

  /// The result is readable in the next pass, and not in this one.
  template <class Left, class Right>
  auto operator=(const InnerProduct<Left, Right>& product) const {
    return Statement{[slot = slot_, product](PassCode& code) {
      code.begin_vector_statement();
      product.left.encode(code);
      product.right.encode(code);
      code.add(Opcode::accumulate_dot, slot);
    }};
  }

 private:
  int slot_;
};

/// An element of a small array with the layout [index][column]. A pass must not both read and write one.
class ArrayElement {
 public:
  ArrayElement(const Array& array, int64_t index) : array_(&array), index_(index) {}

  [[nodiscard]] auto to_expression() const {
    return PassExpression{[*this](PassCode& code) { code.add(Opcode::array_element, {*array_, index_}); }};
  }

  auto operator=(const auto& value) const {
    return Statement{[*this, expression = linalg::to_expression(value)](PassCode& code) {
      code.begin_scalar_statement();
      expression.encode(code);
      code.add(Opcode::assign_array_element, {*array_, index_});
    }};
  }

 private:
  const Array* array_;
  int64_t index_;
};

/// A contiguous vector with the layout [row][column].
class DeviceVector {
 public:
  DeviceVector() = default;
  explicit DeviceVector(Array array) : array_(std::move(array)) {}
  DeviceVector(const DeviceVector&) = delete;

  [[nodiscard]] const Array& array() const { return array_; }

  /// These change which memory the variables refer to, and move no elements.
  void reset(const Array& array) { array_ = array; }
  friend void swap(DeviceVector& a, DeviceVector& b) noexcept { std::swap(a.array_, b.array_); }

  [[nodiscard]] auto to_expression() const {
    return PassExpression{[this](PassCode& code) { code.add_vector(Opcode::vector, array_); }};
  }

  /// A value of another kind can define its own assignment, with a member `assign_to(vector)`.
  auto operator=(const auto& value) {
    if constexpr (requires { value.assign_to(*this); }) {
      return value.assign_to(*this);
    } else {
      return Statement{[this, expression = linalg::to_expression(value)](PassCode& code) {
        code.begin_vector_statement();
        expression.encode(code);
        code.add_vector(Opcode::assign_vector, array_);
      }};
    }
  }

  auto operator=(const DeviceVector& value) { return *this = value.to_expression(); }
  auto operator+=(const auto& value) { return *this = *this + value; }
  auto operator-=(const auto& value) { return *this = *this - value; }

 private:
  Array array_;
};

/// A vector that exists only within one pass, and causes no memory traffic. A pass has one of these.
struct TemporaryVector {
  static auto to_expression() {
    return PassExpression{[](PassCode& code) { code.add(Opcode::temporary); }};
  }

  auto operator=(const auto& value) const {
    return Statement{[expression = linalg::to_expression(value)](PassCode& code) {
      code.begin_vector_statement();
      expression.encode(code);
      code.add(Opcode::assign_temporary);
    }};
  }
};

// NOLINTEND(bugprone-unhandled-self-assignment)

}  // namespace sparsa::detail::linalg
