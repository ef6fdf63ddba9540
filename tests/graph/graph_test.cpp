// tests/python checks the graph algorithms against SciPy and NetworkX, on public graphs.
#include <numeric>

#include "support/structures.hpp"
#include "support/vectors.hpp"

namespace sparsa::test {
namespace {

class Graphs : public OnEachDevice {
 protected:
  Matrix make_graph(int64_t vertices, std::vector<Entry> edges) {
    Triplets triplets{{vertices, vertices}, std::move(edges)};
    return to_matrix(triplets, {}, device);
  }

  /// Bellman-Ford: relaxes every edge until no distance changes.
  static Reals compute_distances(const Triplets& graph, int64_t source, bool uses_unit_weights) {
    Reals distances(graph.shape.rows, INFINITY);
    distances[source] = 0;
    for (Reals before; before != distances;) {
      before = distances;
      for (const auto& [from, to, weight] : graph.entries) {
        distances[to] =
            std::min(distances[to], distances[from] + (uses_unit_weights ? 1 : static_cast<double>(weight.real())));
      }
    }
    return distances;
  }

  Random random{1};
  int64_t n = is_quick() ? 200 : 4000;
};
TEST_ON_EACH_DEVICE(Graphs);
TEST_SUITE_LABELS(Graphs, slow_on_oclgrind);

TEST_LABELS(slow_on_pocl);
TEST_P(Graphs, ExplicitZeroIsEdgeAfterAnyConversion) {
  const Matrix a = make_graph(4, {{0, 1, 0}, {1, 2, 5}, {3, 0, 1}});
  for (const Matrix& form : {a, to_csc(a), merged(to_coo(a))}) {
    EXPECT_THAT(graph::sssp(form, 0).to_vector<double>(), ElementsAre(0, 0, 5, INFINITY));
    EXPECT_THAT(graph::bfs(form, 0).to_vector<int32_t>(), ElementsAre(0, 1, 2, -1));
  }
}

TEST_LABELS(kernel_sample);
TEST_P(Graphs, BfsAndSsspFollowEdgeDirectionOnRepeatedCalls) {
  Triplets triplets = generate_power_law({n, n}, 12 * n, random);
  // A potential difference plus a non-negative term can be negative, but creates no negative cycle.
  for (auto& [from, to, weight] : triplets.entries)
    weight = static_cast<double>(static_cast<int64_t>(random() % 20) + from % 11 - to % 11);
  const Matrix a = to_matrix(triplets, {}, device);
  for (const int64_t source : {0, 5, 9}) {
    Reals levels = compute_distances(triplets, source, true);
    std::ranges::replace(levels, HUGE_VAL, -1);
    EXPECT_EQ(to_reals(Vector(graph::bfs(a, source))), levels);
    EXPECT_EQ(graph::sssp(a, source).to_vector<double>(), compute_distances(triplets, source, false));
  }
}

TEST_P(Graphs, SsspHandlesPathAcrossManyBuckets) {
  const int64_t length = device.backend() == Backend::cpu ? 5000 : 40;
  std::vector<Entry> path;
  for (int64_t i = 0; i < length; ++i) path.insert(path.end(), {{i, i + 1, 1}, {i + 1, i, 1}});
  Reals expected(length + 1);
  std::ranges::iota(expected, 0);
  EXPECT_EQ(graph::sssp(make_graph(length + 1, path), 0).to_vector<double>(), expected);
}

TEST_P(Graphs, SsspRejectsOnlyReachableNegativeCycle) {
  // Detection after one round per vertex would take minutes.
  const Matrix a = make_graph(is_quick() ? 7 : 3'000'000,
                              {{0, 1, 1}, {1, 2, 1}, {2, 3, -3}, {3, 1, 1}, {3, 4, 1}, {5, 6, -1}, {6, 5, 1}});
  EXPECT_THROWS_WITH(InvalidArgument, graph::sssp(a, 0), "cycle of negative weight");
  EXPECT_EQ(Vector(graph::sssp(a, 5))[6], -1);
}

TEST_P(Graphs, SsspDetectsNegativeCycleAtLargeDistances) {
  for (const Type type : {Type::float32, Type::float64}) {
    for (const double entry_weight : {1e8, 1e17, 1e30, -1e17}) {
      Triplets edges{{3, 3}, {{0, 1, entry_weight}, {1, 2, 1}, {2, 1, -2}}};
      EXPECT_THROWS_WITH(InvalidArgument, graph::sssp(to_matrix(edges, {type}, device), 0), "cycle of negative weight");
      edges.entries[2].value = -1;
      EXPECT_FLOAT_EQ(Vector(graph::sssp(to_matrix(edges, {type}, device), 0))[1].as<float>(), entry_weight);
    }
  }
}

// In a bucket as wide as the typical weight, each round would relax all later vertices of the path.
TEST_P(Graphs, SsspNarrowsBucketAfterRepeatedRelaxations) {
  const int64_t size = device.backend() == Backend::cpu ? 50'000 : 150;
  std::vector<Entry> edges{{size - 1, 0, INFINITY}};
  for (int64_t i = 1; i < size; ++i) edges.insert(edges.end(), {{i - 1, i, 1}, {0, i, 2.0 * i}, {i, 0, 2.0 * i}});
  Reals expected(size);
  std::ranges::iota(expected, 0);
  EXPECT_EQ(graph::sssp(make_graph(size, edges), 0).to_vector<double>(), expected);
  edges.push_back({size - 1, size - 2, -1});
  EXPECT_EQ(graph::sssp(make_graph(size, edges), 0).to_vector<double>(), expected);
  edges.back().value = -2;
  EXPECT_THROWS_WITH(InvalidArgument, graph::sssp(make_graph(size, edges), 0), "cycle of negative weight");
}

TEST_P(Graphs, PageRankCanSkipIsolatedVertices) {
  const Matrix a = make_graph(5, {{1, 2, 1}, {1, 4, 3}, {2, 4, 7}});
  const auto expected = testing::Pointwise(testing::DoubleNear(1e-10), Reals{0, 16.0 / 65, 18.0 / 65, 0, 31.0 / 65});
  EXPECT_THAT(graph::pagerank(a, {.damping = 0.5, .skips_isolated = true}).to_vector<double>(), expected);
}

TEST_P(Graphs, SsspAcceptsZeroWeightCycleDespiteRounding) {
  const Matrix decimal = make_graph(4, {{0, 1, 0.1}, {1, 2, -0.4}, {2, 3, 0.6}, {3, 1, -0.2}});
  EXPECT_NEAR(Vector(graph::sssp(decimal, 0))[3].as<double>(), 0.3, 1e-15);
  for (int tenths = 1; tenths < (is_quick() ? 2 : 30); ++tenths) {
    const double w = tenths / 10.0;
    const Matrix a = make_graph(4, {{0, 1, 0.8}, {1, 2, 0.2}, {2, 1, -0.2}, {2, 3, w}, {3, 2, -w}});
    EXPECT_THAT(graph::sssp(a, 0).to_vector<double>(),
                testing::Pointwise(testing::DoubleEq(), Reals{0, 0.8, 1, 1 + w}));
  }
}

TEST_P(Graphs, PageRankRedistributesScoreOfDanglingVertices) {
  // With a damping of 1/2, the scores solve r0 = s, r1 = r0/8 + s and r2 = 3 r0/8 + r1/2 + s.
  const Matrix a = make_graph(3, {{0, 1, 1}, {0, 2, 3}, {1, 2, 7}});
  const auto expected = testing::Pointwise(testing::DoubleNear(1e-10), Reals{16.0 / 65, 18.0 / 65, 31.0 / 65});
  EXPECT_THAT(graph::pagerank(a, {.damping = 0.5}).to_vector<double>(), expected);
  EXPECT_THAT(graph::pagerank(plan(a), {.damping = 0.5, .tolerance = is_quick() ? 1e-10 : 1e-300}).to_vector<double>(),
              expected);
}

TEST_P(Graphs, TrianglesIgnoreDirectionLoopsAndDuplicates) {
  EXPECT_EQ(
      graph::triangles(make_graph(5, {{0, 1}, {1, 0}, {1, 2}, {1, 2}, {2, 0, 0}, {2, 2}, {3, 1}, {3, 2}, {4, 3}})), 2);
  EXPECT_EQ(graph::triangles(make_graph(0, {})), 0);
  std::vector<Entry> wheel;
  for (int64_t i = 1; i <= 99; ++i) wheel.insert(wheel.end(), {{i, 0}, {i, i % 99 + 1}});
  EXPECT_EQ(graph::triangles(make_graph(100, wheel)), 99);
}

TEST_P(Graphs, RejectsInvalidArguments) {
  const Matrix a = make_graph(2, {{0, 1, -1}, {0, 1, 2}});
  EXPECT_THROWS_WITH(InvalidArgument, graph::bfs(a, 2), "the source is 2, but the graph has 2 vertices");
  EXPECT_THROWS_WITH(InvalidArgument, graph::sssp(a, -1), "the source is -1");
  EXPECT_THROWS_WITH(InvalidArgument, graph::sssp(make_graph(2, {{0, 1, NAN}}), 0), "nan");
  EXPECT_THROWS_WITH(InvalidArgument, graph::pagerank(a), "must not be negative");
  EXPECT_THROWS_WITH(InvalidArgument, graph::pagerank(make_graph(2, {{0, 1, 1e-310}})), "limits");
  EXPECT_THROWS_WITH(InvalidArgument, graph::pagerank(a, {.damping = 1}), "damping");
  EXPECT_THROWS_WITH(InvalidArgument, graph::triangles(take_rows(a, array({0}))), "square");
}

}  // namespace
}  // namespace sparsa::test
