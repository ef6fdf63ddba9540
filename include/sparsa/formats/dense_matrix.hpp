#pragma once

#include <cstdint>

#include "sparsa/device/array.hpp"

namespace sparsa {

/// A strided two-dimensional view of an Array. As with an Array, a copy refers to the same elements.
class DenseMatrix {
 public:
  /// Creates a matrix without elements or a type, which denotes an absent operand.
  DenseMatrix() = default;

  /// Creates a view whose element (i, j) is `elements[first + i * row_stride + j * column_stride]`.
  /// @throws InvalidArgument If `shape` is negative, or the view reaches outside `elements`.
  DenseMatrix(const Array& elements, Shape shape, std::int64_t row_stride, std::int64_t column_stride,
              std::int64_t first = 0);

  /// Views all of `elements` in row-major order, in column-major order, or as one column.
  /// @throws InvalidArgument If the size of `elements` does not match `shape`.
  static DenseMatrix row_major(const Array& elements, Shape shape);
  static DenseMatrix column_major(const Array& elements, Shape shape);
  static DenseMatrix column(const Array& vector) { return row_major(vector, {vector.size(), 1}); }

  /// Allocates a row-major matrix.
  static DenseMatrix uninitialized(Type type, Shape shape, const Device& device = {});

  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] Type type() const { return elements_.type(); }
  [[nodiscard]] const Device& device() const { return elements_.device(); }

  /// The array that was passed to the constructor.
  [[nodiscard]] const Array& elements() const { return elements_; }

  /// The strides in memory, in elements, including the stride of `elements()`. A dimension of size 1 has stride 0.
  [[nodiscard]] std::int64_t row_stride() const { return row_stride_; }
  [[nodiscard]] std::int64_t column_stride() const { return column_stride_; }

  /// A slice that starts at element (0, 0): the base address for the strides.
  [[nodiscard]] const Array& corner() const { return corner_; }

  /// Returns this matrix on `device` and its stream. The elements are copied, in row-major order, only if `device` has
  /// separate memory.
  [[nodiscard]] DenseMatrix to(const Device& device) const;

  /// Copies `source`, which may be on any device, into this matrix, and blocks until that is complete.
  /// @throws InvalidArgument If the shapes or types differ, or this matrix is read-only or has overlapping elements.
  void assign(const DenseMatrix& source) const;

 private:
  Array elements_;
  Array corner_;
  Shape shape_;
  std::int64_t row_stride_ = 0;
  std::int64_t column_stride_ = 0;
};

}  // namespace sparsa
