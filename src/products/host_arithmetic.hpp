// The arithmetic of CPU products, which corresponds to arithmetic.cl on a GPU.
#pragma once

#include <complex>
#include <concepts>
#include <cstring>
#include <type_traits>

#include "core/arithmetic.hpp"
#include "core/dispatch.hpp"
#include "products/product.hpp"

namespace sparsa::detail {

/// Returns factor * value. A real factor scales the two parts separately, so that an infinite part causes no NaN.
template <class T>
inline T scaled(T factor, T value) {
  if constexpr (Complex<T>) {
    if (factor.imag() == 0) return factor.real() * value;
  }
  return times(factor, value);
}

/// Whether values stored as `Stored` can occur in a product in `T`. Plans may store any values as integers.
template <class Stored, class T>
concept WidensTo = std::integral<Stored> || promote(type_of<Stored>, type_of<T>) == type_of<T>;

/// Converts a stored matrix value to the vector type `T`, and conjugates it if `conjugates` is set.
template <class T, class Stored>
inline T widen_value(Stored value, bool conjugates) {
  if constexpr (Complex<Stored>) {
    return T(value.real(), conjugates ? -value.imag() : value.imag());
  } else if constexpr (Complex<T>) {
    return static_cast<typename T::value_type>(value);
  } else {
    return static_cast<T>(value);
  }
}

/// A SIMD vector of four elements. x is gathered by scalar loads, so wider vectors would be no faster.
template <class T>
using Quad [[gnu::vector_size(4 * sizeof(T))]] = T;

template <class T>
[[gnu::always_inline]] inline Quad<T> load_quad(const T* first) {
  Quad<T> quad;
  std::memcpy(&quad, first, sizeof quad);
  return quad;
}

/// A typed view of the vectors and scalars of a Product.
template <class T>
struct HostProduct {
  explicit HostProduct(const Product& product)
      : x(product.x.data<T>()),
        y(product.y.data<T>()),
        x_stride(product.x.stride()),
        y_stride(product.y.stride()),
        alpha(product.alpha.as<T>()),
        beta(product.beta.as<T>()) {}

  /// Sets y[row] = alpha * sum + beta * y[row]. With beta = 0, y is not read.
  void store(int64_t row, T sum) const {
    T& target = y[row * y_stride];
    target = beta == T() ? scaled(alpha, sum) : add(scaled(alpha, sum), scaled(beta, target));
  }

  /// Stores the `sums` of `count` consecutive rows. The loop for contiguous y and beta = 0 vectorizes.
  void store(int64_t first_row, const T* __restrict sums, int64_t count) const {
    const HostProduct self = *this;  // A local copy, which the stores to y cannot alias.
    if (y_stride == 1 && beta == T()) {
      for (int64_t i = 0; i < count; ++i) self.y[first_row + i] = scaled(self.alpha, sums[i]);
    } else {
      for (int64_t i = 0; i < count; ++i) self.store(first_row + i, sums[i]);
    }
  }

  const T* x;
  T* y;
  int64_t x_stride;
  int64_t y_stride;
  T alpha;
  T beta;
};

constexpr int64_t host_cache_line_bytes = 64;

/// Products with fewer nonzeros run on one thread, because waking the others would take longer than the product.
constexpr int64_t min_nnz_for_threads = 20000;

}  // namespace sparsa::detail
