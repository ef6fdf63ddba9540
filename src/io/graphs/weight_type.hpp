#pragma once

#include "io/text/line_reader.hpp"
#include "sparsa/io/files.hpp"

namespace sparsa::detail::io {

/// Chooses the type in which to parse METIS or DIMACS weights, which the formats specify as integers but other programs
/// also write as real numbers. Returns float64 if `options.type` is set and not an integer type, or if a token in the
/// first lines has a decimal point or an exponent, or is inf. Otherwise returns int64.
inline Type choose_weight_type(LineReader& reader, std::string_view& rest, char comment_character,
                               const ReadOptions& options) {
  if (options.type && !is_integer(*options.type)) return Type::float64;
  reader.extend_block(rest, LineReader::sample_bytes);
  for (TextCursor cursor(rest); !cursor.at_end() && rest.size() - cursor.rest().size() < LineReader::sample_bytes;
       cursor.advance_line()) {
    while (!cursor.is_at_line_end_or_comment(comment_character)) {
      if (cursor.read_token().find_first_of(".eEn", 1) != std::string_view::npos) return Type::float64;
    }
  }
  return Type::int64;
}

}  // namespace sparsa::detail::io
