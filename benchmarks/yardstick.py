"""Sparsa's matrix-vector product versus the best of cuSPARSE, or on the CPU of MKL, in one run.

    python benchmarks/yardstick.py [NAME...] [--device cuda] [--also opencl] [--scale 1] [--seed 1]

It prints a Markdown table for each type, and checks every result against SciPy's.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import application_workloads
import numpy as np
import scipy.sparse
import sparsa
import workloads
from measure import ReferenceProduct, measure_microseconds, measure_seconds


@dataclass
class ResultRow:
    """Times are in microseconds."""

    name: str
    nnz: int
    peer_times: dict[str, float]
    planned: float
    unplanned: float
    plan_time: float
    plan_size: float
    layout: str
    planned_on_second_device: float | None

    @property
    def best_peer(self) -> str:
        return min(self.peer_times, key=self.peer_times.__getitem__)

    def compute_ratios(self) -> list[float]:
        csr = min(time for name, time in self.peer_times.items() if name.startswith("csr"))
        ratios = [self.peer_times[self.best_peer] / self.planned, csr / self.unplanned]
        return (
            ratios if self.planned_on_second_device is None else [*ratios, self.planned / self.planned_on_second_device]
        )


class Benchmark:
    def __init__(self, device: str, second_device: str | None, transposed: bool) -> None:
        self.device, self.second_device, self.transposed = device, second_device, transposed
        self.on_cpu = device == "cpu"
        self.peer = importlib.import_module("mkl_peer" if self.on_cpu else "cusparse_peer")
        self.xp = np if self.on_cpu else importlib.import_module("cupy")

    def measure_dtypes(self, name: str, a: Any, dtypes: list[str]) -> Iterator[ResultRow]:
        operand = a.T if self.transposed else a
        x = np.random.default_rng(0).random(operand.shape[1]) - 0.5
        expected = ReferenceProduct(operand, x, self.xp.asarray)
        for dtype in dtypes:
            yield self.measure_row(name, a, x.astype(dtype), expected)

    def measure_row(self, name: str, a: Any, x: Any, expected: ReferenceProduct) -> ResultRow:
        peer_x, peer_y = self.xp.asarray(x), self.xp.empty(len(expected.y), x.dtype)
        peer_times = {}
        for variant, run in self.peer.generate_spmv_variants(a, peer_x, peer_y, self.transposed):
            peer_y.fill(0)
            peer_times[variant] = measure_microseconds(run, self.make_synchronizer(self.device))
            expected.check(f"{name}, {variant}", peer_y)

        values = a.data.astype(x.dtype, copy=False)

        def make_matrix_on(device: str) -> sparsa.Matrix:
            matrix = sparsa.Matrix.from_csr(a.indptr, a.indices, values, shape=a.shape, device=device)
            return matrix.T if self.transposed else matrix

        def time_product(operator: sparsa.Operator[Any]) -> float:
            device = operator.device
            device_x, y = sparsa.Vector(x, device), sparsa.Vector(np.full(operator.shape[0], np.nan, x.dtype), device)
            result = measure_microseconds(
                lambda: sparsa.multiply(operator, device_x, out=y), self.make_synchronizer(device)
            )
            expected.check(f"{name}, {operator!r}", y.to_numpy())
            return result

        matrix = make_matrix_on(self.device)
        plan = sparsa.plan(matrix)  # The first call compiles the planner's kernels.
        plan_time = statistics.median(self.time_planning(matrix) for _ in range(3))
        times = time_product(plan), time_product(matrix)
        second_device_time = (
            None if self.second_device is None else time_product(sparsa.plan(make_matrix_on(self.second_device)))
        )
        return ResultRow(
            name, a.nnz, peer_times, *times, plan_time, plan.nbytes / matrix.nbytes, plan.layout, second_device_time
        )

    def time_planning(self, matrix: sparsa.Matrix) -> float:
        sparsa.release_cached_memory(self.device)  # Empties the memory pool, as before a program's first plan.
        return 1e6 * measure_seconds(lambda: sparsa.plan(matrix), self.make_synchronizer(self.device))

    @staticmethod
    def make_synchronizer(device: str) -> Callable[[], None]:
        return lambda: sparsa.synchronize(device)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(dtype: str, rows: list[ResultRow], peer: str, second_device: str | None) -> None:
    ratios = ["speed-up", "no plan, over its CSR"] + ([f"{second_device}, over planned"] if second_device else [])
    headers = [dtype, f"best {peer}, µs", "planned, µs", *ratios, "plan, ms per 10⁸ entries", "size over CSR", "layout"]
    print_row(*headers)
    print_row(*["---"] * len(headers))
    for row in rows:
        best = f"{row.peer_times[row.best_peer]:.0f} ({row.best_peer})"
        cost = f"{row.plan_time / row.nnz * 1e5:.0f}"
        ratio_cells = (f"{ratio:.2f}" for ratio in row.compute_ratios())
        print_row(row.name, best, f"{row.planned:.0f}", *ratio_cells, cost, f"{row.plan_size:.2f}", row.layout)
    means = (statistics.geometric_mean(column) for column in zip(*(row.compute_ratios() for row in rows), strict=True))
    print_row("**geometric mean**", "", "", *(f"**{mean:.2f}**" for mean in means), "", "", "")
    print()


def save_workload(name: str, scale: float, seed: int, path: Path) -> None:
    """Uses a subprocess: a multiprocessing worker would re-import the calling script, which may start MPI twice."""
    script = Path(__file__).with_name("workloads.py" if name in workloads.WORKLOADS else "application_workloads.py")
    subprocess.run([sys.executable, script, name, path, f"--scale={scale}", f"--seed={seed}"], check=True)


def load_workloads(names: list[str], scale: float, seed: int, cache_directory: Path) -> Iterator[tuple[str, Any]]:
    """Generates all missing matrices before it yields any, so that nothing else runs during the timings."""
    cache_directory.mkdir(parents=True, exist_ok=True)
    paths = {name: cache_directory / f"{name}-{scale:g}-{seed}.npz" for name in names}
    with ThreadPoolExecutor(min(6, max(1, len(os.sched_getaffinity(0)) // 2))) as pool:
        for job in [
            pool.submit(save_workload, name, scale, seed, path) for name, path in paths.items() if not path.exists()
        ]:
            job.result()
    for name, path in paths.items():
        print(name, file=sys.stderr)
        yield name, scipy.sparse.load_npz(path)


def make_workload_parser(description: str, names: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument(
        "names",
        nargs="*",
        default=names,
        metavar="NAME",
        help=", ".join(workloads.WORKLOADS | application_workloads.WORKLOADS),
    )
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="keep the matrices here for later runs")
    return parser


def main() -> None:
    parser = make_workload_parser(__doc__, list(workloads.WORKLOADS))
    parser.add_argument("--also", metavar="DEVICE", help="time the plan on this one too, such as opencl")
    parser.add_argument("--types", nargs="+", default=["float64", "float32"], choices=["float64", "float32"])
    parser.add_argument("--transpose", action="store_true")
    parser.add_argument("--applications", action="store_true", help="use the matrices of application_workloads.py")
    args = parser.parse_args()
    if args.applications:
        args.names = list(application_workloads.WORKLOADS)
    benchmark = Benchmark(args.device, args.also, args.transpose)
    with tempfile.TemporaryDirectory() as temporary_directory:
        matrices = load_workloads(args.names, args.scale, args.seed, args.keep or Path(temporary_directory))
        rows = [list(benchmark.measure_dtypes(name, a, args.types)) for name, a in matrices]
    for dtype, dtype_rows in zip(args.types, zip(*rows, strict=True), strict=True):
        print_table(dtype, list(dtype_rows), "MKL" if benchmark.on_cpu else "cuSPARSE", args.also)


if __name__ == "__main__":
    main()
