#pragma once

#include <complex>
#include <concepts>
#include <cstdint>

#include "sparsa/core/type.hpp"

namespace sparsa {

/// A scalar argument or result of any numeric type, such as alpha or a vector's fill value. It is stored exactly until
/// the operation determines the type to convert it to.
class Scalar {
 public:
  template <std::integral T>
  Scalar(T value)
      : value_(static_cast<double>(value)),
        integer_(static_cast<std::int64_t>(value)),
        kind_(std::same_as<T, bool>       ? Type::boolean
              : value > 0 && integer_ < 0 ? Type::uint64
                                          : Type::int64) {}
  template <std::floating_point T>
  Scalar(T value) : Scalar(std::complex<double>(static_cast<double>(value))) {}
  Scalar(std::complex<float> value) : Scalar(std::complex<double>(value)) {}
  Scalar(std::complex<double> value);

  /// The type that the value was constructed from, widened: bool, int64, float64 or complex128, or uint64 if int64
  /// cannot represent it. A complex value with a zero imaginary part is float64.
  [[nodiscard]] Type kind() const { return kind_; }

  /// Whether `type` can represent the value, up to floating-point rounding. For example, int32 cannot represent 0.5.
  [[nodiscard]] bool fits(Type type) const;

  /// Converts the value to T without a check. `fits` tells whether the conversion preserves it.
  template <Element T>
  [[nodiscard]] T as() const {
    if constexpr (std::same_as<T, bool>) {
      return value_ != 0.0;
    } else if constexpr (std::integral<T>) {
      return static_cast<T>(integer_);
    } else if constexpr (std::floating_point<T>) {
      return static_cast<T>(value_.real());
    } else {
      return static_cast<T>(value_);
    }
  }

  /// Compares the values exactly, whatever their kinds.
  bool operator==(const Scalar& other) const { return value_ == other.value_ && integer_ == other.integer_; }

 private:
  std::complex<double> value_;
  std::int64_t integer_ = 0;  // The low 64 bits of the value, if it is an integer.
  Type kind_;
};

}  // namespace sparsa
