#pragma once

#include "io/parsed_entries.hpp"
#include "io/text/line_reader.hpp"
#include "sparsa/core/type.hpp"

namespace sparsa::detail::io::matrix_market {

constexpr char comment_character = '%';

struct Header {
  bool is_vector = false;      ///< An extension of the format with one index per entry, read as an n x 1 matrix.
  bool is_coordinate = false;  ///< If false, the array format, which lists only values, in column-major order.
  Type field = Type::none;     ///< int64, float64, complex128, or none for a pattern.
  Symmetry symmetry = Symmetry::none;
  Shape shape;
  int64_t entry_count = 0;  ///< The number of entries that the file must list.
  int64_t size_line = 0;    ///< The one-based number of the size line.
};

/// Reads up to and including the size line, and sets `rest` to the remainder of the reader's current block.
Header read_header(LineReader& reader, std::string_view& rest);

}  // namespace sparsa::detail::io::matrix_market
