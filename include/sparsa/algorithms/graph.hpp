// Graph algorithms on an adjacency matrix: entry (i, j) is an edge from i to j, even if its value is zero. They run on
// the matrix's device, and throw InvalidArgument if the matrix is not square.
#pragma once

#include <functional>

#include "sparsa/algorithms/distributed.hpp"
#include "sparsa/formats/matrix.hpp"
#include "sparsa/products/plan.hpp"

namespace sparsa::graph {

/// Breadth-first search. Returns each vertex's hop count from `source` as int32, or -1 if it is unreachable.
/// @throws InvalidArgument if `source` is out of range.
Array bfs(const Matrix& a, std::int64_t source);

/// Single-source shortest paths, with the values as edge weights, which may be negative. Returns each vertex's distance
/// from `source`, or infinity if it is unreachable. The result is float32 for float32 weights, and otherwise float64.
/// @throws InvalidArgument if `source` is out of range, a weight is complex, NaN or -infinity, or a negative cycle is
///   reachable from `source`.
Array sssp(const Matrix& a, std::int64_t source);

struct PageRankOptions {
  /// The probability of following an edge, in [0, 1).
  double damping = 0.85;

  /// The iteration stops once the L1 norm of the change in the scores is below this value, which must be > 0.
  double tolerance = 1e-10;

  /// Called after each iteration with the iteration count and the L1 change. It may throw to cancel.
  std::function<void(std::int64_t, double)> progress = {};

  /// Whether to exclude indices that occur in no edge, such as the unused ids of an edge list. Their score is then 0.
  bool skips_isolated = false;
};

/// Returns PageRank scores that sum to 1, in float64 if the device supports it. The values are edge weights. The score
/// of a vertex without outgoing edges is distributed uniformly. A Plan caches its packed transpose for later calls.
/// @throws InvalidArgument if an option is out of range, or a weight is complex, negative or not finite.
Array pagerank(const Matrix& a, const PageRankOptions& options = {});
Array pagerank(const Plan& a, const PageRankOptions& options = {});

/// Collective PageRank. Returns the scores of the vertices that this rank owns.
/// @throws InvalidArgument also if `a` was not constructed from a Matrix, a rank's row and column counts differ, or the
///   ranks pass different options.
Array pagerank(const DistributedMatrix& a, const PageRankOptions& options = {});

/// Counts the triangles of the simple undirected graph: edge direction, self-loops and duplicates are ignored.
std::int64_t triangles(const Matrix& a);

}  // namespace sparsa::graph
