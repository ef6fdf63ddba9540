#pragma once

#include <vector>

#include "products/direct/direct_product.hpp"
#include "products/host_arithmetic.hpp"

namespace sparsa::detail::direct_products {

/// Returns the values of the entries [begin, end) as `T`, permuted by `order` if that has a type. The range must not
/// exceed one tile. Values that need no conversion are returned in place, and others in a thread-local buffer. The row
/// loops are thus compiled once per vector type, instead of once per pair of value and vector type.
template <class T>
const T* load_tile_values(const Array& values, const Array& order, bool conjugates, int64_t begin, int64_t end) {
  if (values.type() == type_of<T> && order.type() == Type::none && !conjugates) return values.data<T>() + begin;
  thread_local std::vector<T> buffer(DirectProduct::host_tile_entries);
  T* to = buffer.data();
  dispatch(ValueTypes{}, values.type(), [&]<class Stored>() {
    if constexpr (WidensTo<Stored, T>) {
      const Stored* from = values.data<Stored>();
      if (order.type() == Type::none) {
        for (int64_t i = begin; i < end; ++i) to[i - begin] = widen_value<T>(from[i], conjugates);
        return;
      }
      dispatch(IndexTypes{}, order.type(), [&]<class Position>() {
        const Position* positions = order.data<Position>();
        for (int64_t i = begin; i < end; ++i) to[i - begin] = widen_value<T>(from[positions[i]], conjugates);
      });
    }
  });
  return to;
}

}  // namespace sparsa::detail::direct_products
