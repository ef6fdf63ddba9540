// Reads and writes edge lists: one edge per row, with a source, a target and an optional weight.
#include <atomic>

#include "io/graphs/edge_layout.hpp"
#include "io/text/cells.hpp"
#include "io/text/numbers.hpp"
#include "io/text/parse_lines.hpp"
#include "io/text/shape_comment.hpp"
#include "io/text/write_lines.hpp"

namespace sparsa::detail::io {
namespace {

/// Returns the text of the number under `key` in a Python dictionary such as {'weight': np.float64(2.5), 'tags':
/// ['a']}.
std::optional<std::string_view> find_attribute(std::string_view dictionary, std::string_view key) {
  if (!dictionary.starts_with('{'))
    fail<LineParseError>("{} is not a dictionary, but the first edge has one", quote_excerpt(dictionary));
  int depth = 0;
  for (std::size_t i = 0; i < dictionary.size(); ++i) {
    const char c = dictionary[i];
    depth += c == '{' || c == '[' || c == '(' ? 1 : c == '}' || c == ']' || c == ')' ? -1 : 0;
    if (c != '\'' && c != '"') continue;
    const std::size_t begin = ++i;
    while (i < dictionary.size() && dictionary[i] != c) i += dictionary[i] == '\\' ? 2 : 1;
    if (depth != 1 || i + 1 >= dictionary.size() || dictionary[i + 1] != ':' ||
        to_lower_case(dictionary.substr(begin, i - begin)) != to_lower_case(key)) {
      continue;
    }
    std::string_view value = dictionary.substr(i + 2, dictionary.find_first_of(",})", i + 2) - i - 2);
    if (value.contains("np.")) value.remove_prefix(value.find('(') + 1);
    value.remove_prefix(std::min(value.find_first_not_of(" '\""), value.size()));
    return value.substr(0, value.find_last_not_of(" '\"") + 1);
  }
  return {};
}

/// The cells of a row that EdgeLayout selects.
struct EdgeCells {
  std::string_view source;
  std::string_view target;
  std::string_view weight;
  std::string_view edge_type;
  int count = 0;  ///< The number of cells in the row, without trailing empty cells.
};

EdgeCells split_row(TextCursor& cursor, const EdgeLayout& layout) {
  EdgeCells row;
  CellSplitter splitter(cursor.position(), layout.separator);
  const int last_read_column = std::max({layout.source, layout.target, layout.weight, layout.edge_type});
  for (int column = 0; const auto cell = splitter.read_next(); ++column) {
    std::string_view text = cell->text;
    if (text.empty()) continue;
    const bool is_past_row = column > (layout.cell_count > 0 ? layout.cell_count - 1 : std::min(last_read_column, 1));
    if (is_past_row && !cell->is_quoted && starts_comment(text)) break;
    row.count = column + 1;
    std::string_view* target = column == layout.source   ? &row.source
                               : column == layout.target ? &row.target
                               : column == layout.weight ? &row.weight
                                                         : nullptr;
    if (column == layout.edge_type) row.edge_type = text;
    if (target == nullptr) continue;
    const std::size_t comment = layout.separator == ' ' || !looks_numeric(text) ? text.npos : text.find(" #");
    *target = comment == text.npos ? text : text.substr(0, text.find_last_not_of(' ', comment) + 1);
    if (comment != text.npos) break;
  }
  cursor.move_to(splitter.position());
  return row;
}

/// Whether a line that starts like a comment at `prefix` is a row. A label may start with #. So may a non-numeric
/// vertex, which must be reported as an error and not skipped.
bool is_row_with_comment_prefix(TextCursor cursor, const char* prefix, const EdgeLayout& layout) {
  try {
    const EdgeCells row = split_row(cursor, layout);
    const bool source_has_prefix = row.source.data() == prefix;
    if (!source_has_prefix && row.target.data() != prefix) {
      return looks_numeric(row.source) && looks_numeric(row.target) &&
             (layout.separator != ' ' || row.count == layout.cell_count);
    }
    const std::string_view prefixed_cell = source_has_prefix ? row.source : row.target;
    const bool is_commented_out_edge =
        looks_numeric(prefixed_cell.substr(std::min(prefixed_cell.find_first_not_of("#%/ "), prefixed_cell.size())));
    return layout.separator != ' ' && !TextCursor::is_blank(prefix[1]) && !is_commented_out_edge &&
           looks_numeric(source_has_prefix ? row.target : row.source);
  } catch (const LineParseError&) {
    return false;
  }
}

/// The LineParser format for the rows of an edge list.
template <class T>
class EdgeListFormat {
 public:
  explicit EdgeListFormat(EdgeLayout layout) : layout_(std::move(layout)) {}

  [[nodiscard]] bool should_skip_line(const TextCursor& cursor) const {
    const char* start = cursor.position();
    if (*start >= '0' && *start <= '9') return false;
    start = skip_empty_cells(start);
    return TextCursor::is_line_end(*start) ||
           (starts_comment(start) && !is_row_with_comment_prefix(cursor, start, layout_));
  }
  static bool is_allowed_after_last_record(TextCursor& /*cursor*/) { return false; }
  static std::string describe_excess_records() { return "there are too many edges"; }

  void parse(TextCursor& cursor, ParsedChunk<T>& chunk) const {
    if (!is_plain_layout_ || !try_parse_plain_row(cursor, chunk)) parse_row(cursor, chunk);
  }

  void commit_chunk(const ParsedChunk<T>& chunk, int64_t /*preceding_record_count*/) {
    if (chunk.record_count == 0) return;
    const bool is_bipartite = layout_.is_bipartite;
    inferred_shape.rows =
        std::max(inferred_shape.rows, (is_bipartite ? std::ranges::max(chunk.rows) : chunk.max_index) + 1);
    inferred_shape.columns =
        std::max(inferred_shape.columns, (is_bipartite ? std::ranges::max(chunk.columns) : chunk.max_index) + 1);
  }

  int64_t max_record_count = INT64_MAX;
  Shape inferred_shape;
  mutable std::atomic<bool> has_optional_weight = false;  ///< Whether any row has given its optional weight.

 private:
  /// The fast path, three times as fast as parse_row: two ids of up to eight digits and an optional weight, with single
  /// separators. Returns false, without consuming input, for any other row.
  bool try_parse_plain_row(TextCursor& cursor, ParsedChunk<T>& chunk) const {
    const auto is_separator = [&](char c) { return c == layout_.separator || (c == '\t' && layout_.separator == ' '); };
    std::string_view rest = cursor.rest();
    const auto [row, row_digits] = parse_leading_digits(rest);
    if (row_digits == 0 || !is_separator(rest[row_digits])) return false;
    rest.remove_prefix(row_digits + 1);
    const auto [column, column_digits] = parse_leading_digits(rest);
    if (column_digits == 0 || row >= bounds_.rows || column >= bounds_.columns) return false;
    const char* end = rest.data() + column_digits;
    T weight{};
    if (layout_.weight >= 0)
      end = is_separator(*end) ? try_parse_number(rest.substr(column_digits + 1), weight) : nullptr;
    if (end == nullptr || !TextCursor::is_line_end(*end)) return false;
    chunk.add(row, column);
    if (layout_.weight >= 0) chunk.values.push_back(weight);
    cursor.move_to(end);
    return true;
  }

  void parse_row(TextCursor& cursor, ParsedChunk<T>& chunk) const {
    const EdgeCells cells = split_row(cursor, layout_);
    const int64_t row = parse_vertex(cells.source, "source", bounds_.rows);
    const int64_t column = parse_vertex(cells.target, "target", bounds_.columns);
    const T weight = layout_.weight >= 0 ? parse_weight(cells.weight) : T();
    // If blanks are the separator, a missing cell would shift the cells after it, so too few cells are an error too.
    if (layout_.cell_count > 0 &&
        (cells.count > layout_.cell_count || (layout_.separator == ' ' && cells.count < layout_.cell_count))) {
      fail<LineParseError>("the row has {} fields, but the table has {} columns", cells.count, layout_.cell_count);
    }
    chunk.add(row, column);
    if (layout_.weight >= 0) chunk.values.push_back(weight);
    if (!is_undirected(cells.edge_type) || row == column) return;
    if (bounds_.rows != bounds_.columns) fail<LineParseError>("an undirected edge needs a square matrix");
    chunk.add(column, row);
    if (layout_.weight >= 0) chunk.values.push_back(weight);
  }

  [[nodiscard]] bool is_undirected(std::string_view edge_type) const {
    if (layout_.edge_type < 0) return layout_.direction == EdgeLayout::Direction::undirected_multigraph;
    const std::string name = to_lower_case(edge_type);
    if (name != "directed" && name != "undirected") {
      fail<LineParseError>("the type {} must be Directed or Undirected", quote_excerpt(edge_type));
    }
    return name == "undirected";
  }

  static int64_t parse_vertex(std::string_view cell, std::string_view field_name, int64_t bound) {
    const auto vertex = parse_token<int64_t>(cell, field_name);
    if (vertex < 0 || vertex >= bound)
      fail<LineParseError>("the {} {} is outside 0 to {}", field_name, vertex, bound - 1);
    // A spreadsheet may write 1000 as 1.000, and rounds a long id to six digits and an exponent.
    if (cell.size() > 4 && cell[cell.size() - 4] == '.') {
      fail<LineParseError>("the {} {} is ambiguous; write it without a point", field_name, quote_excerpt(cell));
    }
    if (vertex >= 100'000'000'000 && cell.size() <= 12 && cell.contains("E+")) {
      fail<LineParseError>("the {} {} may have been rounded; write all its digits", field_name, quote_excerpt(cell));
    }
    return vertex;
  }

  [[nodiscard]] T parse_weight(std::string_view cell) const {
    if (layout_.is_weight_optional) {
      const auto text = cell.empty()                 ? std::nullopt
                        : layout_.weight_key.empty() ? cell
                                                     : find_attribute(cell, layout_.weight_key);
      if (!text) return 1;
      if (!has_optional_weight.load(std::memory_order_relaxed)) has_optional_weight = true;
      cell = *text;
    }
    // If blanks are the separator, a comma may be a second separator, so it is never read as a decimal comma.
    const bool has_point = layout_.separator == ' ' || (layout_.decimal_separator == '.' && !cell.contains(','));
    return has_point ? parse_token<T>(cell, "weight") : parse_cell<T>(cell, layout_.decimal_separator, "weight");
  }

  EdgeLayout layout_;
  Shape bounds_ = layout_.shape.value_or(Shape{INT64_MAX - 1, INT64_MAX - 1});
  bool is_plain_layout_ = layout_.source == 0 && layout_.target == 1 && layout_.edge_type < 0 &&
                          layout_.direction != EdgeLayout::Direction::undirected_multigraph &&
                          (layout_.weight < 0 ? layout_.cell_count <= 2
                                              : layout_.weight == 2 && layout_.cell_count == 3 &&
                                                    layout_.decimal_separator == '.' && !layout_.is_weight_optional);
};

/// Whether the shape can be recovered from the edges: the matrix is square, and every vertex has an edge.
bool edges_imply_shape(const Matrix& coo) {
  const int64_t vertex_count = coo.shape().rows;
  if (coo.nnz() == 0 || vertex_count != coo.shape().columns || vertex_count > 2 * coo.nnz()) return false;
  std::vector<bool> has_edge(vertex_count);
  for (const HostIndices& indices : {HostIndices(coo.rows()), HostIndices(coo.columns())}) {
    for (int64_t i = 0; i < coo.nnz(); ++i) has_edge[indices[i]] = true;
  }
  return !std::ranges::contains(has_edge, false);
}

}  // namespace

ParsedEntries parse_edge_list(ByteSource& source, const ReadOptions& options, const BatchConsumer& consume_batch) {
  LineReader reader(source);
  std::string_view rest;
  const EdgeLayout layout = read_edge_layout(reader, rest, options);
  const bool parses_requested_type = options.type && *options.type != Type::none && !is_complex(*options.type);
  const Type type = parses_requested_type ? *options.type : layout.type.value_or(Type::float64);
  return dispatch(TypeList<int32_t, int64_t, float, double>{}, type, [&]<class T>() {
    EdgeListFormat<T> format(layout);
    LineParser<T, EdgeListFormat<T>> parser(reader, format, layout.weight < 0 ? Type::none : type,
                                            layout.preceding_line_count);
    parser.run(rest, consume_batch);
    const Shape shape = layout.shape.value_or(format.inferred_shape);
    const bool is_undirected = options.undirected || layout.direction == EdgeLayout::Direction::undirected;
    if (is_undirected && (shape.rows != shape.columns || layout.is_bipartite)) {
      fail("a {} x {} matrix, whose rows and columns are different vertices, cannot be undirected", shape.rows,
           shape.columns);
    }
    return ParsedEntries{parser.entries,
                         {shape,
                          is_undirected ? Symmetry::undirected : Symmetry::none,
                          layout.is_weight_optional && !format.has_optional_weight,
                          {.declares_shape = layout.shape.has_value(), .is_bipartite = layout.is_bipartite}}};
  });
}

void write_edge_list(const WriteCallback& output, const Matrix& a, char separator, const FileMetadata& metadata) {
  if (is_complex(a.type())) fail("write: an edge list cannot hold complex values");
  // Other programs may reject a comment, so write one only if the edges do not determine the shape and the type.
  const Matrix coo = to_coo(a, EntryOrder::stored);
  if (is_integer(a.type()) || a.nnz() == 0 ||
      ((metadata.declares_shape || metadata.is_bipartite) && !edges_imply_shape(coo)))
    output(format_shape_comment(a.shape(), a.type()));
  if (separator != ' ') {
    output(fmt::format("source{0}target{1}\n", separator,
                       a.type() == Type::none ? "" : fmt::format("{}weight", separator)));
  }
  write_entries(output, coo, 0, separator);
}

}  // namespace sparsa::detail::io
