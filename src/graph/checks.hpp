// Argument checks shared by the graph algorithms. Each throws InvalidArgument with a message that names `algorithm`.
#pragma once

#include "core/fail.hpp"
#include "sparsa/core/type.hpp"

namespace sparsa::detail::graph_algorithms {

/// Returns the vertex count of an adjacency matrix, which must be square.
inline std::int64_t get_vertex_count(std::string_view algorithm, Shape shape) {
  if (shape.rows != shape.columns) {
    fail("{}: the adjacency matrix must be square, got {} x {}", algorithm, shape.rows, shape.columns);
  }
  return shape.rows;
}

inline void check_source_vertex(std::string_view algorithm, std::int64_t source, std::int64_t vertices) {
  if (source < 0 || source >= vertices) {
    fail("{}: the source is {}, but the graph has {} vertices, numbered from 0", algorithm, source, vertices);
  }
}

inline void check_real_weights(std::string_view algorithm, Type type) {
  if (is_complex(type)) fail("{}: the weights must be real, got {}", algorithm, name_of(type));
}

}  // namespace sparsa::detail::graph_algorithms
