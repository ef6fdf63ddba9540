// The METIS graph format: a header "vertices edges [format [constraints]]", and then one line per vertex with its
// one-based neighbors. The three digits of `format` flag vertex sizes, vertex weights and edge weights.
#include "io/graphs/weight_type.hpp"
#include "io/text/numbers.hpp"
#include "io/text/parse_lines.hpp"
#include "io/text/write_lines.hpp"

namespace sparsa::detail::io {
namespace {

constexpr char comment_character = '%';

/// The header fields, and the LineParser format for the vertex lines. A blank line is a vertex without neighbors.
struct MetisFormat {
  void parse_header(TextCursor& cursor) {
    max_record_count = parse_count(cursor, "header's number of vertices");
    edge_count = parse_count(cursor, "header's number of edges");
    const int64_t format =
        cursor.is_at_line_end_or_comment(comment_character) ? 0 : parse_count(cursor, "header's format");
    if (format > 111 || format % 10 > 1 || format / 10 % 10 > 1) {
      fail<LineParseError>("the header's format is {}, but must be up to three digits of 0 or 1", format);
    }
    const int64_t constraint_count =
        cursor.is_at_line_end_or_comment(comment_character) ? 1 : parse_count(cursor, "header's number of constraints");
    if (!cursor.is_at_line_end_or_comment(comment_character))
      fail<LineParseError>("the header has the extra token {}", quote_excerpt(cursor.read_token()));
    has_edge_weights = format % 10 == 1;
    vertex_attribute_count = format / 100 + format / 10 % 10 * std::clamp<int64_t>(constraint_count, 1, INT32_MAX);
  }

  static bool should_skip_line(TextCursor& cursor) { return cursor.peek() == comment_character; }
  static bool is_allowed_after_last_record(TextCursor& cursor) {
    return cursor.is_at_line_end_or_comment(comment_character);
  }
  [[nodiscard]] std::string describe_excess_records() const {
    return fmt::format("there are more vertices than the {} of the header; a blank line counts as one",
                       max_record_count);
  }

  template <class T>
  void parse(TextCursor& cursor, ParsedChunk<T>& chunk) const {
    if (is_allowed_after_last_record(cursor)) return;
    for (int64_t i = 0; i < vertex_attribute_count; ++i) parse_number<double>(cursor, "vertex's size or weight");
    while (!cursor.is_at_line_end_or_comment(comment_character)) {
      chunk.add(chunk.record_count, parse_one_based_index(cursor, "neighbor", max_record_count));
      if (has_edge_weights) chunk.values.push_back(parse_number<T>(cursor, "edge's weight"));
    }
  }

  template <class T>
  static void commit_chunk(ParsedChunk<T>& chunk, int64_t preceding_vertex_count) {
    for (int64_t& row : chunk.rows) row += preceding_vertex_count;
    chunk.max_index = std::max(chunk.max_index, preceding_vertex_count + chunk.record_count);
  }

  int64_t max_record_count = 0;
  int64_t edge_count = 0;
  int64_t vertex_attribute_count = 0;  ///< The size and weights that precede the neighbors in each line.
  bool has_edge_weights = false;
};

}  // namespace

ParsedEntries parse_metis(ByteSource& source, const ReadOptions& options, const BatchConsumer& consume_batch) {
  LineReader reader(source);
  MetisFormat graph;
  std::string_view rest;
  const int64_t header_line = reader.read_header(rest, "the header is missing", [&](TextCursor& cursor) {
    if (cursor.is_at_line_end_or_comment(comment_character)) return false;
    graph.parse_header(cursor);
    return true;
  });
  const Type type = choose_weight_type(reader, rest, comment_character, options);
  return dispatch(TypeList<int64_t, double>{}, type, [&]<class T>() {
    LineParser<T, MetisFormat> parser(reader, graph, graph.has_edge_weights ? type : Type::none, header_line);
    parser.run(rest, consume_batch);
    // Editors strip trailing blank lines, so trailing vertices may be missing as long as the edge count matches.
    const int64_t neighbor_count = parser.consumed_entry_count + parser.entries.size();
    if (neighbor_count % 2 != 0 || neighbor_count / 2 != graph.edge_count) {
      reader.fail_at(
          parser.line_count,
          fmt::format("{} vertices list {} neighbors, but the header (line {}) declares {} vertices "
                      "and {} edges, each listed from both ends",
                      parser.record_count, neighbor_count, header_line, graph.max_record_count, graph.edge_count));
    }
    return ParsedEntries{parser.entries, {{graph.max_record_count, graph.max_record_count}, Symmetry::both_listed}};
  });
}

void write_metis(const WriteCallback& output, const Matrix& a) {
  const auto [rows, columns] = a.shape();
  if (rows != columns) fail("write: a METIS graph must be square, got {} x {}", rows, columns);
  const Matrix csr = to_csr(with_value_type(a, a.type() == Type::none ? Type::none : Type::int64), Ids::drop);
  if (const auto edge = find_asymmetric_entry(csr)) {
    fail("write: a METIS graph must be symmetric, but entry ({}, {}) has no equal transposed entry", edge->first,
         edge->second);
  }
  if (upper_triangle(csr, 1, Ids::drop).nnz() * 2 != csr.nnz())
    fail("write: a METIS graph must not have diagonal entries");

  if (csr.nnz() == 0) fail("write: a METIS graph must have at least one edge");
  if (const int64_t duplicate_count = csr.nnz() - merged(with_value_type(csr, Type::none), Ids::drop).nnz();
      duplicate_count > 0) {
    fail("write: a METIS graph must not have duplicate edges, but {} entries repeat others; merge them first",
         duplicate_count);
  }
  const bool has_weights = csr.type() != Type::none;
  const HostIndices weights(csr.values());
  for (int64_t i = 0; has_weights && i < csr.nnz(); ++i) {
    if (weights[i] <= 0)
      fail("write: a METIS graph must have positive weights, got {}; to omit them, write the pattern", weights[i]);
  }
  output(fmt::format("{} {}{}\n", rows, csr.nnz() / 2, has_weights ? " 1" : ""));
  const HostIndices offsets(csr.offsets());
  const HostIndices neighbors(csr.columns());
  write_lines(output, rows, [&](fmt::memory_buffer& text, int64_t vertex) {
    for (int64_t i = offsets[vertex]; i < offsets[vertex + 1]; ++i) {
      if (i > offsets[vertex]) text.push_back(' ');
      append_number(text, neighbors[i] + 1);
      if (!has_weights) continue;
      text.push_back(' ');
      append_number(text, weights[i]);
    }
  });
}

}  // namespace sparsa::detail::io
