#include <limits>

#include "core/dispatch.hpp"
#include "io/formats.hpp"
#include "io/matrix_market/header.hpp"
#include "io/text/numbers.hpp"
#include "io/text/parse_lines.hpp"

namespace sparsa::detail::io {
namespace matrix_market {
namespace {

template <class T>
T parse_value(TextCursor& cursor, Type field) {
  if constexpr (is_complex(type_of<T>)) {
    using Part = typename T::value_type;
    if (!is_complex(field)) return parse_value<Part>(cursor, field);
    const auto real = parse_number<Part>(cursor, "real part");
    return {real, parse_number<Part>(cursor, "imaginary part")};
  } else if constexpr (std::floating_point<T>) {
    return is_integer(field) ? static_cast<T>(parse_number<int64_t>(cursor, "value"))
                             : parse_number<T>(cursor, "value");
  } else {
    return parse_number<T>(cursor, "value");
  }
}

/// The LineParser format for the lines after the header.
template <class T>
class MatrixMarketFormat {
 public:
  explicit MatrixMarketFormat(const Header& header)
      : max_record_count(header.entry_count), header_(header), row_(get_first_listed_row(0)) {}

  static bool should_skip_line(TextCursor& cursor) { return cursor.is_at_line_end_or_comment(comment_character); }
  static bool is_allowed_after_last_record(TextCursor& /*cursor*/) { return false; }
  [[nodiscard]] std::string describe_excess_records() const {
    return fmt::format("there are more entries than the {} of the size line", max_record_count);
  }

  void parse(TextCursor& cursor, ParsedChunk<T>& chunk) const {
    if (header_.is_coordinate) {
      const int64_t row = parse_one_based_index(cursor, "row index", header_.shape.rows);
      chunk.add(row, header_.is_vector ? 0 : parse_one_based_index(cursor, "column index", header_.shape.columns));
    }
    if (header_.field != Type::none) {
      [[maybe_unused]] const T value = chunk.values.emplace_back(parse_value<T>(cursor, header_.field));
      if constexpr (std::integral<T>) {
        if (header_.symmetry == Symmetry::skew_symmetric && value == std::numeric_limits<T>::min()) {
          fail<LineParseError>("the value {} cannot be negated in {} for its transposed entry", value,
                               name_of(type_of<T>));
        }
      }
    }
    if (!cursor.is_at_line_end_or_comment(comment_character)) {
      fail<LineParseError>("{} follows a complete entry; does the banner name the right format and field?",
                           quote_excerpt(cursor.read_token()));
    }
  }

  /// Assigns indices to the values of the array format: column-major, and only the lower triangle if there is a
  /// symmetry.
  void commit_chunk(ParsedChunk<T>& chunk, int64_t /*preceding_record_count*/) {
    for (int64_t i = 0; !header_.is_coordinate && i < chunk.record_count; ++i) {
      chunk.add(row_, column_);
      if (++row_ == header_.shape.rows) row_ = get_first_listed_row(++column_);
    }
  }

  int64_t max_record_count;

 private:
  [[nodiscard]] int64_t get_first_listed_row(int64_t column) const {
    return header_.symmetry == Symmetry::none ? 0 : column + (header_.symmetry == Symmetry::skew_symmetric ? 1 : 0);
  }

  Header header_;
  int64_t row_;
  int64_t column_ = 0;
};

template <class T>
EntryList read_entries(LineReader& reader, std::string_view rest, const Header& header, Type type,
                       const BatchConsumer& consume_batch) {
  MatrixMarketFormat<T> format(header);
  LineParser<T, MatrixMarketFormat<T>> parser(reader, format, type, header.size_line);
  parser.run(rest, consume_batch);
  if (parser.record_count < header.entry_count) {
    reader.fail_at(parser.line_count,
                   fmt::format("the file ends after {} entries, but the size line (line {}) declares {}",
                               parser.record_count, header.size_line, header.entry_count));
  }
  EntryList& entries = parser.entries;
  if (!header.is_coordinate && header.symmetry == Symmetry::skew_symmetric) {
    // The array format stores every element, so add the zero diagonal that a skew-symmetric file omits.
    ParsedChunk<T> diagonal;
    for (int64_t i = 0; i < header.shape.rows; ++i) diagonal.add(i, i);
    diagonal.values.resize(header.shape.rows);
    entries.resize(entries.size() + header.shape.rows, diagonal.max_index);
    entries.set_entries(entries.size() - header.shape.rows, diagonal.rows, diagonal.columns, diagonal.values.data());
  }
  return entries;
}

}  // namespace
}  // namespace matrix_market

ParsedEntries parse_matrix_market(ByteSource& source, const ReadOptions& options, const BatchConsumer& consume_batch) {
  using namespace matrix_market;
  LineReader reader(source);
  std::string_view rest;
  const Header header = read_header(reader, rest);
  // Parsing directly into the requested type rounds only once, and reports an out-of-range value with its line number.
  const bool parses_requested_type = options.type && *options.type != Type::none && header.field != Type::none &&
                                     (is_complex(*options.type) || !is_complex(header.field));
  const Type type = parses_requested_type ? *options.type : header.field;
  return {dispatch(ValueTypes{}, type == Type::none ? Type::int32 : type,
                   [&]<class T>() { return read_entries<T>(reader, rest, header, type, consume_batch); }),
          {header.shape, header.symmetry}};
}

}  // namespace sparsa::detail::io
