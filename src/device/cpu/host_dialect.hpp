// The kernel dialect in C++, for the CPU back end. The build includes each file of item kernels in a class
// template whose parameters are the file's type aliases. dialect/gpu.cl documents the macros.
#pragma once

#include <atomic>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/dispatch.hpp"
#include "core/isa_dispatch.hpp"
#include "device/kernel_source.hpp"

namespace sparsa::detail::dialect {

using Char = std::int8_t;
using Byte = std::uint8_t;
using Short = std::int16_t;
using UShort = std::uint16_t;
using Int = std::int32_t;
using UInt = std::uint32_t;
using Long = std::int64_t;
using ULong = std::uint64_t;

using std::fabs;
using std::sqrt;

/// Uniform access to the real and imaginary parts of real and complex types.
template <class T>
struct Parts {
  using Part = ComputeType<T>;
  static Part real(T value) { return value; }
  static Part imaginary(T /*value*/) { return 0; }
  static T make(Part real, Part /*imaginary*/) { return real; }
};

template <class T>
struct Parts<std::complex<T>> {
  using Part = T;
  static Part real(std::complex<T> value) { return value.real(); }
  static Part imaginary(std::complex<T> value) { return value.imag(); }
  static std::complex<T> make(Part real, Part imaginary) { return {real, imaginary}; }
};

inline Int count_bits(UInt bits) { return std::popcount(bits); }
inline Int trailing_zeros(UInt bits) { return std::countr_zero(bits); }
inline Int leading_zeros(UInt bits) { return std::countl_zero(bits); }

inline Int atomic_read_int(Int* target) { return std::atomic_ref(*target).load(std::memory_order_relaxed); }
inline Int atomic_add_int(Int* target, Int value) { return std::atomic_ref(*target).fetch_add(value); }
inline Int atomic_or_int(Int* target, Int value) { return std::atomic_ref(*target).fetch_or(value); }
inline Int atomic_cas_int(Int* target, Int expected, Int value) {
  std::atomic_ref(*target).compare_exchange_strong(expected, value);
  return expected;
}
inline Int atomic_max_int(Int* target, Int value) {
  Int observed = atomic_read_int(target);
  while (observed < value && !std::atomic_ref(*target).compare_exchange_weak(observed, value)) {
  }
  return observed;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names
#define GLOBAL
#define UNROLL
#define FUNCTION static inline
#define ITEM_KERNEL static void
#define ON_HOST
#define IN(Type) const Type* __restrict
#define OUT(Type) Type*
#define IN_UNTYPED(Type) IN(Type)
#define OUT_UNTYPED(Type) OUT(Type)
#define FOR_EACH(item, items) for (Long item = (items).begin; item < (items).end; ++item)
#define PART(Type) typename Parts<Type>::Part
#define REAL(Type, value) Parts<Type>::real(value)
#define IMAGINARY(Type, value) Parts<Type>::imaginary(value)
#define MAKE(Type, real, imaginary) Parts<Type>::make((PART(Type))(real), (PART(Type))(imaginary))
#define SUM(Type, a, b) detail::add<Type>(a, b)
#define PRODUCT(Type, a, b) detail::times<Type>(a, b)
// NOLINTEND(bugprone-macro-parentheses)

#include "device/dialect/common.cl"

template <class T>
T load_argument(const void* argument) {
  T value;
  std::memcpy(static_cast<void*>(&value), argument, sizeof(T));
  return value;
}

template <class... Parameters>
constexpr auto make_parameter_indices(void (* /*kernel*/)(Items, Parameters...)) {
  return std::index_sequence_for<Parameters...>{};
}

template <class... Parameters, std::size_t... ParameterIndex>
void call_kernel(void (*kernel)(Items, Parameters...), Items items, const void* const* arguments,
                 std::index_sequence<ParameterIndex...> /*indices*/) {
  kernel(items, load_argument<Parameters>(arguments[ParameterIndex])...);
}

/// Adapts a kernel to the type-erased HostKernel signature.
template <auto Kernel>
void run_items(Items items, const void* const* arguments) {
  call_kernel(Kernel, items, arguments, make_parameter_indices(Kernel));
}

/// Returns the kernel table of the instantiation of `Kernels` for `types`, dispatching each type over its TypeList.
template <template <class...> class Kernels, class... Chosen>
std::vector<HostKernel> instantiate(const Type* /*types*/) {
  return Kernels<Chosen...>::table();
}

template <template <class...> class Kernels, class... Chosen, class List, class... Lists>
std::vector<HostKernel> instantiate(const Type* types, List list, Lists... lists) {
  return dispatch(list, *types, [&]<class T>() { return instantiate<Kernels, Chosen..., T>(types + 1, lists...); });
}

}  // namespace sparsa::detail::dialect
