#pragma once

#include "linalg/operator_checks.hpp"
#include "sparsa/formats/convert.hpp"
#include "sparsa/products/blocks.hpp"
#include "sparsa/products/multiply.hpp"
#include "sparsa/products/operator_blocks.hpp"

namespace sparsa::detail::linalg {

/// What the LinearOperators of all kinds of matrix share. `Adapter` is the subclass for the kind `Stored`.
template <class Stored, class Adapter>
class MatrixAdapter : public LinearOperator::Implementation {
 public:
  /// `type` is that of the vectors, and `device` has their stream.
  static LinearOperator wrap(const Stored& matrix, Type type, const Device& device) {
    LinearOperator::Properties properties = Adapter::describe(matrix);
    properties.type = type;
    properties.device = device;
    properties.has_adjoint = true;
    return LinearOperator(std::make_shared<Adapter>(matrix, std::move(properties)));
  }

  // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): `wrap` passes it to make_shared
  MatrixAdapter(Stored matrix, LinearOperator::Properties properties)
      : Implementation(std::move(properties)), matrix_(std::move(matrix)) {}

  [[nodiscard]] const Stored& matrix() const { return matrix_; }

  void multiply(const Array& x, const Array& y) const final { multiply_add(1, x, 0, y); }

  void multiply_add(Scalar alpha, const Array& x, Scalar beta, const Array& y) const final {
    sparsa::multiply(alpha, matrix_, x, beta, y);
  }

  [[nodiscard]] LinearOperator make_adjoint() const final { return rewrap(adjoint(matrix_)); }

  [[nodiscard]] LinearOperator replace_values(const Array& values) const override {
    if constexpr (std::same_as<Stored, Matrix>) {
      return rewrap(matrix_.with_values(arrange_values(matrix_, values).copy(device())));
    } else {
      Stored(matrix_).update_values(with_value_type(values, matrix_.type()));  // Copies share their values.
      return rewrap(matrix_);
    }
  }

 protected:
  [[nodiscard]] LinearOperator rewrap(const Stored& matrix) const { return wrap(matrix, properties().type, device()); }
  [[nodiscard]] const Device& device() const { return *properties().device; }
  [[nodiscard]] Type vector_type() const { return get_default_vector_type(properties().type); }

 private:
  Stored matrix_;
};

/// Returns the OperatorMatrix that `a` wraps, or null.
const OperatorMatrix* find_operator_matrix(const LinearOperator& a);

}  // namespace sparsa::detail::linalg
