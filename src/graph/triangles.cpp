// Triangle counting by masked SpGEMM. Let U have each edge directed to its higher-numbered vertex. A triangle is then a
// path of two edges whose endpoints are joined by a third, so the count is the sum of U U masked by U.
#include "graph/checks.hpp"
#include "sparsa/algorithms/graph.hpp"
#include "sparsa/products/entrywise.hpp"
#include "sparsa/products/semiring.hpp"

namespace sparsa::detail::graph_algorithms {
namespace {

/// Returns the strict upper triangle of the symmetrized pattern of `edges`.
Matrix orient_edges_upward(const Matrix& edges) {
  return union_of(upper_triangle(edges, 1, Ids::drop), transposed(lower_triangle(edges, -1, Ids::drop)), ops::first);
}

}  // namespace
}  // namespace sparsa::detail::graph_algorithms

namespace sparsa::graph {

std::int64_t triangles(const Matrix& a) {
  using namespace detail::graph_algorithms;
  get_vertex_count("triangles", a.shape());
  Matrix upper = orient_edges_upward(with_value_type(a, Type::none));

  // Long rows generate many paths. Sorting the vertices by ascending degree keeps every row short.
  const Vector out_degrees = reduce_rows(upper, ops::plus);
  if (count(out_degrees, [](auto degree) { return degree > 64; }) > 0) {
    const Array order = ascending_order(map(ops::plus, out_degrees, reduce_columns(upper, ops::plus)));
    upper = orient_edges_upward(permuted(upper, order, order, Ids::drop));
  }
  return reduce(multiply(upper, upper, semirings::plus_one(), upper), ops::plus).as<std::int64_t>();
}

}  // namespace sparsa::graph
