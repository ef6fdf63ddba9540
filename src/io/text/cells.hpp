// Splits a line of a delimited table, such as CSV or an edge list, into cells, and parses their numbers.
#pragma once

#include <optional>
#include <vector>

#include "io/text/text_cursor.hpp"

namespace sparsa::detail::io {

struct Cell {
  std::string_view text;  ///< Without the quotes and blanks around it.
  bool is_quoted = false;
};

/// Iterates over the cells of one line. The separator ' ' matches any run of blanks. Any other separator delimits
/// exactly two cells, which may be empty. A Python dictionary at the end of the line, as NetworkX writes it, is one
/// cell.
class CellSplitter {
 public:
  /// `line` must be followed by a line end.
  CellSplitter(const char* line, char separator) : position_(line), separator_(separator) {}

  /// Returns the next cell, or nullopt after the last. Throws LineParseError for a quote that the line does not close.
  std::optional<Cell> read_next() {
    if (is_done_) return {};
    skip_padding();
    if (separator_ == ' ' && TextCursor::is_line_end(*position_)) return {};
    const Cell cell = *position_ == '"' ? read_quoted() : *position_ == '{' ? read_dictionary() : read_plain();
    is_done_ = TextCursor::is_line_end(*position_);
    if (!is_done_) ++position_;
    return cell;
  }

  /// The current position, which never passes the line end.
  [[nodiscard]] const char* position() const { return position_; }

 private:
  [[nodiscard]] bool is_padding(char c) const { return c == ' ' || (c == '\t' && separator_ != '\t'); }
  [[nodiscard]] bool ends_cell(char c) const {
    return c == separator_ || TextCursor::is_line_end(c) || (c == '\t' && separator_ == ' ');
  }

  void skip_padding() {
    while (is_padding(*position_)) ++position_;
  }

  Cell read_plain() {
    const char* begin = position_;
    while (!ends_cell(*position_)) ++position_;
    const char* end = position_;
    while (end > begin && is_padding(end[-1])) --end;
    return {{begin, end}};
  }

  Cell read_quoted();
  Cell read_dictionary();

  const char* position_;
  char separator_;
  bool is_done_ = false;
};

/// The text from `text` up to the line end that must follow it.
inline std::string_view get_rest_of_line(const char* text) {
  const char* end = text;
  while (!TextCursor::is_line_end(*end)) ++end;
  return {text, end};
}

/// Returns the cells of `line`, without trailing empty cells. Throws LineParseError if there are over 65,536.
std::vector<Cell> split_cells(const char* line, char separator);

/// Whether `cell` starts like a number or is nan, inf or infinity. A malformed number such as "1x" counts.
bool looks_numeric(std::string_view cell);

/// Returns the first character of `line` that is not a blank, a separator or a quote. A spreadsheet writes an empty row
/// with only those characters.
inline const char* skip_empty_cells(const char* line) {
  while (TextCursor::is_blank(*line) || *line == ',' || *line == ';' || *line == '"' || *line == '|') ++line;
  return line;
}

/// Whether `text` starts with #, % or //. A spreadsheet's error value, such as #N/A, is not a comment.
bool starts_comment(std::string_view text);
/// Overload of starts_comment for text that is terminated by a line end.
bool starts_comment(const char* text);

/// Returns the decimal separator of `cell` ('.' or ','), or 0 if it has none or is ambiguous. "1.234" is ambiguous,
/// because the point may be a thousands separator.
char find_decimal_separator(std::string_view cell);

/// Parses a number in a table that uses `decimal_separator`. The other separator is accepted where it is unambiguous.
/// Throws LineParseError, whose message calls the number `field_name`.
template <class T>
T parse_cell(std::string_view cell, char decimal_separator, std::string_view field_name);

}  // namespace sparsa::detail::io
