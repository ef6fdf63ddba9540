#pragma once

#include <string_view>

#include "core/integers.hpp"
#include "sparsa/linalg/linear_operator.hpp"

namespace sparsa::detail::solvers {

/// The square operator that a method iterates on: A itself, or A'A + D² for the normal equations.
class LinearSystem {
 public:
  /// `name` is the method's, for error messages. `damping` is the diagonal of D, or has no type.
  LinearSystem(std::string_view name, bool is_normal, const LinearOperator& a, Array damping, Type type, Device device);

  /// Replaces A by an operator of the same shape.
  void set_matrix(const LinearOperator& a);

  /// Replaces A by its plan, if it is a Matrix that is large enough.
  void plan_matrix();

  /// Returns the reciprocal of each row's estimated norm, or 0 where that is not finite. For the normal equations, it
  /// is the reciprocal of the estimated diagonal. The first call computes it, and is collective.
  const Array& get_row_scales();

  /// Makes the next `get_row_scales` compute them again.
  void invalidate_row_scales() { row_scales_ = {}; }

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] bool is_normal() const { return is_normal_; }
  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] double epsilon() const { return machine_epsilon(type_); }
  [[nodiscard]] const Communicator& communicator() const { return matrix_.communicator(); }

  /// The unknowns on this rank, and on all ranks.
  [[nodiscard]] int64_t local_size() const { return matrix_.shape().columns; }
  [[nodiscard]] int64_t global_size() const { return global_size_; }

  [[nodiscard]] const LinearOperator& matrix() const { return matrix_; }
  [[nodiscard]] const LinearOperator& square_operator() const { return square_operator_; }
  [[nodiscard]] const Array& damping() const { return damping_; }

 private:
  std::string_view name_;
  bool is_normal_;
  Type type_;
  Device device_;
  Array damping_;
  LinearOperator matrix_;
  LinearOperator square_operator_ = matrix_;
  int64_t global_size_;
  Array row_scales_;
};

/// Fills `vector` with numbers that depend only on their index, the rank and `seed`.
void fill_pseudorandom(const Array& vector, int seed, const Communicator& communicator);

}  // namespace sparsa::detail::solvers
