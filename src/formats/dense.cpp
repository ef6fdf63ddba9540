// Conversions between sparse matrices and dense arrays.
#include <algorithm>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/derived_cache.hpp"
#include "formats/entries.hpp"

namespace sparsa {
namespace detail::formats {
namespace {

Program get_dense_program(const Array& rows, const Array& columns, Type value_type) {
  return {rows.device(), kernels::dense, {{{"Row", rows.type()}, {"Column", columns.type()}, {"Value", value_type}}}};
}

/// The maximum row length of a CSR matrix, for its DerivedCache.
struct MaxRowLength {
  explicit MaxRowLength(const Matrix& csr) : length(find_max_segment_length(csr.offsets())) {}

  int64_t length;
};

/// Returns a dense array of `size` elements, with each entry of `a` summed at row * row_stride + column *
/// column_stride.
Array scatter_to_dense(const Matrix& a, int64_t size, int64_t row_stride, int64_t column_stride) {
  const Type type = a.type() == Type::none ? Type::float64 : a.type();
  Array dense = Array::zeros(type, size, a.device());
  const Matrix coo = to_coo(merged(resolved(with_value_type(a, type)), Ids::drop), EntryOrder::stored);
  get_dense_program(coo.rows(), coo.columns(), type)
      .for_each("scatter_entries", coo.nnz(), coo.rows(), coo.columns(), coo.values(), row_stride, column_stride,
                dense);
  return dense;
}

}  // namespace
}  // namespace detail::formats

Array to_dense(const Matrix& a) {
  const auto [rows, columns] = a.shape();
  std::int64_t size = 0;
  if (__builtin_mul_overflow(rows, columns, &size)) {
    detail::fail<OutOfMemory>("to_dense: {} x {} elements are too many", rows, columns);
  }
  return detail::formats::scatter_to_dense(a, size, columns, 1);
}

Array diagonal(const Matrix& a, std::int64_t k) {
  using namespace detail::formats;
  const auto [rows, columns] = a.shape();
  const std::int64_t size =
      std::max<std::int64_t>(k >= 0 ? std::min(rows, columns - k) : std::min(rows + k, columns), 0);
  if (a.format() == Format::csc) return diagonal(transposed(a), size > 0 ? -k : INT64_MAX);
  // One thread per row reads the least memory, but on a GPU a long row would cause load imbalance.
  if (a.format() == Format::csr && is_value(a.type()) && !a.is_conjugated() && size > 0 &&
      index_type_for(columns) <= a.columns().type() &&
      (a.device().backend() == Backend::cpu || a.derived().get<MaxRowLength>(a).length <= 256)) {
    Array sums = Array::uninitialized(a.type(), size, a.device());
    get_dense_program(a.offsets(), a.columns(), a.type())
        .for_each("sum_diagonal", size, a.offsets().slice(std::max<std::int64_t>(-k, 0), size + 1), a.columns(),
                  a.values(), std::max<std::int64_t>(k, 0), sums);
    return sums;
  }
  return scatter_to_dense(detail::extract_band(a, k, k, Ids::drop), size, k >= 0 ? 1 : 0, k >= 0 ? 0 : 1);
}

Matrix from_dense(Shape shape, const Array& elements) {
  std::int64_t size = 0;
  if (shape.rows < 0 || shape.columns < 0 || __builtin_mul_overflow(shape.rows, shape.columns, &size) ||
      size != elements.size()) {
    detail::fail("from_dense: the shape {} x {} does not match the element count {}", shape.rows, shape.columns,
                 elements.size());
  }
  if (!is_value(get_compute_type(elements.type())))
    detail::fail("from_dense: a matrix cannot hold {} values", name_of(elements.type()));
  const Device& device = elements.device();
  const Array contiguous = elements.stride() == 1 ? elements : elements.copy(device);
  const Array linear_indices = detail::find_nonzero_indices(contiguous);
  const Array rows = Array::uninitialized(linear_indices.type(), linear_indices.size(), device);
  const Array columns = Array::uninitialized(index_type_for(shape.columns), linear_indices.size(), device);
  detail::formats::get_dense_program(rows, columns, elements.type())
      .for_each("unravel_indices", linear_indices.size(), linear_indices, shape.columns, rows, columns);
  const Array offsets =
      detail::compress_sorted_keys(rows, shape.rows, std::max(columns.type(), index_type_for(linear_indices.size())));
  return Matrix({Format::csr,
                 shape,
                 offsets,
                 columns,
                 detail::gather_elements(contiguous, linear_indices),
                 {},
                 false,
                 Sortedness::unique});
}

}  // namespace sparsa
