#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "sparsa/core/type.hpp"
#include "sparsa/device/array.hpp"

namespace sparsa {

enum class Format : std::uint8_t { csr, csc, coo };

/// Returns "csr", "csc" or "coo".
std::string_view name_of(Format format);

/// Whether to validate offsets and indices. With `skip`, invalid ones cause out-of-bounds reads or writes.
enum class Validation : std::uint8_t { check, skip };

/// The known order of the entries along a major axis: rows for `by_rows()`, columns for `by_columns()`. Each level
/// implies the previous ones.
enum class Sortedness : std::uint8_t {
  unknown,
  grouped,  ///< The major indices are non-decreasing.
  sorted,   ///< The minor indices are non-decreasing within each major index.
  unique,   ///< No (row, column) pair is stored twice.
};

namespace detail {

class DerivedCache;

/// The data members of a Matrix, which conversions copy and modify.
struct MatrixParts {
  Format format;
  Shape shape;
  Array rows;     ///< Offsets in CSR, else an index per entry.
  Array columns;  ///< Offsets in CSC, else an index per entry.
  Array values = {};
  Array ids = {};
  bool is_conjugated = false;
  Sortedness by_rows = Sortedness::unknown;
  Sortedness by_columns = Sortedness::unknown;
};

}  // namespace detail

/// A CSR, CSC or COO matrix on one device. Each of its arrays either owns its memory or views the caller's.
///
/// Indices are zero-based. Entries may be unsorted or duplicated. A matrix without values is a pattern, whose entries
/// are 1. The caller may modify viewed values between products, but not the offsets or indices. Copies are cheap and
/// share the arrays.
class Matrix {
 public:
  /// Creates a matrix over contiguous arrays on one device, without copying them.
  /// @param offsets int32 or int64: the first entry of each row (CSR) or column (CSC), followed by the entry count.
  /// @param rows, columns int32 or int64: one index per entry.
  /// @param values One value per entry, or an array without a type for a pattern.
  /// @throws InvalidArgument If the sizes, types, strides or devices are inconsistent, or, with `Validation::check`, an
  ///     offset or index is invalid.
  static Matrix csr(Shape shape, Array offsets, Array columns, Array values = {}, Validation = Validation::check);
  static Matrix csc(Shape shape, Array offsets, Array rows, Array values = {}, Validation = Validation::check);
  static Matrix coo(Shape shape, Array rows, Array columns, Array values = {}, Validation = Validation::check);

  /// Internal: performs no validation.
  explicit Matrix(detail::MatrixParts parts);

  /// Returns this matrix with an id for each entry, such as an edge's index in an array of features.
  /// @param ids Non-negative int32 or int64, contiguous and on the matrix's device. An array without a type removes the
  ///     ids.
  /// @throws InvalidArgument If `ids` violates those conditions, or its size is not `nnz()`.
  [[nodiscard]] Matrix with_ids(const Array& ids, Validation = Validation::check) const;

  /// Returns a matrix that shares this structure and `values`. Data that products have cached for the structure is kept
  /// if the value type is unchanged.
  /// @param values Contiguous, on the matrix's device, and in the order of `values()`.
  /// @throws InvalidArgument If `values` has the wrong size, stride or device, or is not of a matrix value type.
  [[nodiscard]] Matrix with_values(const Array& values) const;

  [[nodiscard]] Format format() const { return parts_.format; }
  [[nodiscard]] Shape shape() const { return parts_.shape; }
  [[nodiscard]] std::int64_t nnz() const { return (format() == Format::csc ? parts_.rows : parts_.columns).size(); }
  [[nodiscard]] Type type() const { return values().type(); }
  [[nodiscard]] const Device& device() const { return parts_.rows.device(); }
  [[nodiscard]] std::int64_t nbytes() const;
  [[nodiscard]] Sortedness by_rows() const { return parts_.by_rows; }
  [[nodiscard]] Sortedness by_columns() const { return parts_.by_columns; }

  /// The index arrays.
  /// @throws InvalidArgument If the format has no such array, as for `rows()` in CSR.
  [[nodiscard]] const Array& offsets() const;
  [[nodiscard]] const Array& rows() const;
  [[nodiscard]] const Array& columns() const;

  /// The stored values. The matrix represents their conjugates if `is_conjugated()`.
  [[nodiscard]] const Array& values() const { return parts_.values; }
  [[nodiscard]] bool is_conjugated() const { return parts_.is_conjugated; }

  /// The id of each entry, or an array without a type if the ids are implicitly 0, 1, 2, ...
  [[nodiscard]] const Array& ids() const { return parts_.ids; }

  /// Returns this matrix on `device` and its stream. The arrays are copied only if `device` has separate memory.
  [[nodiscard]] Matrix to(const Device& device) const;

  /// Whether writing to `array` could modify this matrix's offsets, indices, values or ids.
  [[nodiscard]] bool overlaps(const Array& array) const;

  /// Returns the first entry whose column exceeds that of the next entry in the same row, if any. In CSC, rows and
  /// columns swap roles. Synchronizes the stream.
  [[nodiscard]] std::optional<std::int64_t> find_unsorted_entry() const;

  /// Internal: the arrays, and the caches of data derived from the structure and from the ids.
  [[nodiscard]] const detail::MatrixParts& parts() const { return parts_; }
  [[nodiscard]] detail::DerivedCache& derived() const { return *derived_; }
  [[nodiscard]] detail::DerivedCache& derived_from_ids() const { return *derived_from_ids_; }

  friend Matrix transposed(const Matrix& a);
  friend Matrix adjoint(const Matrix& a);

 private:
  detail::MatrixParts parts_;
  std::shared_ptr<detail::DerivedCache> derived_;
  std::shared_ptr<detail::DerivedCache> derived_from_transpose_;
  std::shared_ptr<detail::DerivedCache> derived_from_ids_;
};

/// Returns the transpose as a view of the same arrays: CSR becomes CSC, and CSC becomes CSR.
Matrix transposed(const Matrix& a);

/// Returns the conjugate transpose as a view of the same arrays.
Matrix adjoint(const Matrix& a);

}  // namespace sparsa
