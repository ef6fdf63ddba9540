#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "sparsa/core/half.hpp"

namespace sparsa {

/// The element type of an array, known at run time. `none` is the type of a pattern's absent values, which count as
/// ones. int8 and int16 are storage types of plans. bool and the unsigned types are for a Vector, not for matrices.
/// float16 and bfloat16 are storage types whose arithmetic is done in float32.
enum class Type : std::uint8_t {
  none,
  int8,
  int16,
  int32,
  int64,
  float32,
  float64,
  complex64,
  complex128,
  boolean,
  uint32,
  uint64,
  float16,
  bfloat16,
};

/// The Type of the C++ type T, or `Type::none` if arrays do not support T.
template <class T>
inline constexpr Type type_of = [] {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::signed_integral<Plain> && sizeof(T) <= 8) {
    return sizeof(T) == 1 ? Type::int8 : sizeof(T) == 2 ? Type::int16 : sizeof(T) == 4 ? Type::int32 : Type::int64;
  }
  if constexpr (std::unsigned_integral<Plain> && (sizeof(T) == 4 || sizeof(T) == 8)) {
    return sizeof(T) == 4 ? Type::uint32 : Type::uint64;
  }
  return std::same_as<Plain, bool>                   ? Type::boolean
         : std::same_as<Plain, Half>                 ? Type::float16
         : std::same_as<Plain, BFloat16>             ? Type::bfloat16
         : std::same_as<Plain, float>                ? Type::float32
         : std::same_as<Plain, double>               ? Type::float64
         : std::same_as<Plain, std::complex<float>>  ? Type::complex64
         : std::same_as<Plain, std::complex<double>> ? Type::complex128
                                                     : Type::none;
}();

/// A C++ type that can be the element type of an array.
template <class T>
concept Element = type_of<T> != Type::none;

/// The size of one element in bytes, or 0 for `Type::none`.
constexpr std::int64_t size_of(Type type) {
  constexpr std::int64_t bytes[] = {0, 1, 2, 4, 8, 4, 8, 8, 16, 1, 4, 8, 2, 2};
  return bytes[static_cast<std::size_t>(type)];
}

/// NumPy's name for the type, or "pattern".
constexpr std::string_view name_of(Type type) {
  constexpr std::string_view names[] = {"pattern",   "int8",       "int16", "int32",  "int64",  "float32", "float64",
                                        "complex64", "complex128", "bool",  "uint32", "uint64", "float16", "bfloat16"};
  return names[static_cast<std::size_t>(type)];
}

constexpr bool is_unsigned(Type type) { return type == Type::uint32 || type == Type::uint64; }
constexpr bool is_integer(Type type) { return (type >= Type::int8 && type <= Type::int64) || is_unsigned(type); }
constexpr bool is_index(Type type) { return type == Type::int32 || type == Type::int64; }

/// Whether `type` is single-precision real or complex.
constexpr bool is_single(Type type) { return type == Type::float32 || type == Type::complex64; }

constexpr bool is_complex(Type type) { return type == Type::complex64 || type == Type::complex128; }

/// The distance from 1 to the next larger number in `type`, or in its real part. `type` must satisfy `is_floating`.
constexpr double machine_epsilon(Type type) {
  return is_single(type) ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

constexpr bool is_half(Type type) { return type == Type::float16 || type == Type::bfloat16; }

/// The type in which arithmetic on `type` is done: float32 for the 16-bit storage types, and otherwise `type`.
constexpr Type get_compute_type(Type type) { return is_half(type) ? Type::float32 : type; }

/// Whether `type` is float32, float64, complex64 or complex128. The 16-bit storage types are excluded.
constexpr bool is_floating(Type type) { return type >= Type::float32 && type <= Type::complex128; }

/// Whether matrices can store `type` and plus-times products can compute in it.
constexpr bool is_value(Type type) { return is_index(type) || is_floating(type); }

/// The type in which values of both types are combined. It follows NumPy: int32 and float32 give float64.
constexpr Type promote(Type a, Type b) {
  if (a == Type::none || (a == Type::boolean && b != Type::none)) return b;
  if (b == Type::none || b == Type::boolean) return a;
  if (is_integer(a) && is_integer(b)) {
    if (is_unsigned(a) == is_unsigned(b)) return a > b ? a : b;
    return a == Type::uint64 || b == Type::uint64 ? Type::float64 : Type::int64;
  }
  const auto fits_single = [](Type type) { return type < Type::int32 || is_single(get_compute_type(type)); };
  const bool single = fits_single(a) && fits_single(b);
  if (is_complex(a) || is_complex(b)) return single ? Type::complex64 : Type::complex128;
  return single ? Type::float32 : Type::float64;
}

/// The narrower of int32 and int64 that can represent `max_index`.
constexpr Type index_type_for(std::int64_t max_index) { return max_index <= INT32_MAX ? Type::int32 : Type::int64; }

/// The dimensions of a matrix.
struct Shape {
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  bool operator==(const Shape&) const = default;
};

}  // namespace sparsa
