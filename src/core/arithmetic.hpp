#pragma once

#include <concepts>
#include <type_traits>

#include "core/integers.hpp"
#include "sparsa/core/type.hpp"

namespace sparsa::detail {

/// The C++ counterpart of `get_compute_type`.
template <class Stored>
using ComputeType = std::conditional_t<is_half(type_of<Stored>), float, Stored>;

/// Returns a + b. Integers wrap on overflow, because they are added as unsigned.
template <class T>
inline T add(T a, T b) {
  if constexpr (std::integral<T>) {
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) + static_cast<std::make_unsigned_t<T>>(b));
  } else {
    return a + b;
  }
}

template <class T>
concept Complex = is_complex(type_of<T>);

/// Returns a * b. Integers wrap on overflow. The complex product is written out, because std::complex's calls a slow
/// routine to handle infinities.
template <class T>
inline T times(T a, T b) {
  if constexpr (std::integral<T>) {
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) * static_cast<std::make_unsigned_t<T>>(b));
  } else if constexpr (Complex<T>) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  } else {
    return a * b;
  }
}

}  // namespace sparsa::detail
