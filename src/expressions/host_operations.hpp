// Compiles integer_operations.cl and real_operations.cl as C++, so that the CPU shares their definitions with GPUs.
#pragma once

#include "device/cpu/host_dialect.hpp"

namespace sparsa::detail {
namespace dialect {

// clang-format off
using std::acos, std::asin, std::atan, std::atan2, std::ceil, std::copysign, std::cos, std::cosh, std::erf, std::exp,
    std::expm1, std::floor, std::fmod, std::log, std::log10, std::log1p, std::log2, std::pow, std::rint, std::sin,
    std::sinh, std::sqrt, std::tan, std::tanh, std::trunc;
// clang-format on

#define NAME(operation) apply_##operation

template <class T>
struct Operations {
  using U = std::make_unsigned_t<T>;
#include "expressions/integer_operations.cl"
};

template <std::floating_point T>
struct Operations<T> {
  using U = std::conditional_t<sizeof(T) == 4, UInt, ULong>;
#include "expressions/real_operations.cl"
};

#undef NAME

}  // namespace dialect

/// The in-memory type of T. As in the kernels, a bool is a byte that is 0 or 1.
template <class T>
using HostElement = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;

/// The operations on T as static functions, such as `Operations<T>::apply_add(a, b)`.
template <class T>
using Operations = dialect::Operations<HostElement<T>>;

}  // namespace sparsa::detail
