// The layout of an edge list (separator, column roles, direction), inferred from its first lines and from ReadOptions.
#pragma once

#include <optional>

#include "io/text/line_reader.hpp"
#include "sparsa/io/files.hpp"

namespace sparsa::detail::io {

struct EdgeLayout {
  enum class Direction : std::uint8_t {
    directed,
    undirected,             ///< An edge may be listed in one direction or in both.
    undirected_multigraph,  ///< Each line is a separate edge, stored in both directions.
  };

  char separator = ' ';  ///< See CellSplitter.
  char decimal_separator = '.';

  /// The maximum number of cells in a row, which is also the minimum if the separator is ' '. 0 allows any number.
  int cell_count = 0;

  /// The index of each column, or -1 if it is absent.
  int source = 0;
  int target = 1;
  int weight = -1;
  int edge_type = -1;  ///< Gephi's Type column, which holds "Directed" or "Undirected".

  /// Whether a row without a weight has the weight 1. If no row has one, the result is a pattern.
  bool is_weight_optional = false;

  /// If it is not empty, the weight column holds NetworkX's dictionaries, and this is the weight's key.
  std::string weight_key;

  Direction direction = Direction::directed;
  bool is_bipartite = false;

  /// The shape and the weight type that a shape comment declares (see shape_comment.hpp).
  std::optional<Shape> shape;
  std::optional<Type> type;

  int64_t preceding_line_count = 0;  ///< The number of lines before the first row.
};

/// Reads the comments, titles and header, and sets `rest` to the text that follows them in the reader's current block.
/// Throws FileError if they and `options.columns` do not determine the layout.
EdgeLayout read_edge_layout(LineReader& reader, std::string_view& rest, const ReadOptions& options);

}  // namespace sparsa::detail::io
