// The graphs of the DIMACS challenges. Lines that start with c are comments, and vertices count from 1.
//
//   p sp <vertices> <edges>     or max; then a line "a <source> <target> <weight>" for each directed edge
//   p edge <vertices> <edges>   or col; then "e <u> <v>" for each undirected edge. PACE's formats omit the e.
#include "io/graphs/weight_type.hpp"
#include "io/text/numbers.hpp"
#include "io/text/parse_lines.hpp"
#include "io/text/write_lines.hpp"

namespace sparsa::detail::io {
namespace {

struct DimacsProblem {
  int64_t vertex_count = 0;
  int64_t edge_count = 0;
  bool is_directed = false;
};

DimacsProblem parse_problem_line(TextCursor& cursor) {
  if (const std::string_view first = cursor.read_token(); first != "p") {
    fail<LineParseError>("a DIMACS file starts with a line such as \"p sp 3 2\", not with {}", quote_excerpt(first));
  }
  const std::string_view kind = cursor.read_token();
  if (kind == "min" || kind == "asn" || kind == "cnf" || kind == "aux")
    fail<LineParseError>("the problem {} is not supported; expected a graph problem such as sp, max, edge or col",
                         quote_excerpt(kind));
  const int64_t vertex_count = parse_count(cursor, "problem line's number of vertices");
  return {vertex_count, parse_count(cursor, "problem line's number of edges"), kind == "sp" || kind == "max"};
}

/// The LineParser format for the edge lines.
template <class T>
struct DimacsFormat {
  /// Skips comments, and the "n" lines that describe a vertex, such as the source of a flow.
  static bool should_skip_line(TextCursor& cursor) {
    return cursor.is_at_line_end_or_comment('c') || cursor.peek() == 'n';
  }
  static bool is_allowed_after_last_record(TextCursor& /*cursor*/) { return false; }
  [[nodiscard]] std::string describe_excess_records() const {
    return fmt::format("there are more edges than the {} of the problem line", max_record_count);
  }

  void parse(TextCursor& cursor, ParsedChunk<T>& chunk) const {
    if (cursor.peek() == (problem.is_directed ? 'a' : 'e')) cursor.read_token();
    const int64_t source = parse_one_based_index(cursor, "source", problem.vertex_count);
    chunk.add(source, parse_one_based_index(cursor, "target", problem.vertex_count));
    if (problem.is_directed) chunk.values.push_back(parse_number<T>(cursor, "weight"));
    if (!cursor.is_at_line_end_or_comment('c'))
      fail<LineParseError>("{} follows a complete edge", quote_excerpt(cursor.read_token()));
  }

  static void commit_chunk(const ParsedChunk<T>& /*chunk*/, int64_t /*preceding_record_count*/) {}

  DimacsProblem problem;
  int64_t max_record_count = problem.edge_count;
};

}  // namespace

bool has_dimacs_prefix(std::string_view head) {
  const std::string text = std::string(head) + '\n';
  int comment_count = 0;
  for (TextCursor cursor(text); !cursor.at_end(); cursor.advance_line()) {
    const std::string_view first = cursor.read_token();
    if (first == "c") ++comment_count;
    if (first == "c" || first.empty()) continue;
    if (first != "p") return false;
    cursor.read_token();
    return parse_leading_digits(std::string(cursor.read_token()).append(8, ' ')).second > 0 ||
           cursor.rest().size() == 1;
  }
  return comment_count > 0;
}

ParsedEntries parse_dimacs(ByteSource& source, const ReadOptions& options, const BatchConsumer& consume_batch) {
  LineReader reader(source);
  DimacsProblem problem;
  std::string_view rest;
  const int64_t problem_line = reader.read_header(rest, "the problem line is missing", [&](TextCursor& cursor) {
    if (cursor.is_at_line_end_or_comment('c')) return false;
    problem = parse_problem_line(cursor);
    return true;
  });
  const Type type = choose_weight_type(reader, rest, 'c', options);
  return dispatch(TypeList<int64_t, double>{}, type, [&]<class T>() {
    DimacsFormat<T> format{problem};
    LineParser<T, DimacsFormat<T>> parser(reader, format, problem.is_directed ? type : Type::none, problem_line);
    parser.run(rest, consume_batch);
    if (parser.record_count != problem.edge_count) {
      reader.fail_at(parser.line_count,
                     fmt::format("the file ends after {} edges, but the problem line (line {}) declares {}",
                                 parser.record_count, problem_line, problem.edge_count));
    }
    return ParsedEntries{
        parser.entries,
        {{problem.vertex_count, problem.vertex_count}, problem.is_directed ? Symmetry::none : Symmetry::undirected}};
  });
}

void write_dimacs(const WriteCallback& output, const Matrix& a) {
  const auto [rows, columns] = a.shape();
  if (rows != columns) fail("write: a DIMACS graph must be square, got {} x {}", rows, columns);
  if (is_complex(a.type())) fail("write: a DIMACS graph cannot hold complex values");
  output(fmt::format("p sp {} {}\n", rows, a.nnz()));
  write_entries(output, a.type() == Type::none ? with_value_type(a, Type::int32) : a, 1, ' ', "a ");
}

}  // namespace sparsa::detail::io
