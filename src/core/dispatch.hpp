// Dispatch from run-time Types to template instantiations.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "core/fail.hpp"
#include "sparsa/core/type.hpp"

namespace sparsa::detail {

template <class... Ts>
struct TypeList {};

using IndexTypes = TypeList<std::int32_t, std::int64_t>;
using MaskTypes = TypeList<std::int8_t, std::int16_t, std::int32_t>;
using ValueTypes = TypeList<std::int32_t, std::int64_t, float, double, std::complex<float>, std::complex<double>>;

/// ValueTypes and the 16-bit storage types: all that a matrix can store.
using StoredValueTypes =
    TypeList<std::int32_t, std::int64_t, float, double, std::complex<float>, std::complex<double>, Half, BFloat16>;

using RealTypes = TypeList<float, double>;
using FloatingTypes = TypeList<float, double, std::complex<float>, std::complex<double>>;

/// The types in which a plan can store values.
using PackedValueTypes = TypeList<std::int8_t, std::int16_t, std::int32_t, std::int64_t, float, double,
                                  std::complex<float>, std::complex<double>>;

/// The types that convert.cl converts from and to.
using SourceTypes = TypeList<std::int8_t, std::int16_t, std::int32_t, std::int64_t, float, double, std::complex<float>,
                             std::complex<double>, std::uint32_t, std::uint64_t, Half, BFloat16>;
using TargetTypes = TypeList<std::int8_t, std::int16_t, std::int32_t, std::int64_t, float, double, std::complex<float>,
                             std::complex<double>, Half, BFloat16>;

/// OperandTypes are the types of traced expressions. VectorTypes add the complex types, which a Vector can also store.
using OperandTypes = TypeList<bool, std::int32_t, std::int64_t, std::uint32_t, std::uint64_t, float, double>;
using VectorTypes = TypeList<std::int32_t, std::int64_t, float, double, std::complex<float>, std::complex<double>, bool,
                             std::uint32_t, std::uint64_t>;

/// Calls `action.operator()<T>()` with the listed T whose Type is `type`. Throws InvalidArgument if there is none.
template <class First, class... Rest, class Action>
decltype(auto) dispatch(TypeList<First, Rest...> /*types*/, Type type, Action&& action) {
  if (type == type_of<First>) return action.template operator()<First>();
  if constexpr (sizeof...(Rest) == 0) {
    fail("this operation does not support the type {}", name_of(type));
  } else {
    return dispatch(TypeList<Rest...>{}, type, std::forward<Action>(action));
  }
}

/// Calls `action.operator()<First, Second>()` for two index types.
template <class Action>
decltype(auto) dispatch_indices(Type first, Type second, const Action& action) {
  return dispatch(IndexTypes{}, first, [&]<class First>() {
    return dispatch(IndexTypes{}, second, [&]<class Second>() { return action.template operator()<First, Second>(); });
  });
}

/// Calls `action.operator()<T>()` with the unsigned integer T of `type`'s size, which must be 1, 4 or 8 bytes. Code
/// that only moves elements needs no more.
template <class Action>
decltype(auto) dispatch_size(Type type, const Action& action) {
  if (size_of(type) == 1) return action.template operator()<std::uint8_t>();
  return size_of(type) == 4 ? action.template operator()<std::uint32_t>() : action.template operator()<std::uint64_t>();
}

/// Calls `action.operator()<N>()` with `value` as N if it is listed, and else with 0.
template <int... Listed, class Action>
void dispatch_constant(std::int64_t value, const Action& action) {
  if (!((value == Listed && (action.template operator()<Listed>(), true)) || ...)) action.template operator()<0>();
}

}  // namespace sparsa::detail
