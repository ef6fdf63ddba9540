#include "io/graphs/edge_layout.hpp"

#include <algorithm>
#include <deque>
#include <ranges>
#include <set>

#include "io/graphs/column_names.hpp"
#include "io/text/numbers.hpp"
#include "io/text/shape_comment.hpp"

namespace sparsa::detail::io {
namespace {

constexpr std::size_t sampled_line_count = 256;
constexpr std::size_t max_title_line_count = 16;
constexpr std::string_view columns_hint =
    "choose the source, the target and, if there is one, the weight with columns= (--columns), by name or by index";

struct SampledLine {
  const char* text;
  int64_t number;
};

/// Splits `line`, or returns no cells if that fails: under the wrong separator, a valid line may have unbalanced
/// quotes.
std::vector<Cell> try_split(const char* line, char separator) {
  try {
    return split_cells(line, separator);
  } catch (const LineParseError&) {
    return {};
  }
}

/// Counts the numeric cells. A cell with several tokens is not numeric, such as "0 1 0" when "0 1 0,5" is split at the
/// comma.
int64_t count_numbers(const std::vector<Cell>& cells) {
  return std::ranges::count_if(cells, [](const Cell& cell) {
    const std::size_t second_token = cell.text.find_first_not_of(" \t", cell.text.find_first_of(" \t"));
    return looks_numeric(cell.text) && (second_token == std::string_view::npos || cell.text[second_token] == '#');
  });
}

/// Removes a trailing comment that starts after the first `kept_count` tokens.
void erase_comment(std::vector<Cell>& tokens, int kept_count) {
  const auto is_comment = [](const Cell& token) { return !token.is_quoted && starts_comment(token.text); };
  tokens.erase(std::ranges::find_if(tokens | std::views::drop(kept_count), is_comment), tokens.end());
}

int64_t count_nonempty_cells(const std::vector<Cell>& cells) {
  return std::ranges::count_if(cells, [](const Cell& cell) { return !cell.text.empty(); });
}

/// Whether the cells from index `first` on are 0, 1, 2, ..., which are the default column names of pandas.
bool is_zero_based_sequence(const std::vector<Cell>& cells, std::size_t first) {
  for (std::size_t i = first; i < cells.size(); ++i) {
    if (cells[i].text != std::to_string(i - first)) return false;
  }
  return cells.size() >= first + 2;
}

/// Whether `cells` is a header of default pandas names, given the `row` below it. Without the empty name of the index
/// column, "0,1" is treated as an edge unless the row is formatted differently.
bool is_numbered_header(const std::vector<Cell>& cells, const std::vector<Cell>& row) {
  if (cells.empty() || row.empty() || row[0].text.empty()) return false;
  if (cells[0].text.empty()) return is_zero_based_sequence(cells, 1);
  return is_zero_based_sequence(cells, 0) &&
         (cells.size() > 3 ||
          (cells.size() == row.size() && row[0].text.ends_with(".0") && row[1].text.ends_with(".0")));
}

/// Infers an EdgeLayout. Reads the leading comments, samples the next lines, finds the header and the separator, and
/// assigns the column roles. A title is a line of free text above the header or the first row.
class EdgeLayoutReader {
 public:
  EdgeLayoutReader(LineReader& reader, std::string_view& rest, const ReadOptions& options)
      : reader_(reader), rest_(rest), columns_(options.columns), reads_weights_(options.type != Type::none) {}

  EdgeLayout read() {
    read_comments();
    sample_lines();
    if (lines_.empty()) {
      if (!layout_.shape && !is_konect_) reader_.fail_at(layout_.preceding_line_count + 1, "the file has no edges");
      if (layout_.type && reads_weights_) layout_.weight = 2;
      return layout_;
    }
    error_line_ = lines_[0].number;
    try {
      if (!find_named_header()) find_first_row();
      read_rows();
      columns_.empty() ? infer_columns() : select_columns();
      complete_layout();
    } catch (const LineParseError& error) {
      reader_.fail_at(error_line_, error.what());
    }
    return layout_;
  }

 private:
  void read_comments() {
    const auto is_content = [&](TextCursor& cursor) {
      const char* line_start = cursor.position();
      const char* start = skip_empty_cells(line_start);
      if (TextCursor::is_line_end(*start)) return false;
      const std::string_view line = get_rest_of_line(line_start);
      if (line.size() == 5 && line.starts_with("sep=")) {  // Excel's separator declaration.
        separators_ = line.back();
        return false;
      }
      if (!starts_comment(start)) return true;
      if (const auto declared = parse_shape_comment(cursor)) {
        std::tie(layout_.shape, layout_.type) = *declared;
      } else if (!parse_konect_banner(cursor)) {
        // If the caller selects the columns, the first cell of a row may be a label that starts like a comment.
        if (!columns_.empty() && !TextCursor::is_blank(start[1]) && find_separator(line_start) != 0) return true;
        if (comments_.size() == max_title_line_count) comments_.pop_back();
        comments_.push_front(std::string(line.substr(std::min(line.find_first_not_of("#%/ "), line.size()))) + '\n');
      }
      return false;
    };
    layout_.preceding_line_count = reader_.find_line(rest_, is_content).first;
  }

  /// KONECT's first line is "% <sym, asym or bip> <kind of weights>".
  bool parse_konect_banner(TextCursor cursor) {
    if (cursor.read_token() != "%") return false;
    const std::string_view structure = cursor.read_token();
    const std::string_view weights = cursor.read_token();
    const bool is_multigraph = weights == "positive" || weights == "dynamic" || weights.starts_with("multi");
    if ((structure != "sym" && structure != "asym" && structure != "bip") ||
        (!is_multigraph && !weights.ends_with("weighted") && weights != "signed")) {
      return false;
    }
    using enum EdgeLayout::Direction;
    layout_.direction = structure != "sym" ? directed : is_multigraph ? undirected_multigraph : undirected;
    layout_.is_bipartite = structure == "bip";
    layout_.is_weight_optional = weights != "unweighted";
    separators_ = " ";
    is_konect_ = true;
    return true;
  }

  void sample_lines() {
    reader_.extend_block(rest_, LineReader::sample_bytes);
    for (TextCursor cursor(rest_); !cursor.at_end() && lines_.size() < sampled_line_count; cursor.advance_line()) {
      const char* start = skip_empty_cells(cursor.position());
      if (TextCursor::is_line_end(*start) || (starts_comment(start) && TextCursor::is_token_end(start[1]))) continue;
      if (starts_comment(start) && find_separator(cursor.position()) == 0) continue;
      lines_.push_back({cursor.position(), layout_.preceding_line_count + cursor.line_index() + 1});
    }
  }

  /// Returns the first candidate separator that splits `line` into at least two numbers, as an edge requires, or 0.
  [[nodiscard]] char find_separator(const char* line) const {
    const auto found =
        std::ranges::find_if(separators_, [&](char c) { return count_numbers(try_split(line, c)) >= 2; });
    return found != separators_.end() ? *found : '\0';
  }

  /// Whether the cells are names that identify the source and the target.
  [[nodiscard]] bool is_named_header(const std::vector<Cell>& cells) const {
    const ColumnNames names(cells);
    const auto has_name = [&](const Column& column) {
      const auto* name = std::get_if<std::string>(&column);
      return name != nullptr && names.find(*name) >= 0;
    };
    if (cells.size() >= 2 && std::ranges::any_of(columns_, has_name)) return true;
    // An edge may have labels such as "from" and "to", but they follow its two numbers.
    const auto endpoints = names.find_endpoints();
    return endpoints &&
           count_numbers({cells.begin(), cells.begin() + std::max(endpoints->first, endpoints->second) + 1}) < 2;
  }

  /// Looks for a header whose names are known. The lines above one are titles.
  bool find_named_header() {
    for (std::size_t i = 0; i < std::min(lines_.size(), max_title_line_count); ++i) {
      const bool precedes_row = i + 1 == lines_.size() || find_separator(lines_[i + 1].text) != 0;
      for (const char separator : separators_) {
        const std::vector<Cell> cells = try_split(lines_[i].text, separator);
        const bool is_numbered = i + 1 < lines_.size() && separator != ' ' &&
                                 is_numbered_header(cells, try_split(lines_[i + 1].text, separator));
        if (!is_numbered && !is_named_header(cells)) continue;
        // A title may contain the words "from" and "to", so require that a row or a line with as many cells follows.
        if (separator == ' ' && !precedes_row && try_split(lines_[i + 1].text, ' ').size() != cells.size()) continue;
        // The rows need not have the header's separator.
        const bool has_other_separator =
            i + 1 < lines_.size() && precedes_row && try_split(lines_[i + 1].text, separator).size() < 2;
        layout_.separator = has_other_separator ? find_separator(lines_[i + 1].text) : separator;
        set_header(cells, i);
        return true;
      }
    }
    return false;
  }

  void set_header(const std::vector<Cell>& cells, std::size_t index) {
    header_ = cells;
    names_ = ColumnNames(cells);
    first_row_ = index + 1;
    error_line_ = lines_[index].number;
  }

  /// Finds the first row if no header has known names. The first line with two numbers is a row. So is a line above it,
  /// unless that looks like a title or like a header with unknown names.
  void find_first_row() {
    const auto found =
        std::ranges::find_if(lines_, [&](const SampledLine& line) { return find_separator(line.text) != 0; });
    if (found == lines_.end()) throw_no_edge_found();
    layout_.separator = find_separator(found->text);
    const std::size_t row_index = found - lines_.begin();
    if (layout_.separator == '\t' && is_aligned_with_blanks(row_index)) layout_.separator = ' ';
    const int64_t row_cell_count = count_nonempty_cells(try_split(found->text, layout_.separator));
    for (; first_row_ < row_index; ++first_row_) {
      const std::vector<Cell> cells = try_split(lines_[first_row_].text, layout_.separator);
      const bool is_single_text_cell = count_nonempty_cells(cells) == 1 && count_numbers(cells) == 0;
      if (is_single_text_cell || (layout_.separator == ' ' && std::ssize(cells) > row_cell_count)) continue;
      if (count_numbers(cells) == 0 && first_row_ + 1 == row_index) set_header(cells, first_row_);
      if (header_.empty()) error_line_ = lines_[first_row_].number;
      return;
    }
    error_line_ = found->number;
    find_header_in_comments(row_cell_count);
  }

  /// Uses a leading comment as the header if it has `cell_count` names, and they either identify the source and the
  /// target or show that the default column order does not apply.
  void find_header_in_comments(int64_t cell_count) {
    for (const std::string& comment : comments_) {
      for (const char separator : separators_) {
        const std::vector<Cell> cells = try_split(comment.c_str(), separator);
        if (std::ssize(cells) != cell_count || count_numbers(cells) > 0) continue;
        const ColumnNames names(cells);
        if (!is_named_header(cells) && !cells[0].text.empty() && !(cell_count == 3 && names.is_annotation(2))) continue;
        header_ = cells;
        names_ = names;
        return;
      }
    }
  }

  [[noreturn]] void throw_no_edge_found() const {
    const std::string_view line = get_rest_of_line(lines_[0].text);
    for (const char separator : separators_) {
      if (line.contains(separator)) split_cells(lines_[0].text, separator);
    }
    fail<LineParseError>("{} is not an edge: an edge needs a source and a target, and vertices must be numbers",
                         quote_excerpt(line));
  }

  /// Whether tabs only align the tokens of the rows from `row_index` on, so that consecutive tabs do not delimit empty
  /// cells.
  [[nodiscard]] bool is_aligned_with_blanks(std::size_t row_index) const {
    std::set<std::size_t> token_counts;
    for (const SampledLine& line : lines_ | std::views::drop(row_index)) {
      std::vector<Cell> tokens = try_split(line.text, ' ');
      erase_comment(tokens, 0);
      if (count_numbers(tokens) != std::ssize(tokens)) return false;
      if (!tokens.empty()) token_counts.insert(tokens.size());
    }
    return token_counts.size() == 1 && *token_counts.begin() <= 3 && !has_varying_empty_cells(row_index);
  }

  /// Whether the rows have equally many tabs but different empty cells, which then stand for missing values.
  [[nodiscard]] bool has_varying_empty_cells(std::size_t row_index) const {
    const auto count_tabs = [](const SampledLine& line) {
      return std::ranges::count(get_rest_of_line(line.text), '\t');
    };
    const auto rows = lines_ | std::views::drop(row_index);
    const auto get_empty_cell_mask = [](const SampledLine& line) {
      std::vector<bool> is_empty;
      for (const Cell& cell : try_split(line.text, '\t')) is_empty.push_back(cell.text.empty());
      return is_empty;
    };
    return std::ranges::all_of(rows,
                               [&](const SampledLine& line) { return count_tabs(line) == count_tabs(rows[0]); }) &&
           std::ranges::any_of(rows, [&](const SampledLine& line) {
             return get_empty_cell_mask(line) != get_empty_cell_mask(rows[0]);
           });
  }

  /// Splits the sampled rows, and checks the first against the header.
  void read_rows() {
    for (const SampledLine& line : lines_ | std::views::drop(first_row_)) {
      if (rows_.empty() && header_.empty() && columns_.empty() && starts_comment(skip_empty_cells(line.text))) continue;
      std::vector<Cell>& cells = rows_.emplace_back(try_split(line.text, layout_.separator));
      if (layout_.separator == ' ') erase_comment(cells, std::max(names_.size(), 2));
    }
    if (rows_.empty()) return;
    const std::vector<Cell>& row = rows_[0];
    if (header_.empty() || std::ssize(row) <= names_.size()) return;
    // R's write.table quotes each row's name, and leaves it out of the header.
    if (std::ssize(row) == names_.size() + 1 && header_[0].is_quoted && row[0].is_quoted &&
        (!row[1].is_quoted || row[0].text == "1")) {
      names_.prepend_row_names();
    } else if (columns_.empty() || !std::ranges::all_of(columns_, [](const Column& column) {
                 return std::holds_alternative<int>(column);
               })) {
      fail<LineParseError>(
          "the header has {} names, but the row below it has {} cells: {}; choose the source, the target and, if "
          "there is one, the weight with columns= (--columns), by their indices in that row",
          names_.size(), row.size(), ColumnNames(row).to_string());
    }
  }

  [[nodiscard]] std::string_view get_cell(int column, std::size_t row = 0) const {
    return row < rows_.size() && column >= 0 && column < std::ssize(rows_[row]) ? rows_[row][column].text : "";
  }

  [[nodiscard]] bool has_cell(int column, bool (*predicate)(std::string_view)) const {
    return std::ranges::any_of(std::views::iota(std::size_t{0}, rows_.size()),
                               [&](std::size_t row) { return predicate(get_cell(column, row)); });
  }

  [[nodiscard]] int count_columns() const {
    return std::max(names_.size(), rows_.empty() ? 0 : static_cast<int>(rows_[0].size()));
  }

  void select_columns() {
    std::array<int, 3> indices{-1, -1, -1};
    const int last = count_columns() - 1;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const auto* name = std::get_if<std::string>(&columns_[i]);
      indices.at(i) = name != nullptr ? names_.find(*name) : std::get<int>(columns_[i]);
      if (i == 2 && name != nullptr && indices[2] < 0 && get_cell(last).starts_with('{')) {
        indices[2] = last;
        layout_.weight_key = *name;
      }
      if (indices.at(i) < 0 || indices.at(i) > last) {
        fail<LineParseError>("there is no single column {}; the {} {}",
                             name != nullptr ? quote_excerpt(*name) : std::to_string(indices.at(i)),
                             header_.empty() ? "file has no header, and its first row has" : "header has",
                             (header_.empty() ? ColumnNames(rows_[0]) : names_).to_string());
      }
    }
    if (indices[0] == indices[1] || indices[2] == indices[0] || indices[2] == indices[1]) {
      fail<LineParseError>("columns= (--columns) selects one column twice; a number there is an index into {}",
                           names_.to_string());
    }
    std::tie(layout_.source, layout_.target, layout_.weight) = std::tuple_cat(indices);
  }

  void infer_columns() {
    if (is_konect_) {
      layout_.weight = layout_.is_weight_optional ? 2 : -1;
    } else {
      header_.empty() ? infer_from_positions() : infer_from_names();
    }
  }

  void infer_from_positions() {
    // A spreadsheet's table need not start in its first column.
    int first = 0;
    while (first < count_columns() && !has_cell(first, [](std::string_view cell) { return !cell.empty(); })) ++first;
    const int count = count_columns() - first;
    layout_.source = first;
    layout_.target = first + 1;
    layout_.weight = count >= 3 ? first + 2 : -1;
    if (count < 3) return;
    const std::vector<Cell>& row = rows_[0];
    const bool has_row_names = row[0].is_quoted && !row[1].is_quoted;
    const bool has_text = count_numbers(row) == 2 && !get_cell(layout_.weight).starts_with('{');
    if (has_row_names || (reads_weights_ && (count > 3 || has_text))) {
      fail<LineParseError>("there are {} fields and no header: {}; {}", row.size(), ColumnNames(row).to_string(),
                           columns_hint);
    }
  }

  /// Returns the numeric columns before `end` that are neither in `assigned` nor named like an annotation.
  [[nodiscard]] std::vector<int> find_unassigned_numeric_columns(int end, const std::vector<int>& assigned) const {
    std::vector<int> columns;
    for (int i = 0; i < end; ++i) {
      if (!std::ranges::contains(assigned, i) && !names_.is_annotation(i) && has_cell(i, looks_numeric))
        columns.push_back(i);
    }
    return columns;
  }

  void infer_from_names() {
    const auto endpoints = names_.find_endpoints();
    const std::vector<int> weights = names_.find_weights();
    // Two unknown numeric columns before a pair such as "start" and "end" are more likely to be the vertices.
    if (!endpoints ||
        find_unassigned_numeric_columns(std::min(endpoints->first, endpoints->second), weights).size() >= 2) {
      fail<LineParseError>(
          "the names {} do not determine which columns are the source and the target; if this line is an edge, "
          "vertices must be numbers, and if it is a header, {}",
          names_.to_string(), columns_hint);
    }
    if (names_.size() == 4 && rows_.size() == 3 && names_.find("") == 0 && names_.find_series().size() == 3) {
      fail<LineParseError>("the table {} may be an adjacency matrix; if it is an edge list, {}", names_.to_string(),
                           columns_hint);
    }
    std::tie(layout_.source, layout_.target) = *endpoints;
    if (!reads_weights_) return;
    if (weights.size() == 1) layout_.weight = weights[0];
    const bool is_named_weight = layout_.weight >= 0 && layout_.weight == names_.find("weight");
    if (!is_named_weight &&
        !find_unassigned_numeric_columns(names_.size(), {layout_.source, layout_.target, layout_.weight}).empty()) {
      fail<LineParseError>("the names {} do not determine which column, if any, is the weight; {}", names_.to_string(),
                           columns_hint);
    }
  }

  void complete_layout() {
    if (!reads_weights_) layout_.weight = -1;
    if (get_cell(layout_.weight).starts_with('{')) {
      layout_.is_weight_optional = true;
      if (layout_.weight_key.empty()) layout_.weight_key = "weight";
    }
    const auto is_direction = [](std::string_view cell) {
      return to_lower_case(cell) == "directed" || to_lower_case(cell) == "undirected";
    };
    if (has_cell(names_.find("type"), is_direction)) layout_.edge_type = names_.find("type");

    // Extra cells are harmless only if they follow all columns that are read.
    const bool reads_first_two = std::max({layout_.source, layout_.target, layout_.weight, layout_.edge_type}) == 1;
    const bool ignores_others = is_konect_ || (reads_first_two && (!reads_weights_ || !columns_.empty()));
    layout_.cell_count = ignores_others ? 0 : std::max(count_columns(), 2);

    layout_.decimal_separator = layout_.separator == ';' ? ',' : '.';
    for (std::size_t row = rows_.size(); row-- > 0;) {
      if (const char mark = find_decimal_separator(get_cell(layout_.weight, row))) layout_.decimal_separator = mark;
    }
    skip_titles();
  }

  /// Moves `rest_` past the titles and the header.
  void skip_titles() {
    if (first_row_ == 0) return;
    for (const SampledLine& title : lines_ | std::views::take(first_row_ - 1)) {
      const std::vector<Cell> cells = try_split(title.text, layout_.separator);
      const auto has_number = [&](int column) {
        return column < std::ssize(cells) && looks_numeric(cells[column].text);
      };
      if (has_number(layout_.source) && has_number(layout_.target) && !starts_comment(skip_empty_cells(title.text))) {
        fail<LineParseError>("this header follows the edge in line {}", title.number);
      }
    }
    const SampledLine& last = lines_[first_row_ - 1];
    TextCursor cursor(rest_.substr(last.text - rest_.data()));
    cursor.advance_line();
    rest_ = cursor.rest();
    layout_.preceding_line_count = last.number;
  }

  LineReader& reader_;
  std::string_view& rest_;
  const std::vector<Column>& columns_;
  bool reads_weights_;

  EdgeLayout layout_;
  // The candidate separators, by priority. ';' precedes ',', which is then the decimal separator.
  std::string separators_ = "\t;,| ";
  std::deque<std::string> comments_;  // The last leading comments, in reverse order. One may be the header.
  bool is_konect_ = false;
  std::vector<SampledLine> lines_;  // The first lines that are neither empty nor certainly comments.
  std::size_t first_row_ = 0;       // An index into `lines_`.
  std::vector<Cell> header_;
  ColumnNames names_;
  std::vector<std::vector<Cell>> rows_;
  int64_t error_line_ = 0;
};

}  // namespace

EdgeLayout read_edge_layout(LineReader& reader, std::string_view& rest, const ReadOptions& options) {
  return EdgeLayoutReader(reader, rest, options).read();
}

}  // namespace sparsa::detail::io
