#include "sparsa/formats/matrix.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/checks.hpp"
#include "formats/derived_cache.hpp"

namespace sparsa {
namespace detail::formats {
namespace {

using std::int64_t;

/// One of a matrix's two index arrays, with the name that error messages use for it.
struct Axis {
  const Array& array;
  std::string_view name;  // "row" or "column"
  int64_t extent;
  bool is_compressed;
};

void check_array(std::string_view format, const Array& array, const std::string& description, const Device& device) {
  if (array.stride() != 1)
    fail("{}: the {} must be contiguous, but have stride {}", format, description, array.stride());
  if (!array.device().shares_memory_with(device)) {
    fail("{}: the {} are on {}, but other arrays are on {}", format, description, array.device().name(), device.name());
  }
}

/// Checks the type, stride, device and size of an index array, without reading its elements.
void check_index_layout(std::string_view format, const Axis& axis, int64_t entry_count, const Device& device) {
  const Array& array = axis.array;
  const std::string description = fmt::format("{} {}", axis.name, axis.is_compressed ? "offsets" : "indices");
  if (!is_index(array.type()))
    fail("{}: the {} must be int32 or int64, not {}", format, description, name_of(array.type()));
  check_array(format, array, description, device);
  if (!axis.is_compressed) {
    if (array.size() != entry_count)
      fail("{}: there are {} {} for {} entries", format, array.size(), description, entry_count);
  } else if (array.size() - 1 != axis.extent) {
    fail("{}: offsets must have {}s + 1 elements, got {} for {} {}s", format, axis.name, array.size(), axis.extent,
         axis.name);
  } else if (index_type_for(entry_count) > array.type()) {
    fail("{}: 32-bit offsets cannot count {} entries; use 64-bit offsets", format, entry_count);
  }
}

/// Checks the elements of an index array, and synchronizes the stream.
void check_index_values(std::string_view format, const Axis& axis, int64_t entry_count) {
  const Array& array = axis.array;
  if (!axis.is_compressed) {
    if (const auto index = find_first_out_of_range(array, axis.extent)) {
      fail("{}: entry {} has {} index {}, but the matrix has {} {}s", format, *index, axis.name,
           read_index(array, *index), axis.extent, axis.name);
    }
    return;
  }
  if (const int64_t first = read_index(array, 0); first != 0) {
    fail("{}: offsets[0] must be 0, got {}", format, first);
  }
  if (const auto index = find_first_decrease(array)) {
    fail("{}: offsets must be non-decreasing, but offsets[{}] = {} > offsets[{}] = {}", format, *index,
         read_index(array, *index), *index + 1, read_index(array, *index + 1));
  }
  if (const int64_t last = read_index(array, axis.extent); last != entry_count) {
    fail("{}: the last offset must equal the entry count {}, got {}", format, entry_count, last);
  }
}

void check_values(std::string_view name, const Array& values, int64_t entry_count, const Device& device) {
  if (values.type() == Type::none) return;
  if (!is_value(get_compute_type(values.type())))
    fail("{}: a matrix cannot hold {} values", name, name_of(values.type()));
  if (values.size() != entry_count) fail("{}: there are {} values for {} entries", name, values.size(), entry_count);
  check_array(name, values, "values", device);
}

void require_array(bool is_present, Format format, std::string_view description) {
  if (!is_present) fail("a {} matrix has no array of {}", name_of(format), description);
}

Matrix make_validated_matrix(MatrixParts parts, Validation validation) {
  const auto& [format, shape, rows, columns, values, ids, is_conjugated, by_rows, by_columns] = parts;
  const std::string_view name = name_of(format);
  const int64_t entry_count = (format == Format::csc ? rows : columns).size();
  const Device device = rows.device();
  if (shape.rows < 0 || shape.columns < 0) fail("{}: the shape {} x {} is negative", name, shape.rows, shape.columns);
  const Axis axes[] = {{rows, "row", shape.rows, format == Format::csr},
                       {columns, "column", shape.columns, format == Format::csc}};
  for (const Axis& axis : axes) check_index_layout(name, axis, entry_count, device);
  check_values(name, values, entry_count, device);
  parts.columns = columns.to(device);
  parts.values = values.to(device);
  if (validation == Validation::check) {
    for (const Axis& axis : axes) check_index_values(name, axis, entry_count);
    // Detecting the order here lets later conversions be enqueued without synchronizing.
    if (format == Format::coo) parts.by_rows = detect_sortedness(rows, columns);
  }
  return Matrix(std::move(parts));
}

}  // namespace
}  // namespace detail::formats

std::string_view name_of(Format format) {
  return format == Format::csr ? "csr" : format == Format::csc ? "csc" : "coo";
}

Matrix::Matrix(detail::MatrixParts parts)
    : parts_(std::move(parts)),
      derived_(std::make_shared<detail::DerivedCache>()),
      derived_from_transpose_(std::make_shared<detail::DerivedCache>()),
      derived_from_ids_(std::make_shared<detail::DerivedCache>()) {
  if (format() == Format::csr) parts_.by_rows = std::max(parts_.by_rows, Sortedness::grouped);
  if (format() == Format::csc) parts_.by_columns = std::max(parts_.by_columns, Sortedness::grouped);
}

Matrix Matrix::csr(Shape shape, Array offsets, Array columns, Array values, Validation validation) {
  return detail::formats::make_validated_matrix(
      {Format::csr, shape, std::move(offsets), std::move(columns), std::move(values)}, validation);
}

Matrix Matrix::csc(Shape shape, Array offsets, Array rows, Array values, Validation validation) {
  return detail::formats::make_validated_matrix(
      {Format::csc, shape, std::move(rows), std::move(offsets), std::move(values)}, validation);
}

Matrix Matrix::coo(Shape shape, Array rows, Array columns, Array values, Validation validation) {
  return detail::formats::make_validated_matrix(
      {Format::coo, shape, std::move(rows), std::move(columns), std::move(values)}, validation);
}

Matrix Matrix::with_ids(const Array& ids, Validation validation) const {
  if (ids.type() != Type::none) {
    if (!is_index(ids.type())) detail::fail("with_ids: the ids must be int32 or int64, not {}", name_of(ids.type()));
    if (ids.size() != nnz()) detail::fail("with_ids: there are {} ids for {} entries", ids.size(), nnz());
    detail::formats::check_array("with_ids", ids, "ids", device());
    if (const auto index =
            validation == Validation::check ? detail::find_first_out_of_range(ids, INT64_MAX) : std::nullopt) {
      detail::fail("with_ids: entry {} has the id {}, which is out of range", *index, detail::read_index(ids, *index));
    }
  }
  Matrix result = *this;
  result.parts_.ids = ids.to(device());
  result.derived_from_ids_ = std::make_shared<detail::DerivedCache>();
  return result;
}

Matrix Matrix::with_values(const Array& values) const {
  detail::formats::check_values("with_values", values, nnz(), device());
  Matrix result = *this;
  result.parts_.values = values.to(device());
  if (values.type() == type()) return result;
  result.parts_.is_conjugated = is_conjugated() && is_complex(values.type());
  return Matrix(std::move(result.parts_));  // Derived data may depend on the type.
}

int64_t Matrix::nbytes() const {
  return parts_.rows.nbytes() + parts_.columns.nbytes() + values().nbytes() + ids().nbytes();
}

const Array& Matrix::offsets() const {
  detail::formats::require_array(format() != Format::coo, format(), "offsets");
  return format() == Format::csr ? parts_.rows : parts_.columns;
}

const Array& Matrix::rows() const {
  detail::formats::require_array(format() != Format::csr, format(), "row indices");
  return parts_.rows;
}

const Array& Matrix::columns() const {
  detail::formats::require_array(format() != Format::csc, format(), "column indices");
  return parts_.columns;
}

std::optional<int64_t> Matrix::find_unsorted_entry() const {
  if (format() == Format::csc) return transposed(*this).find_unsorted_entry();
  if (by_rows() >= Sortedness::sorted) return {};
  return detail::find_first_unsorted_in_row(parts_.rows, format() == Format::csr, columns());
}

bool Matrix::overlaps(const Array& array) const {
  return array.overlaps(parts_.rows) || array.overlaps(parts_.columns) || array.overlaps(values()) ||
         array.overlaps(ids());
}

Matrix Matrix::to(const Device& device) const {
  Matrix result = device.shares_memory_with(this->device()) ? *this : Matrix(parts_);
  for (Array* array : {&result.parts_.rows, &result.parts_.columns, &result.parts_.values, &result.parts_.ids}) {
    *array = array->to(device);
  }
  return result;
}

Matrix transposed(const Matrix& a) {
  Matrix result = a;
  detail::MatrixParts& parts = result.parts_;
  if (a.format() != Format::coo) parts.format = a.format() == Format::csr ? Format::csc : Format::csr;
  std::swap(parts.shape.rows, parts.shape.columns);
  std::swap(parts.rows, parts.columns);
  std::swap(parts.by_rows, parts.by_columns);
  std::swap(result.derived_, result.derived_from_transpose_);
  return result;
}

Matrix adjoint(const Matrix& a) {
  Matrix result = transposed(a);
  result.parts_.is_conjugated = is_complex(a.type()) && !a.is_conjugated();
  return result;
}

}  // namespace sparsa
