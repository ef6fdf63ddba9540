// Single-source shortest paths by Bellman-Ford, with distance buckets as in delta-stepping. Each min-plus product
// relaxes the outgoing edges of the vertices whose distance just decreased. Vertices beyond the current bucket are
// deferred until all within it are settled; otherwise most distances in a graph of large diameter would be updated
// hundreds of times.
#include <algorithm>
#include <bit>
#include <cmath>

#include "device/primitives/primitives.hpp"
#include "expressions/loop.hpp"
#include "graph/checks.hpp"
#include "sparsa/algorithms/graph.hpp"
#include "sparsa/products/entrywise.hpp"
#include "sparsa/products/semiring.hpp"

namespace sparsa::detail::graph_algorithms {
namespace {

/// Returns the rounding error of a + b, exact minus computed, by Knuth's TwoSum.
Expression compute_sum_error(const Expression& a, const Expression& b) {
  const Expression b_virtual = (a + b) - a;
  return (a - ((a + b) - b_virtual)) + (b - b_virtual);
}

/// Returns a + b, rounded up. With rounding to nearest, a distance could decrease on every pass around a zero-weight
/// cycle.
Expression add_rounding_up(const Expression& a, const Expression& b, double epsilon) {
  const Expression sum = a + b;
  return select(compute_sum_error(a, b) > 0, sum + abs(sum) * epsilon, sum);
}

/// Returns 16 times the median of a sample of the positive, finite weights; the median is robust to outliers. If over
/// 1/16 of the sample is negative, settled buckets would keep reopening, so it returns infinity: a single bucket.
double estimate_bucket_width(const Array& weights) {
  const std::int64_t step = weights.size() / 1024 + 1;
  const Array sample = weights.slice(0, divide_up(weights.size(), step), step).copy(Device());
  std::vector<double> sampled = converted(sample, Type::float64).to_vector<double>();
  if (16 * std::ranges::count_if(sampled, [](double weight) { return weight < 0; }) > sample.size()) return HUGE_VAL;
  std::erase_if(sampled, [](double weight) { return weight <= 0 || std::isinf(weight); });
  if (sampled.empty()) return HUGE_VAL;
  std::ranges::sort(sampled);
  return 16 * sampled[sampled.size() / 2];
}

/// Thrown by a search that finds a cycle of negative weight.
struct NegativeCycle : std::exception {};

/// One bucketed search from `source`, with an adaptive bucket width.
class ShortestPathSearch {
 public:
  ShortestPathSearch(const Matrix& a, std::int64_t source, bool has_negative_edges)
      : incoming_(transposed(a)),
        has_negative_edges_(has_negative_edges),
        frontier_(Vector::single(a.shape().rows, source, 0, HUGE_VAL,
                                 a.type() == Type::float32 ? Type::float32 : Type::float64, a.device())),
        distances_(frontier_.to_dense()) {}

  /// Returns the distances. Throws NegativeCycle for a negative cycle, unless its weight is lost in rounding.
  Vector run() {
    const std::int64_t vertex_count = distances_.size();
    double min_width = estimate_bucket_width(incoming_.values());
    double width = min_width;
    for (double lower = 0;;) {
      const double upper = lower + width;
      const std::int64_t visits = relax_bucket(lower, upper);
      if (count(frontier_) > 0) {
        // The bucket is too wide: its vertices are being relaxed repeatedly. No unsettled distance is below the
        // frontier's minimum, so a narrower bucket starts there.
        const double old_lower = std::exchange(lower, reduce(frontier_, ops::minimum).as<double>());
        const auto keep_in_bucket = [upper, lower](auto distance) {
          return select(distance <= upper, distance, lower);
        };
        const double distance_range =
            reduce(keep_in_bucket, {distances_}, ops::maximum).as<double>() - std::min(old_lower, lower);
        if (distance_range > 0) width = min_width = std::min(width, distance_range) / 4;
        // A negative cycle is detected only within one call of relax_bucket.
        if (has_negative_edges_) max_visits_per_vertex_ *= 2;
      } else {
        // Starting a bucket costs a pass over all vertices, so the width grows while buckets hold few of them.
        width = visits < vertex_count / 128 ? 2 * width : std::max(width / 2, min_width);
        const auto keep_beyond_bucket = [upper](auto distance) { return select(distance > upper, distance, HUGE_VAL); };
        lower = reduce(keep_beyond_bucket, {distances_}, ops::minimum).as<double>();
        if (lower == HUGE_VAL) return distances_;
      }
      frontier_ = filter(distances_, is_between(lower, lower + width));
    }
  }

 private:
  static Function is_between(double lower, double upper) {
    return [lower, upper](auto distance) { return distance >= lower && distance <= upper; };
  }

  /// Relaxes edges until no distance up to `upper` changes, and returns the number of vertex visits. It stops early,
  /// leaving a nonempty frontier, once the visits exceed `max_visits_per_vertex_` times the number of vertices with a
  /// distance from `lower` to `upper`.
  std::int64_t relax_bucket(double lower, double upper) {
    const Function plus_rounding_up = [epsilon = machine_epsilon(distances_.type())](auto weight, auto distance) {
      return add_rounding_up(distance, weight, epsilon);
    };
    const Semiring min_plus{ops::minimum, has_negative_edges_ ? plus_rounding_up : ops::plus};
    const Function is_in_bucket = [upper](auto distance) { return distance <= upper; };
    Vector checkpoint = frontier_;
    std::int64_t visits = 0;
    std::int64_t next_check = upper < HUGE_VAL ? distances_.size() / 2 + 1024 : INT64_MAX;
    for (std::uint64_t round = 1; count(frontier_) > 0; ++round) {
      if (visits > next_check) {
        if (visits / max_visits_per_vertex_ > count(distances_, is_between(lower, upper))) break;
        next_check = 2 * visits;
      }
      visits += count(frontier_);
      const Vector candidates = multiply(incoming_, frontier_, min_plus);
      frontier_ = filter(update(distances_, candidates, ops::minimum).values, is_in_bucket);

      // Every decrease since `checkpoint` was the frontier came along a path from one of its vertices. If all of those
      // vertices have decreased too, these paths contain a negative cycle. This test detects it long before the classic
      // test at round n would.
      if (has_negative_edges_ && std::has_single_bit(round)) {
        if (count(intersection_of(checkpoint, distances_, std::equal_to<>())) == 0) throw NegativeCycle();
        checkpoint = frontier_;
      }
    }
    return visits;
  }

  Matrix incoming_;
  bool has_negative_edges_;
  std::int64_t max_visits_per_vertex_ = 8;
  Vector frontier_;
  Vector distances_;
};

/// Returns the weights in `type`, each increased by its own rounding error bound. A cycle that is negative only because
/// its weights were rounded, such as 0.6 - 0.4 - 0.2, is then non-negative.
Matrix add_rounding_margin(const Matrix& a, Type type) {
  const double margin = machine_epsilon(a.type());
  return map([=](auto weight) { return cast(weight, type) + abs(cast(weight, type)) * margin; }, a);
}

/// Throws NegativeCycle for a negative cycle whose weight was lost in rounding because the distances on it are much
/// larger. It repeats the search with weights that have the same negative cycles but give small distances.
void check_for_small_negative_cycles(const Matrix& a, std::int64_t source, Vector distances) {
  const Type type = a.device().info().has_double ? Type::float64 : Type::float32;
  Matrix weights = add_rounding_margin(a, type);

  // An edge whose weight exceeds the magnitude of all negative weights combined is on no negative cycle, so its weight
  // can be capped.
  const Vector values(weights.values());
  const double cap = -2 * reduce([](auto weight) { return min(weight, 0); }, {values}, ops::plus).as<double>();
  const Function exceeds_cap = [cap](auto weight) { return weight > cap && isfinite(weight); };
  if (count(values, exceeds_cap) > 0) {
    weights = map([&](auto weight) { return select(exceeds_cap(weight), cap, weight); }, weights);
    distances = ShortestPathSearch(weights, source, true).run();
  }

  // Adding distance[i] - distance[j] to each edge (i, j), as in Johnson's algorithm, preserves the weight of every
  // cycle. A reduced weight can be negative only through rounding error in the distances.
  const Matrix edges = to_coo(a, EntryOrder::stored, Ids::drop);
  const auto load_distance = [&](const Array& vertices) {
    return cast(load(distances.array(), load(vertices, item())), type);
  };
  const Expression source_distance = load_distance(edges.rows());
  const Expression negated_target_distance = -load_distance(edges.columns());
  const Expression shifted =
      add_rounding_up(load(weights.values(), item()), source_distance + negated_target_distance, machine_epsilon(type));
  const Expression reduced =
      add_rounding_up(shifted, compute_sum_error(source_distance, negated_target_distance), machine_epsilon(type));
  weights = a.with_values(tabulate(select(isfinite(reduced), reduced, HUGE_VAL), a.nnz(), a.device()));
  if (reduce(weights, ops::minimum).as<double>() < 0) ShortestPathSearch(weights, source, true).run();
}

Vector search_with_negative_edges(const Matrix& a, std::int64_t source) {
  const auto search = [&] {
    try {
      return ShortestPathSearch(a, source, true).run();
    } catch (const NegativeCycle&) {
      if (is_integer(a.type())) throw;
      return ShortestPathSearch(add_rounding_margin(a, a.type()), source, true).run();
    }
  };
  try {
    Vector distances = search();
    check_for_small_negative_cycles(a, source, distances);
    return distances;
  } catch (const NegativeCycle&) {
    fail("sssp: a cycle of negative weight is reachable from source vertex {}", source);
  }
}

}  // namespace
}  // namespace sparsa::detail::graph_algorithms

namespace sparsa::graph {

Array sssp(const Matrix& a, std::int64_t source) {
  using namespace detail::graph_algorithms;
  check_source_vertex("sssp", source, get_vertex_count("sssp", a.shape()));
  check_real_weights("sssp", a.type());
  if (a.type() == Type::none) {
    return map([](auto level) { return select(level < 0, HUGE_VAL, level); }, Vector(bfs(a, source))).array();
  }
  const auto min_weight = reduce(a, ops::minimum).as<double>();
  if (!(min_weight > -HUGE_VAL)) detail::fail("sssp: edge weights must not be NaN or -infinity, got {}", min_weight);
  return (min_weight < 0 ? search_with_negative_edges(a, source) : ShortestPathSearch(a, source, false).run()).array();
}

}  // namespace sparsa::graph
