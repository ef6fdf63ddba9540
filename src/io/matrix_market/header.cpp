#include "io/matrix_market/header.hpp"

#include <fmt/ranges.h>

#include <initializer_list>

#include "io/text/numbers.hpp"

namespace sparsa::detail::io::matrix_market {
namespace {

template <class T>
T parse_choice(TextCursor& cursor, std::string_view field_name,
               std::initializer_list<std::pair<std::string_view, T>> choices) {
  const std::string_view token = cursor.read_token();
  std::vector<std::string_view> names;
  for (const auto& [name, value] : choices) {
    if (to_lower_case(token) == name) return value;
    names.push_back(name);
  }
  fail<LineParseError>("the banner's {} is {}, but must be one of: {}", field_name,
                       token.empty() ? "missing" : quote_excerpt(token), fmt::join(names, ", "));
}

void parse_banner(TextCursor& cursor, Header& header) {
  const std::string_view first = cursor.read_token();
  if (to_lower_case(first) != "%%matrixmarket" && to_lower_case(first) != "%matrixmarket") {
    fail<LineParseError>("a Matrix Market file starts with the banner %%MatrixMarket, not {}", quote_excerpt(first));
  }
  header.is_vector = parse_choice<bool>(cursor, "object", {{"matrix", false}, {"vector", true}});
  header.is_coordinate = parse_choice<bool>(cursor, "format", {{"coordinate", true}, {"array", false}});
  header.field = parse_choice<Type>(cursor, "field",
                                    {{"real", Type::float64},
                                     {"double", Type::float64},
                                     {"float", Type::float64},
                                     {"complex", Type::complex128},
                                     {"integer", Type::int64},
                                     {"int", Type::int64},
                                     {"unsigned-integer", Type::int64},
                                     {"pattern", Type::none}});
  header.symmetry = parse_choice<Symmetry>(cursor, "symmetry",
                                           {{"general", Symmetry::none},
                                            {"symmetric", Symmetry::symmetric},
                                            {"skew-symmetric", Symmetry::skew_symmetric},
                                            {"hermitian", Symmetry::hermitian}});
  if (header.field == Type::none && !header.is_coordinate) fail<LineParseError>("an array cannot be a pattern");
  if (header.field == Type::none && header.symmetry == Symmetry::skew_symmetric) {
    fail<LineParseError>("a pattern cannot be skew-symmetric");
  }
  if (header.is_vector && header.symmetry != Symmetry::none)
    fail<LineParseError>("a vector's symmetry must be general");
}

void parse_sizes(TextCursor& cursor, Header& header) {
  const int64_t rows = parse_count(cursor, "size line's number of rows");
  const int64_t columns = header.is_vector ? 1 : parse_count(cursor, "size line's number of columns");
  header.shape = {rows, columns};
  if (header.symmetry != Symmetry::none && rows != columns) {
    fail<LineParseError>("a matrix with a symmetry must be square, not {} x {}", rows, columns);
  }
  if (header.is_coordinate) {
    header.entry_count = parse_count(cursor, "size line's number of entries");
  } else if (__builtin_mul_overflow(rows, columns, &header.entry_count)) {
    fail<LineParseError>("an array of {} x {} values is too large", rows, columns);
  } else if (header.symmetry != Symmetry::none) {
    header.entry_count = (rows * rows - rows) / 2 + (header.symmetry == Symmetry::skew_symmetric ? 0 : rows);
  }
  if (!cursor.is_at_line_end_or_comment(comment_character))
    fail<LineParseError>("the size line has the extra token {}", quote_excerpt(cursor.read_token()));
}

}  // namespace

Header read_header(LineReader& reader, std::string_view& rest) {
  Header header;
  bool has_banner = false;
  header.size_line = reader.read_header(rest, "the size line is missing", [&](TextCursor& cursor) {
    if (!has_banner && !TextCursor::is_line_end(cursor.peek())) {
      parse_banner(cursor, header);
      has_banner = true;
      return false;
    }
    if (cursor.is_at_line_end_or_comment(comment_character)) return false;
    parse_sizes(cursor, header);
    return true;
  });
  return header;
}

}  // namespace sparsa::detail::io::matrix_market
