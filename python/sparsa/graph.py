"""Graph algorithms. Entry (i, j) is an edge from i to j, even if its value is zero.

Each function takes a Matrix, or anything that Matrix accepts, and runs on its device. A result is a NumPy array on the
CPU, and a Vector on other devices. A Matrix caches the structures that a call derives from it, so later calls are
faster.
"""

import math
import operator
from typing import Any

from . import _core
from ._distributed import DistributedMatrix
from ._matrix import borrow_matrix
from ._plan import Plan
from ._vector import export_array


def bfs(A: Any, source: int) -> Any:
    """Returns the minimum number of edges from `source` to each vertex, or -1 for an unreachable vertex."""
    return export_array(borrow_matrix(A)._call_core(_core.bfs, operator.index(source)), fill=-1)


def sssp(A: Any, source: int) -> Any:
    """Returns the shortest-path distance from `source` to each vertex, or infinity for an unreachable vertex.

    The values are the edge weights. They may be negative, but a reachable negative cycle is an error.
    """
    return export_array(borrow_matrix(A)._call_core(_core.sssp, operator.index(source)), fill=math.inf)


def pagerank(A: Any, damping: float = 0.85, tol: float = 1e-10, *, skip_isolated: bool = False) -> Any:
    """Returns the PageRank scores, which sum to 1. The score of a vertex without out-edges is spread over all vertices.

    Args:
        A: The graph, whose values are edge weights; `A.astype(bool)` ignores them. It may also be a Plan, which caches
            its packed transpose, or a DistributedMatrix, for which each rank gets the scores of its local vertices.
        damping: The probability of following an edge.
        tol: Iteration stops once the 1-norm of the change in the scores is below this tolerance.
        skip_isolated: Whether an index that occurs in no edge is excluded, with score 0. This suits the vertex ids of
            an edge list.
    """
    if isinstance(A, DistributedMatrix):
        with A._collective_scope:
            return export_array(A._call_core(_core.DistributedMatrix.pagerank, damping, tol, skip_isolated))
    return export_array(
        (A if isinstance(A, Plan) else borrow_matrix(A))._call_core(_core.pagerank, damping, tol, skip_isolated)
    )


def triangles(A: Any) -> int:
    """Counts the triangles of the simple undirected graph, ignoring edge direction, self-loops and duplicates."""
    return borrow_matrix(A)._call_core(_core.triangles)
