#include "sparsa/formats/dense_matrix.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "device/program.hpp"
#include "formats/dense_copy.hpp"

namespace sparsa {
namespace detail::formats {
namespace {

std::int64_t compute_dense_size(Shape shape) {
  std::int64_t size = 0;
  if (shape.rows < 0 || shape.columns < 0 || __builtin_mul_overflow(shape.rows, shape.columns, &size)) {
    fail("DenseMatrix: the shape must be non-negative and have fewer than 2^63 elements, got {} x {}", shape.rows,
         shape.columns);
  }
  return size;
}

void check_element_count(const Array& elements, Shape shape) {
  if (elements.size() != compute_dense_size(shape)) {
    fail("DenseMatrix: the shape {} x {} does not match the element count {}", shape.rows, shape.columns,
         elements.size());
  }
}

}  // namespace
}  // namespace detail::formats

DenseMatrix::DenseMatrix(const Array& elements, Shape shape, std::int64_t row_stride, std::int64_t column_stride,
                         std::int64_t first)
    : elements_(elements), corner_(elements.slice(0, 0)), shape_(shape) {
  if (detail::formats::compute_dense_size(shape) == 0) return;
  const __int128_t row_span = __int128_t{row_stride} * (shape.rows - 1);
  const __int128_t column_span = __int128_t{column_stride} * (shape.columns - 1);
  if (first + std::min<__int128_t>(row_span, 0) + std::min<__int128_t>(column_span, 0) < 0 ||
      first + std::max<__int128_t>(row_span, 0) + std::max<__int128_t>(column_span, 0) >= elements.size()) {
    detail::fail("DenseMatrix: a {} x {} view with strides {} and {} and first = {} is not within {} elements",
                 shape.rows, shape.columns, row_stride, column_stride, first, elements.size());
  }
  corner_ = elements.slice(first, 1);
  row_stride_ = shape.rows > 1 ? row_stride * elements.stride() : 0;
  column_stride_ = shape.columns > 1 ? column_stride * elements.stride() : 0;
}

DenseMatrix DenseMatrix::row_major(const Array& elements, Shape shape) {
  detail::formats::check_element_count(elements, shape);
  return {elements, shape, shape.columns, 1};
}

DenseMatrix DenseMatrix::column_major(const Array& elements, Shape shape) {
  detail::formats::check_element_count(elements, shape);
  return {elements, shape, 1, shape.rows};
}

DenseMatrix DenseMatrix::uninitialized(Type type, Shape shape, const Device& device) {
  return row_major(Array::uninitialized(type, detail::formats::compute_dense_size(shape), device), shape);
}

DenseMatrix DenseMatrix::to(const Device& device) const {
  if (type() == Type::none) return {};
  if (device.shares_memory_with(this->device())) {
    DenseMatrix view = *this;
    view.elements_ = elements_.to(device);
    view.corner_ = corner_.to(device);
    return view;
  }
  const bool is_packed = elements_.size() == detail::formats::compute_dense_size(shape_) && elements_.stride() == 1 &&
                         (shape_.columns == 1 || column_stride_ == 1) &&
                         (shape_.rows == 1 || row_stride_ == shape_.columns);
  const DenseMatrix packed = is_packed ? *this : uninitialized(type(), shape_, this->device());
  if (!is_packed) detail::copy_dense(*this, packed);
  return row_major(packed.elements_.copy(device), shape_);
}

void DenseMatrix::assign(const DenseMatrix& source) const {
  if (source.type() != type() || source.shape_ != shape_) {
    detail::fail("assign: the source is {} x {} of {}, and the target {} x {} of {}", source.shape_.rows,
                 source.shape_.columns, name_of(source.type()), shape_.rows, shape_.columns, name_of(type()));
  }
  detail::check_writable(*this, "assign: the target");
  source.device().synchronize();
  DenseMatrix on_device = source.to(device());
  if (on_device.elements_.overlaps(elements_)) {
    on_device = uninitialized(type(), shape_, device());
    detail::copy_dense(source, on_device);
  }
  detail::copy_dense(on_device, *this);
  device().synchronize();
}

void detail::copy_dense(const DenseMatrix& source, const DenseMatrix& destination) {
  const auto [rows, columns] = destination.shape();
  if (rows == 0 || columns == 0) return;
  Program(destination.device(), kernels::dense_copy, {{{"Element", destination.type()}}})
      .for_each("copy_dense", divide_up(rows, 16) * columns, rows, columns, source.corner(), source.row_stride(),
                source.column_stride(), destination.corner(), destination.row_stride(), destination.column_stride());
}

void detail::check_writable(const DenseMatrix& matrix, std::string_view description) {
  if (matrix.elements().read_only()) fail("{} is read-only", description);
  const auto [rows, columns] = matrix.shape();
  const int64_t row_step = std::abs(matrix.row_stride());
  const int64_t column_step = std::abs(matrix.column_stride());
  if (rows == 0 || columns == 0) return;
  // Elements collide if di * row_step == dj * column_step. The smallest solution is each step divided by their GCD.
  const int64_t divisor = std::max<int64_t>(std::gcd(row_step, column_step), 1);
  if ((rows > 1 && row_step == 0) || (columns > 1 && column_step == 0) ||
      (row_step > 0 && column_step > 0 && column_step / divisor < rows && row_step / divisor < columns)) {
    fail("{} has the strides {} and {}, which map two elements to the same address", description, matrix.row_stride(),
         matrix.column_stride());
  }
}

}  // namespace sparsa
