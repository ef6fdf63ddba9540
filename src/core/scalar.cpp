#include "sparsa/core/scalar.hpp"

#include <cmath>
#include <utility>

namespace sparsa {
namespace detail::core {
namespace {

bool is_64_bit_integer(std::complex<double> value) {
  return value.imag() == 0 && std::trunc(value.real()) == value.real() && value.real() >= -0x1p63 &&
         value.real() < 0x1p64;
}

}  // namespace
}  // namespace detail::core

Scalar::Scalar(std::complex<double> value)
    : value_(value), kind_(value.imag() == 0 ? Type::float64 : Type::complex128) {
  if (!detail::core::is_64_bit_integer(value)) return;
  const double real = value.real();
  integer_ = real < 0 ? static_cast<std::int64_t>(real) : static_cast<std::int64_t>(static_cast<std::uint64_t>(real));
}

bool Scalar::fits(Type type) const {
  if (is_floating(type)) return is_complex(type) || value_.imag() == 0;
  if (is_floating(kind_) && !detail::core::is_64_bit_integer(value_)) return false;
  if (value_.real() > 0 && integer_ < 0) return type == Type::uint64;
  switch (type) {
    case Type::boolean:
      return integer_ == 0 || integer_ == 1;
    case Type::uint32:
      return std::in_range<std::uint32_t>(integer_);
    case Type::uint64:
      return integer_ >= 0;
    case Type::int64:
      return true;
    default:
      return std::in_range<std::int32_t>(integer_);
  }
}

}  // namespace sparsa
