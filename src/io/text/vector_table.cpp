// A dense vector as a table: one element in each row, as np.savetxt, pandas, R and spreadsheets write it.
#include "io/text/cells.hpp"
#include "io/text/numbers.hpp"
#include "io/text/parse_lines.hpp"
#include "io/text/shape_comment.hpp"
#include "io/text/write_lines.hpp"

namespace sparsa::detail::io {
namespace {

/// Whether the line is not a row. A line of empty cells is a row with a missing element: skipping it would shift the
/// elements below.
bool is_blank_or_comment(TextCursor& cursor) {
  return TextCursor::is_line_end(cursor.peek()) || starts_comment(cursor.position());
}

struct VectorLayout {
  char separator = ' ';
  int first_column = 0;  ///< 1 if column 0 holds row names.
  bool is_complex = false;
};

/// The LineParser format for the rows of a vector.
template <class T>
struct VectorTableFormat {
  static bool should_skip_line(TextCursor& cursor) { return is_blank_or_comment(cursor); }
  static bool is_allowed_after_last_record(TextCursor& /*cursor*/) { return false; }
  [[nodiscard]] std::string describe_excess_records() const {
    return fmt::format("a vector of over {} elements needs more memory", max_record_count);
  }

  void parse(TextCursor& cursor, ParsedChunk<T>& chunk) const {
    CellSplitter splitter(cursor.position(), layout.separator);
    const auto read_cell = [&] { return splitter.read_next().value_or(Cell()).text; };
    const auto read_number = [&]<class Number>() {
      return parse_cell<Number>(read_cell(), layout.separator == ';' ? ',' : '.', "element");
    };
    if (layout.first_column == 1) read_cell();
    if constexpr (is_complex(type_of<T>)) {
      const auto real = read_number.template operator()<double>();
      chunk.values.emplace_back(real, read_number.template operator()<double>());
    } else {
      chunk.values.push_back(read_number.template operator()<T>());
    }
    while (const auto cell = splitter.read_next()) {
      if (!cell->text.empty())
        fail<LineParseError>("{} follows the element, but a vector has one in each row", quote_excerpt(cell->text));
    }
    chunk.add(chunk.record_count, 0);
  }

  static void commit_chunk(ParsedChunk<T>& chunk, int64_t preceding_row_count) {
    for (int64_t& row : chunk.rows) row += preceding_row_count;
    chunk.max_index = preceding_row_count + chunk.record_count;
  }

  VectorLayout layout;
  int64_t max_record_count = get_expansion_budget_bytes();
};

/// Fills in `layout` from the first line with content, and returns whether that line is a header.
bool read_first_line(TextCursor cursor, VectorLayout& layout) {
  const std::string_view line = get_rest_of_line(cursor.position());
  const std::size_t separator = line.find_first_of("\t;,");
  layout.separator = separator != std::string_view::npos ? line[separator] : ' ';
  const std::vector<Cell> cells = split_cells(cursor.position(), layout.separator);
  if (cells.empty()) return false;
  const std::string first = to_lower_case(cells[0].text);
  // A missing or malformed first element must not be mistaken for a header.
  const std::initializer_list<std::string_view> value_keywords{"na", "n/a", "null", "none", "true", "false"};
  const bool is_name = !first.empty() && first[0] >= 'a' && first[0] <= 'z' && !looks_numeric(first) &&
                       !std::ranges::contains(value_keywords, first);
  const bool is_non_ascii_name = !first.empty() && static_cast<unsigned char>(first[0]) > 127 &&
                                 first.find_first_of("0123456789") == std::string::npos;
  if (!is_name && !is_non_ascii_name && !first.empty()) return false;
  layout.is_complex = cells.size() == 2 && first == "real" && to_lower_case(cells[1].text).starts_with("imag");
  // pandas and R's write.csv leave the header of the row names empty. R's write.table omits it, and quotes the names.
  cursor.advance_line();
  const bool has_quoted_names =
      cells.size() == 1 && !cursor.at_end() && cursor.peek() == '"' && split_cells(cursor.position(), ' ').size() == 2;
  layout.first_column = (first.empty() && cells.size() == 2) || has_quoted_names ? 1 : 0;
  return true;
}

}  // namespace

ParsedEntries parse_vector_table(ByteSource& source, std::optional<Type> requested_type) {
  LineReader reader(source);
  std::string_view rest;
  std::optional<Type> type = requested_type;
  const auto [preceding_line_count, has_content] = reader.find_line(rest, [&](TextCursor& cursor) {
    if (const auto declared = parse_shape_comment(cursor); declared && !type) type = declared->second;
    return !is_blank_or_comment(cursor);
  });
  if (!has_content && type == requested_type) reader.fail_at(preceding_line_count + 1, "the file is empty");
  reader.extend_block(rest, LineReader::sample_bytes);
  VectorLayout layout;
  TextCursor cursor(rest);
  try {
    if (has_content && read_first_line(cursor, layout)) cursor.advance_line();
  } catch (const LineParseError& error) {
    reader.fail_at(preceding_line_count + 1, error.what());
  }
  const Type parsed_type = layout.is_complex           ? Type::complex128
                           : type && is_integer(*type) ? Type::int64
                                                       : Type::float64;
  return dispatch(TypeList<int64_t, double, std::complex<double>>{}, parsed_type, [&]<class T>() {
    VectorTableFormat<T> format{layout};
    LineParser<T, VectorTableFormat<T>> parser(reader, format, parsed_type, preceding_line_count + cursor.line_index());
    parser.run(cursor.rest(), {});
    return ParsedEntries{parser.entries, {{parser.record_count, 1}}};
  });
}

void write_vector_table(const WriteCallback& output, const Array& vector, char separator) {
  dispatch(ValueTypes{}, vector.type(), [&]<class T>() {
    const std::span<const T> values(vector.data<T>(), vector.size());
    // Other programs may reject a comment, so write one only if the vector is empty or float64 would lose precision.
    bool needs_comment = values.empty();
    if constexpr (std::integral<T>) {
      needs_comment |= std::ranges::any_of(
          values, [](int64_t value) { return value > int64_t{1} << 53 || value < -(int64_t{1} << 53); });
    }
    if (needs_comment) output(format_shape_comment({vector.size(), 1}, vector.type()));
    if (is_complex(vector.type())) output(fmt::format("real{}imaginary\n", separator));
    write_lines(output, vector.size(),
                [&](fmt::memory_buffer& text, int64_t i) { append_number(text, values[i], separator); });
  });
}

}  // namespace sparsa::detail::io
