#include "io/text/cells.hpp"

#include <algorithm>

#include "io/text/numbers.hpp"

namespace sparsa::detail::io {
namespace {

/// Four times the column limit of a spreadsheet.
constexpr std::size_t max_cell_count = 1 << 16;

constexpr std::string_view decimal_digits = "0123456789";

/// Whether `cell` has one to three digits, a separator and three more digits, so that the separator may group
/// thousands.
bool may_group_thousands(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const std::size_t separator_index = cell.find_first_not_of(decimal_digits);
  return separator_index >= 1 && separator_index <= 3 && cell[0] != '0' && cell.size() == separator_index + 4 &&
         cell.find_last_not_of(decimal_digits) == separator_index;
}

}  // namespace

Cell CellSplitter::read_quoted() {
  // CSV doubles a quote within a cell. R's write.table, whose separator is a blank, puts a backslash before it.
  const bool has_backslash_escapes = TextCursor::is_blank(separator_);
  const char* begin = ++position_;
  while (!TextCursor::is_line_end(*position_)) {
    if ((*position_ == '"' || (*position_ == '\\' && has_backslash_escapes)) && position_[1] == '"') {
      position_ += 2;
    } else if (*position_++ == '"') {
      const char* end = position_ - 1;
      if (separator_ != ' ') skip_padding();
      if (ends_cell(*position_)) return {{begin, end}, true};
    }
  }
  fail<LineParseError>("the quoted cell {} does not end on its line; remove the line break or the stray quote",
                       quote_excerpt({begin, position_}));
}

Cell CellSplitter::read_dictionary() {
  const std::string_view rest = get_rest_of_line(position_);
  const std::size_t last = rest.find_last_not_of(" \t");
  if (rest[last] != '}' || (rest[1] != '\'' && rest[1] != '"' && last != 1)) return read_plain();
  position_ += rest.size();
  return {rest.substr(0, last + 1)};
}

std::vector<Cell> split_cells(const char* line, char separator) {
  std::vector<Cell> cells;
  for (CellSplitter splitter(line, separator); const auto cell = splitter.read_next();) {
    if (cells.size() == max_cell_count)
      fail<LineParseError>("the line has over {} fields, so the file is not a table", max_cell_count);
    cells.push_back(*cell);
  }
  while (!cells.empty() && cells.back().text.empty()) cells.pop_back();
  return cells;
}

bool looks_numeric(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  if (cell.starts_with('.')) cell.remove_prefix(1);
  if (!cell.empty() && decimal_digits.contains(cell[0])) return true;
  const std::string prefix = to_lower_case(cell.substr(0, 9));
  return prefix == "nan" || prefix == "inf" || prefix == "infinity";
}

bool starts_comment(std::string_view text) {
  if (!text.starts_with('#')) return text.starts_with('%') || text.starts_with("//");
  constexpr std::string_view spreadsheet_errors[] = {"#N/A",  "#DIV/0!", "#NAME?",  "#NULL!",
                                                     "#NUM!", "#REF!",   "#VALUE!", "#SPILL!"};
  return std::ranges::none_of(spreadsheet_errors, [&](std::string_view error) { return text.starts_with(error); });
}

bool starts_comment(const char* text) {
  return std::string_view("#%/").contains(*text) && starts_comment(get_rest_of_line(text));
}

char find_decimal_separator(std::string_view cell) {
  const std::size_t separator_index = cell.find_first_of(".,");
  return separator_index == std::string_view::npos || separator_index != cell.find_last_of(".,") ||
                 may_group_thousands(cell)
             ? '\0'
             : cell[separator_index];
}

template <class T>
T parse_cell(std::string_view cell, char decimal_separator, std::string_view field_name) {
  const std::size_t separator_index = cell.find_first_of(".,");
  if (separator_index == std::string_view::npos) return parse_token<T>(cell, field_name);
  if (separator_index != cell.find_last_of(".,")) {
    fail<LineParseError>("the {} {} is not a plain number; write it without thousands separators", field_name,
                         quote_excerpt(cell));
  }
  if (cell[separator_index] != decimal_separator && may_group_thousands(cell)) {
    fail<LineParseError>(
        "the {} {} is ambiguous; remove the separator if it groups thousands, and otherwise append a 0", field_name,
        quote_excerpt(cell));
  }
  if (cell[separator_index] == '.') return parse_token<T>(cell, field_name);
  std::string with_point(cell);
  with_point[separator_index] = '.';
  return parse_token<T>(with_point, field_name);
}

template std::int32_t parse_cell(std::string_view, char, std::string_view);
template std::int64_t parse_cell(std::string_view, char, std::string_view);
template float parse_cell(std::string_view, char, std::string_view);
template double parse_cell(std::string_view, char, std::string_view);

}  // namespace sparsa::detail::io
