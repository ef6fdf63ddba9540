// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <vector>

#include "core/integers.hpp"
#include "io/formats.hpp"

namespace sparsa::detail::io {

constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyArray {
  std::vector<int64_t> shape;
  bool is_column_major = false;
  bool is_boolean = false;
  Array elements;    ///< Widened to a type that matrices can hold.
  std::string text;  ///< The content of a string array, for which `elements` is empty.

  /// The shape as a matrix: n x 1 for a one-dimensional array. Throws InvalidArgument for strings, and unless there are
  /// one or two dimensions.
  [[nodiscard]] Shape matrix_shape() const;
};

/// Reads the header of an array on construction, and then its elements in chunks.
class NpyReader {
 public:
  explicit NpyReader(ByteSource& source);

  [[nodiscard]] const std::vector<int64_t>& shape() const { return header_.shape; }
  [[nodiscard]] int64_t remaining_count() const { return remaining_count_; }

  /// Reads the next `count` elements, or all that remain. The result's `shape` is that of the whole array.
  NpyArray read_next(int64_t count);

 private:
  ByteSource& source_;
  NpyArray header_;
  std::string type_code_;  // The NumPy kind and size, such as "f8".
  bool is_big_endian_;
  int element_bytes_;
  int64_t remaining_count_ = 1;
  int64_t bytes_read_ = 0;
};

inline NpyArray read_npy(ByteSource& source) { return NpyReader(source).read_next(INT64_MAX); }

/// Returns the bytes that precede an array's elements. `type` is a NumPy descr, such as "<f8".
std::string format_npy_header(std::string_view type, const std::vector<int64_t>& shape);
std::string format_npy_descr(Type type);

/// Returns the bytes of a contiguous host array, without a copy.
std::string_view view_as_bytes(const Array& array);

void write_npy(const WriteCallback& output, const Array& elements, const std::vector<int64_t>& shape);

}  // namespace sparsa::detail::io
