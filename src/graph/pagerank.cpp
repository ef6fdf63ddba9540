// PageRank by power iteration. The score mass that does not flow along an edge, because of damping or at a dangling
// vertex (one without outgoing edges), is distributed uniformly over all vertices.
#include <cmath>

#include "distributed/distributed_state.hpp"
#include "graph/checks.hpp"
#include "sparsa/algorithms/graph.hpp"
#include "sparsa/products/entrywise.hpp"
#include "sparsa/products/multiply.hpp"
#include "sparsa/products/semiring.hpp"

namespace sparsa::detail::graph_algorithms {
namespace {

Type get_score_type(const Device& device) { return device.info().has_double ? Type::float64 : Type::float32; }

template <class Graph>
void check_pagerank_arguments(const Graph& a, const graph::PageRankOptions& options) {
  get_vertex_count("pagerank", a.shape());
  check_real_weights("pagerank", a.type());
  if (!(options.damping >= 0 && options.damping < 1))
    fail("pagerank: damping must be in [0, 1), got {}", options.damping);
  if (!(options.tolerance > 0)) fail("pagerank: tolerance must be > 0, got {}", options.tolerance);
}

/// Returns each vertex's total outgoing weight, or NaN if one of its weights is negative.
template <class Graph>
Vector sum_out_weights(const Graph& a) {
  const Type type = get_score_type(a.device());
  const auto weight_or_nan = [type](auto weight, auto /*x*/) { return select(weight >= 0, cast(weight, type), NAN); };
  return multiply(a, Vector::filled(a.shape().columns, 1, type, a.device()), {ops::plus, weight_or_nan});
}

/// Returns damping / (total outgoing weight) for each vertex: the fraction of its score that flows along an edge of
/// weight 1. It is 0 for a dangling vertex.
Vector compute_edge_scales(const Vector& out_weights, double damping) {
  if (count(out_weights, [](auto total) { return !isfinite(total) || (total > 0 && isinf(1 / total)); }) > 0) {
    fail(
        "pagerank: the weights must not be negative, NaN or at the limits of their type; to ignore them, pass the "
        "pattern");
  }
  return map([damping](auto total) { return select(total > 0, damping / total, 0); }, out_weights);
}

/// Returns the number of entries in each row.
template <class Graph>
Vector count_row_entries(const Graph& a) {
  const Type type = get_score_type(a.device());
  const auto select_operand = [type](auto /*weight*/, auto x) { return cast(x, type); };
  return multiply(a, Vector::filled(a.shape().columns, 1, type, a.device()), {ops::plus, select_operand});
}

Vector count_row_entries(const DistributedMatrix& a) {
  return Vector(distributed::sum_over_blocks(
      a, [](const distributed::RankBlock& block) { return count_row_entries(std::get<Plan>(block)).array(); }));
}

/// Returns whether each index counts as a vertex: all do, unless `options.skips_isolated` excludes those without edges.
template <class Graph>
Vector flag_vertices(const Graph& a, const Vector& edge_scales, const graph::PageRankOptions& options) {
  if (!options.skips_isolated) return Vector::filled(edge_scales.size(), true, Type::boolean, edge_scales.device());
  const auto has_edge = [](auto out_degree, auto in_degree) { return out_degree + in_degree > 0; };
  return map(has_edge, count_row_entries(a), count_row_entries(transposed(a)));
}

/// Runs the power iteration on `incoming`, the transposed adjacency matrix, and returns this rank's scores.
template <class Graph>
Array run_power_iteration(const Graph& incoming, const Vector& edge_scales, const Vector& is_vertex,
                          const graph::PageRankOptions& options, const Communicator& communicator = {}) {
  const double vertex_count = communicator.sum(static_cast<double>(count(is_vertex, ops::identity)));
  const auto make_uniform_adder = [&](double amount) {
    return [&options, amount](auto inflow, auto is_included) {
      return options.skips_isolated ? select(is_included, inflow + amount, 0) : inflow + amount;
    };
  };
  Vector inflows = Vector::filled(edge_scales.size(), 0, edge_scales.type(), edge_scales.device());
  Vector scores = map(make_uniform_adder(1 / vertex_count), inflows, is_vertex);
  // The L1 change is at most 2 at first, and each iteration multiplies it by at most `damping`. Any change above the
  // tolerance after this many iterations is rounding error.
  const double max_iterations = std::max(0.0, (std::log(options.tolerance) - std::log(2)) / std::log(options.damping));
  for (std::int64_t iteration = 0; vertex_count > 0 && static_cast<double>(iteration) <= max_iterations; ++iteration) {
    multiply(incoming, map(ops::times, scores, edge_scales).array(), inflows.array());
    const auto add_teleport_mass =
        make_uniform_adder((1 - communicator.sum(reduce(inflows, ops::plus).as<double>())) / vertex_count);
    const auto absolute_change = [&](auto score, auto inflow, auto is_included) {
      return abs(add_teleport_mass(inflow, is_included) - score);
    };
    const double change =
        communicator.sum(reduce(absolute_change, {scores, inflows, is_vertex}, ops::plus).template as<double>());
    scores = map(add_teleport_mass, inflows, is_vertex);
    if (options.progress) options.progress(iteration + 1, change);
    if (change < options.tolerance) break;
  }
  return scores.array();
}

}  // namespace
}  // namespace sparsa::detail::graph_algorithms

namespace sparsa::graph {

Array pagerank(const Matrix& a, const PageRankOptions& options) {
  using namespace detail::graph_algorithms;
  check_pagerank_arguments(a, options);
  const Vector edge_scales = compute_edge_scales(sum_out_weights(a), options.damping);
  const Matrix weights =
      is_integer(a.type()) && edge_scales.type() == Type::float32 ? with_value_type(a, Type::float32) : a;
  return run_power_iteration(plan(transposed(weights), edge_scales.type()), edge_scales,
                             flag_vertices(a, edge_scales, options), options);
}

Array pagerank(const Plan& a, const PageRankOptions& options) {
  using namespace detail::graph_algorithms;
  check_pagerank_arguments(a, options);
  const Vector edge_scales = compute_edge_scales(sum_out_weights(a), options.damping);
  return run_power_iteration(transposed(a), edge_scales, flag_vertices(a, edge_scales, options), options);
}

Array pagerank(const DistributedMatrix& a, const PageRankOptions& options) {
  using namespace detail::distributed;
  using namespace detail::graph_algorithms;
  const Communicator& communicator = a.communicator();
  return communicator.together([&] {
    check_pagerank_arguments(a, options);
    if (!std::holds_alternative<Plan>(a.state().diagonal))
      detail::fail("pagerank: the DistributedMatrix must be made from a Matrix, not from blocks");
    if (a.own_rows().size != a.own_columns().size) {
      detail::fail("pagerank: each rank must own as many columns as rows, got {} columns and {} rows",
                   a.own_columns().size, a.own_rows().size);
    }
    const std::array settings{options.damping, options.tolerance, static_cast<double>(options.skips_isolated),
                              static_cast<double>(get_score_type(a.device()))};
    if (communicator.all(settings)[0] != settings) {
      detail::fail(
          "pagerank: the options differ from rank 0's, or only one of the two ranks' devices supports float64");
    }
    const Vector out_weights(
        sum_over_blocks(a, [](const RankBlock& block) { return sum_out_weights(std::get<Plan>(block)).array(); }));
    const Vector edge_scales = compute_edge_scales(out_weights, options.damping);
    return run_power_iteration(transposed(a), edge_scales, flag_vertices(a, edge_scales, options), options,
                               communicator);
  });
}

}  // namespace sparsa::graph
