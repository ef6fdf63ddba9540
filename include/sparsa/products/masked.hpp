// Element-wise operations on vectors, with user-defined operators. They act on all elements, whether the storage is
// dense or sparse. An "entry" is an element that differs from the vector's fill value.
//
// Each call is queued on the stream of its first vector; those that return a number synchronize with it. Each throws
// InvalidArgument if its vectors differ in size or device.
#pragma once

#include <vector>

#include "sparsa/formats/vector.hpp"
#include "sparsa/operators/function.hpp"

namespace sparsa {

/// Selects the indices whose element in `vector` satisfies `where`; by default, the nonzero elements. The mask shares
/// the vector, so it reflects later changes to it.
struct Mask {
  Mask(Vector vector, Function where = ops::identity) : vector(std::move(vector)), where(std::move(where)) {}

  Vector vector;
  Function where;
};

/// Sets r[i] = op(r[i], value) wherever `mask` selects i, and writes no other element. With a sparse mask whose fill
/// value is not selected, the cost is proportional to the mask's entries.
/// @throws InvalidArgument if `r` is read-only, or the result needs an explicit cast to r's type.
void assign(Vector& r, Scalar value, const Mask& mask, const Function& op = ops::second);

/// Sets r[i] = op(r[i], values[i]) wherever `mask` selects i. Cost and exceptions are as for a scalar value.
void assign(Vector& r, const Vector& values, const Mask& mask, const Function& op = ops::second);

/// The elements that `update` changed.
struct Changes {
  Vector where;  ///< True where the element changed.
  /// The new value of each changed element. The fill value is that of `update`'s `values` argument, or r's if r's type
  /// cannot represent that.
  Vector values;
};

/// Sets r[i] = op(r[i], values[i]) for every i. If `values` is sparse and its fill value is the identity of `op`, as
/// infinity is for min, the cost is proportional to its entries.
/// @throws InvalidArgument if `r` is read-only, or the result needs an explicit cast to r's type.
Changes update(Vector& r, const Vector& values, const Function& op);

/// Returns f(u[i], v[i], ...) for every i. The result's fill value is `f` of the operands' fill values.
/// @throws InvalidArgument if `operands` is empty.
Vector map(const Function& f, const std::vector<Vector>& operands);
template <std::same_as<Vector>... Others>
Vector map(const Function& f, const Vector& u, const Others&... others) {
  return map(f, std::vector{u, others...});
}

/// Returns the entries for which `where` holds, as a sparse vector with v's fill value.
Vector filter(const Vector& v, const Function& where);

/// Returns op(u[i], v[i]) where both vectors have an entry, and otherwise the entry that exists. The fill value is u's.
Vector union_of(const Vector& u, const Vector& v, const Function& op);

/// Returns op(u[i], v[i]) where both vectors have an entry. The fill value is u's, or 0 if `op` is a comparison or its
/// result type cannot represent u's.
Vector intersection_of(const Vector& u, const Vector& v, const Function& op);

/// Reduces all elements with `add`. The result is bitwise equal on every back end. Integers are added and multiplied in
/// 64 bits.
Scalar reduce(const Vector& v, const Monoid& add);

/// Computes `reduce(map(f, operands), add)` in one pass.
Scalar reduce(const Function& f, const std::vector<Vector>& operands, const Monoid& add);

/// Returns the number of entries.
std::int64_t count(const Vector& v);

/// Returns the number of elements for which `where` holds.
std::int64_t count(const Vector& v, const Function& where);

/// A stable argsort: returns the indices that sort `v` in ascending order.
/// @throws InvalidArgument if `v` is not int32 or int64, or has a negative element.
Array ascending_order(const Vector& v);

}  // namespace sparsa
