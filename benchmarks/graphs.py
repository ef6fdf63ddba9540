"""The graph algorithms versus SuiteSparse:GraphBLAS on the CPU, or on a GPU versus cuSPARSE where it applies.

    python benchmarks/graphs.py [NAME...] [--device cuda] [--scale 1] [--seed 1]

Both sides keep the transpose from call to call, and Sparsa's PageRank its plan. Every result is checked.
The CPU's peer is the pip package suitesparse-graphblas, version 10 or later.
"""

import importlib
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sparsa
from measure import check_close, measure_microseconds, measure_seconds
from scipy.sparse import csgraph
from yardstick import load_workloads, make_workload_parser, print_row

TOLERANCE = 1e-7


class Benchmark:
    def __init__(self, name: str, a: Any, device: str) -> None:
        self.name, self.a, self.synchronize = name, a, partial(sparsa.synchronize, device)
        self.A = sparsa.Matrix(a, device).astype(bool if (a.data == 1).all() else float)
        labels = csgraph.connected_components(a, connection="strong")[1]
        largest_component = np.flatnonzero(labels == np.bincount(labels).argmax())
        self.sources = [int(vertex) for vertex in np.random.default_rng(0).choice(largest_component, 8)]

    def time_best_of_three(self, run: Callable[[], object]) -> float:
        return min(measure_seconds(run, self.synchronize) for _ in range(3))

    def measure_on_cpu(self) -> list[float]:
        peer, A, source = importlib.import_module("graphblas_peer").Graph(self.a), self.A, self.sources[0]
        pull_thresholds = 0.002, 0.02, 1
        # Without sorting by degree, a graph with high-degree vertices would take minutes.
        orders = (True, False) if np.diff(self.a.indptr).max() < 100 else (True,)
        jobs: dict[str, tuple[Callable[[], Any], list[Callable[[], Any]]]] = {
            "BFS": (
                partial(sparsa.graph.bfs, A, source),
                [partial(peer.bfs, source, threshold) for threshold in pull_thresholds],
            ),
            "SSSP": (
                partial(sparsa.graph.sssp, A, source),
                [partial(peer.sssp, source, threshold) for threshold in pull_thresholds[1:]],
            ),
            "PageRank": (
                partial(sparsa.graph.pagerank, sparsa.plan(A), tol=TOLERANCE),
                [partial(peer.pagerank, TOLERANCE)],
            ),
            "triangles": (
                partial(sparsa.graph.triangles, A),
                [partial(peer.count_triangles, dots, order) for dots in (False, True) for order in orders],
            ),
        }
        ratios = []
        for job, (run_sparsa, variants) in jobs.items():
            expected, times = np.nan_to_num(run_sparsa(), posinf=-1), []
            for variant in variants:
                actual: list[Any] = []
                times.append(measure_seconds(lambda: actual.append(variant()), self.synchronize))  # noqa: B023
                check_close(job, np.nan_to_num(actual[0], posinf=-1), expected, 1e-6)
            peer_time = min(times) if min(times) > 3 else self.time_best_of_three(variants[int(np.argmin(times))])
            ratios.append(peer_time / (time := self.time_best_of_three(run_sparsa)))
            print_row(self.name, job, f"{1e3 * peer_time:.1f}", f"{1e3 * time:.1f}", f"{ratios[-1]:.2f}")
        return ratios

    def measure_on_gpu(self) -> None:
        A, source = self.A, self.sources[0]
        host_matrix = sparsa.Matrix(A, "cpu")
        times, depths = [], []
        for start_vertex in self.sources:
            levels = [np.asarray(sparsa.graph.bfs(A, start_vertex)) for _ in range(2)][-1]
            check_close("BFS", levels, sparsa.graph.bfs(host_matrix, start_vertex), 0)
            times.append(measure_microseconds(partial(sparsa.graph.bfs, A, start_vertex), self.synchronize, 3))
            depths.append(levels.max() + 1)
        print_row(
            self.name, "BFS, median and slowest source", "", f"{statistics.median(times):.0f}, {max(times):.0f}", ""
        )
        print_row(self.name, "BFS, a level", "", f"{sum(times) / sum(depths):.1f}", "")
        for job, run in ("SSSP", lambda a: sparsa.graph.sssp(a, source)), ("triangles", sparsa.graph.triangles):
            actual, expected = (np.nan_to_num(np.asarray(run(a)), posinf=-1) for a in (A, host_matrix))
            check_close(job, actual, expected, 0)
            print_row(self.name, job, "", f"{1e6 * self.time_best_of_three(partial(run, A)):.0f}", "")

        # The time per iteration is the difference between a loose and a tight tolerance, over the extra iterations.
        peer, P = importlib.import_module("cusparse_peer").PageRank(self.a), sparsa.plan(A)
        (_, loose_iterations), (scores, tight_iterations) = peer.run(1e-3), peer.run(1e-9)
        check_close("PageRank", np.asarray(sparsa.graph.pagerank(P, tol=1e-9)), scores.get(), 1e-6)
        peer_time, sparsa_time = (
            1e6
            * (self.time_best_of_three(partial(run, 1e-9)) - self.time_best_of_three(partial(run, 1e-3)))
            / (tight_iterations - loose_iterations)
            for run in (peer.run, lambda tol: sparsa.graph.pagerank(P, tol=tol))
        )
        print_row(
            self.name,
            "PageRank, an iteration",
            f"{peer_time:.0f}",
            f"{sparsa_time:.0f}",
            f"{peer_time / sparsa_time:.2f}",
        )


def main() -> None:
    args = make_workload_parser(__doc__, ["social_pattern", "road_integer"]).parse_args()
    on_cpu = args.device == "cpu"
    print_row(
        "graph", "job", *(("GraphBLAS, ms", "Sparsa, ms") if on_cpu else ("cuSPARSE, µs", "Sparsa, µs")), "speed-up"
    )
    print_row(*["---"] * 5)
    ratios = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, a in load_workloads(args.names, args.scale, args.seed, args.keep or Path(temporary_directory)):
            a.data = abs(a.data)
            benchmark = Benchmark(name, a, args.device)
            if on_cpu:
                ratios += benchmark.measure_on_cpu()
            else:
                benchmark.measure_on_gpu()
    if on_cpu:
        print_row("**geometric mean**", "", "", "", f"**{statistics.geometric_mean(ratios):.2f}**")


if __name__ == "__main__":
    main()
