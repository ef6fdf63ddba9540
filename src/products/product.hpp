#pragma once

#include <tuple>

#include "expressions/device_code.hpp"
#include "sparsa/formats/matrix.hpp"

namespace sparsa::detail {

/// A semiring that replaces (+, *) in a GPU product. With a semiring, alpha is 1 and beta is 0 or 1.
struct SemiringCode {
  const DeviceCode* code = nullptr;  ///< Defines the functions that arithmetic.cl calls. Null for (+, *).
  bool reads_values = true;          ///< Whether the semiring's multiplication uses the matrix values.
};

/// The validated arguments of y = alpha A x + beta y, except for the matrix.
struct Product {
  Scalar alpha;
  const Array& x;
  Scalar beta;
  const Array& y;
  bool conjugates = false;  ///< Whether the matrix values are conjugated.
  SemiringCode semiring = {};

  /// Returns a product with the same conjugation and semiring, but other scalars and vectors.
  [[nodiscard]] Product with_operands(Scalar new_alpha, const Array& new_x, Scalar new_beta, const Array& new_y) const {
    return {new_alpha, new_x, new_beta, new_y, conjugates, semiring};
  }

  /// The kernel arguments for EXTRA_PARAMETERS: the arrays and constants that the semiring captured.
  [[nodiscard]] std::span<const Argument> extra_arguments() const {
    return semiring.code != nullptr ? semiring.code->arguments() : std::span<const Argument>();
  }

  [[nodiscard]] const Device& device() const { return y.device(); }
  [[nodiscard]] Type type() const { return y.type(); }
  [[nodiscard]] bool on_cpu() const { return device().backend() == Backend::cpu; }
  [[nodiscard]] Argument alpha_argument() const { return {alpha, type()}; }
  [[nodiscard]] Argument beta_argument() const { return {beta, type()}; }
};

/// The compile-time parameters of arithmetic.cl, and so the cache key of every GPU product kernel.
struct ProductVariant {
  ProductVariant(const Product& product, Type value_type)
      : scalar(product.type()),
        value(product.semiring.reads_values ? value_type : Type::none),
        conjugates(product.conjugates && is_complex(value_type)),
        strided(product.x.stride() != 1 || product.y.stride() != 1),
        semiring(product.semiring.code != nullptr ? product.semiring.code->key() : "") {}

  auto operator<=>(const ProductVariant&) const = default;

  /// Adds this variant's types, constants and semiring code to a kernel's `specialization`.
  [[nodiscard]] Specialization specialize(const Product& product, Specialization specialization) const {
    specialization.types.insert({{"Scalar", scalar}, {"Value", value}});
    specialization.constants.insert({{"HAS_VALUES", value != Type::none},
                                     {"CONJUGATES", conjugates},
                                     {"STRIDED", strided},
                                     {"HAS_SEMIRING", !semiring.empty()}});
    return semiring.empty() ? specialization : product.semiring.code->specialize(std::move(specialization));
  }

  Type scalar;
  Type value;
  bool conjugates;
  bool strided;
  std::string semiring;
};

/// Throws InvalidArgument unless x and y match the matrix's `shape` and `device`, and y is writable and disjoint from
/// x.
void check_operands(Shape shape, const Device& device, const Array& x, const Array& y);

/// Throws InvalidArgument unless x and y have the same type, and products support that type.
void check_vector_types(const Array& x, const Array& y);

/// Throws InvalidArgument unless alpha and beta are representable in the vectors' `type`.
void check_scalars(Scalar alpha, Scalar beta, Type type);

/// Throws InvalidArgument if y overlaps an array of `a`.
void check_no_overlap(const Array& y, const Matrix& a);

}  // namespace sparsa::detail
