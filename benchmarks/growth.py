"""Graph operations on inputs that make a naive algorithm quadratic. Ten times the size should take ten times as long.

python benchmarks/growth.py [--device cuda] [--vertices 100000]
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse
import sparsa
from measure import measure_seconds
from numpy.typing import NDArray
from scipy.sparse import csgraph

Job = Callable[[], object]


def make_undirected(sources: NDArray[np.int64], targets: NDArray[np.int64], weights: object) -> scipy.sparse.csr_array:
    size = max(sources.max(), targets.max()) + 1
    half = scipy.sparse.coo_array(
        (np.broadcast_to(np.asarray(weights, float), len(sources)), (sources, targets)), (size, size)
    )
    return (half + half.T).tocsr()


def prepare_sssp(graph: scipy.sparse.csr_array, device: str) -> Job:
    job = partial(sparsa.graph.sssp, sparsa.Matrix(graph, device), 0)
    np.testing.assert_allclose(job(), csgraph.dijkstra(graph, indices=0))
    return job


def prepare_path_with_shortcuts(size: int, device: str) -> Job:
    """A path of unit weights, and an edge of weight 2 i from its start to each vertex i."""
    i = np.arange(2, size)
    return prepare_sssp(make_undirected(np.r_[0, i - 1, 0 * i], np.r_[1, i, i], np.r_[1, i * 0 + 1, 2 * i]), device)


def prepare_grid(size: int, device: str, first_weight: float = 1) -> Job:
    side = int(size**0.5)
    ids = np.arange(side * side).reshape(side, side)
    sources, targets = np.r_[ids[1:].ravel(), ids[:, 1:].ravel()], np.r_[ids[:-1].ravel(), ids[:, :-1].ravel()]
    weights = np.r_[first_weight, np.random.default_rng(1).random(len(sources) - 1)]
    return prepare_sssp(make_undirected(sources, targets, weights), device)


def prepare_masked_product(size: int, device: str, is_wheel: bool = False) -> Job:
    """A star graph, or a wheel graph if `is_wheel`."""
    i = np.arange(1, size)
    sources, targets = (np.r_[i, i], np.r_[0 * i, i % (size - 1) + 1]) if is_wheel else (i, 0 * i)
    A = sparsa.Matrix(make_undirected(sources, targets, 1), device)
    job = partial(sparsa.multiply, A, A, mask=A)
    assert sparsa.reduce(job()) == (6 * (size - 1) if is_wheel else 0)
    return job


JOBS: dict[str, Callable[[int, str], Job]] = {
    "sssp, path with shortcuts": prepare_path_with_shortcuts,
    "sssp, grid": prepare_grid,
    "sssp, grid with an infinite weight": partial(prepare_grid, first_weight=np.inf),
    "masked product, star": prepare_masked_product,
    "masked product, wheel": partial(prepare_masked_product, is_wheel=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--vertices", type=int, default=100_000)
    options = parser.parse_args()
    sizes, synchronize = (options.vertices // 10, options.vertices), partial(sparsa.synchronize, options.device)
    print(f"{'ms at this many vertices':36}{sizes[0]:10}{sizes[1]:10}")
    for name, prepare in JOBS.items():
        times = [1e3 * measure_seconds(prepare(size, options.device), synchronize) for size in sizes]
        print(f"{name:36}{times[0]:10.1f}{times[1]:10.1f}")


if __name__ == "__main__":
    main()
