// Level-synchronous breadth-first search. Each masked product advances the frontier by one edge, to the vertices that
// have no level yet.
#include "graph/checks.hpp"
#include "sparsa/algorithms/graph.hpp"
#include "sparsa/products/semiring.hpp"

namespace sparsa::graph {

Array bfs(const Matrix& a, std::int64_t source) {
  using namespace detail::graph_algorithms;
  const std::int64_t vertex_count = get_vertex_count("bfs", a.shape());
  check_source_vertex("bfs", source, vertex_count);
  const Matrix incoming = transposed(a);
  const Semiring or_second_semiring = semirings::or_second();

  Vector levels = Vector::filled(vertex_count, -1, Type::int32, a.device());
  const std::optional<Mask> unvisited = Mask(levels, [](auto level) { return level < 0; });
  Vector frontier = Vector::single(vertex_count, source, true, false, Type::boolean, a.device());
  assign(levels, 0, frontier);
  for (std::int64_t level = 1; count(frontier) > 0; ++level) {
    frontier = multiply(incoming, frontier, or_second_semiring, unvisited);
    assign(levels, level, frontier);
  }
  return levels.array();
}

}  // namespace sparsa::graph
