"""The distributed product versus one process with as many threads, and on the CPU versus PETSc, in one run.

    mpirun -n 2 --bind-to none python benchmarks/distributed.py [NAME...] [--device cuda] [--scale 1] --keep DIRECTORY

On the CPU each rank has one thread. It prints a Markdown table, and checks every result against SciPy's.
"""

import ctypes
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import sparsa
import workloads
from measure import ReferenceProduct, measure_seconds
from mpi4py import MPI
from yardstick import load_workloads, make_workload_parser, print_row

WORLD = MPI.COMM_WORLD
Timer = Callable[[], float]


def wait_without_spinning() -> None:
    request = WORLD.Ibarrier()
    while not request.Test():
        time.sleep(0.005)


def set_thread_count(count: int) -> None:
    ctypes.CDLL("libgomp.so.1").omp_set_num_threads(count)


def measure_medians(timers: dict[str, Timer], round_count: int = 9) -> dict[str, float]:
    """Interleaves the timers, so that a change in machine load affects all of them equally. Returns microseconds."""
    samples = [{name: timer() for name, timer in timers.items()} for _ in range(round_count)]
    return {name: 1e6 * statistics.median(sample[name] for sample in samples) for name in timers}


class Benchmark:
    def __init__(self, path: Any, device: str) -> None:
        self.device, self.call_count = sparsa.local_device(WORLD, device), 5 if device == "cpu" else 50
        self.global_matrix = scipy.sparse.load_npz(path).astype("float64")
        self.global_matrix.sum_duplicates()
        self.x = np.random.default_rng(0).random(self.global_matrix.shape[1]) - 0.5
        self.distributed_matrix = sparsa.DistributedMatrix.read(WORLD, path, self.device, "float64")
        rows, columns = self.distributed_matrix.own_rows, self.distributed_matrix.own_columns
        self.local_rows, self.local_x = self.global_matrix[rows.start : rows.stop], self.x[columns.start : columns.stop]
        self.expected = ReferenceProduct(self.local_rows, self.x)

    def prepare_product(self, A: sparsa.Operator[Any], x: Any, expected: ReferenceProduct) -> Callable[[], object]:
        operand, y = sparsa.Vector(x, self.device), sparsa.Vector(np.empty(len(expected.y)), self.device)
        expected.check(repr(A), sparsa.multiply(A, operand, out=y).to_numpy())
        return lambda: sparsa.multiply(A, operand, out=y)

    def make_collective_timer(self, run: Callable[[], object]) -> Timer:
        def synchronize() -> None:
            sparsa.synchronize(self.device)
            WORLD.Barrier()

        return lambda: measure_seconds(run, synchronize, self.call_count)

    def make_root_timer(self, make_operator: Callable[[], sparsa.Operator[Any]]) -> Timer:
        run = (
            self.prepare_product(make_operator(), self.x, ReferenceProduct(self.global_matrix, self.x))
            if WORLD.rank == 0
            else None
        )

        def timer() -> float:
            set_thread_count(WORLD.size)
            elapsed = measure_seconds(run, lambda: sparsa.synchronize(self.device), self.call_count) if run else 0
            set_thread_count(1)
            time.sleep(0.01)  # Lets the idle OpenMP threads stop spinning.
            wait_without_spinning()
            return elapsed

        set_thread_count(1)
        return timer

    def measure_results(self) -> list[float]:
        timers = {
            "plain": self.make_root_timer(lambda: sparsa.plan(self.global_matrix, device=self.device)),
            "one": self.make_root_timer(
                lambda: sparsa.DistributedMatrix(MPI.COMM_SELF, self.global_matrix, self.device)
            ),
            "all": self.make_collective_timer(
                self.prepare_product(self.distributed_matrix, self.local_x, self.expected)
            ),
        }
        times = measure_medians(timers)
        results = (
            [times["plain"], times["one"] / times["plain"], times["all"] / times["plain"]] if times["plain"] else []
        )
        if self.device != "cpu":
            return results
        y, speedups = np.empty(self.local_rows.shape[0]), []
        for variant, run in importlib.import_module("petsc_peer").generate_spmv_variants(
            WORLD, self.local_rows, self.local_x, y
        ):
            times = measure_medians({"all": timers["all"], "petsc": self.make_collective_timer(run)})
            self.expected.check(variant, y)
            speedups.append(times["petsc"] / times["all"])
        return [*results, min(speedups)]


def main() -> None:
    args = make_workload_parser(__doc__, list(workloads.WORKLOADS)).parse_args()
    if WORLD.rank == 0:
        next(load_workloads(args.names, args.scale, args.seed, args.keep))
        headers = ["Matrix", "one process, µs", "one rank: time over that", f"{WORLD.size} ranks: time over that"]
        headers += ["their speed-up over PETSc"] if args.device == "cpu" else []
        print_row(*headers)
        print_row(*["---"] * len(headers))
    wait_without_spinning()
    rows = []
    for name in args.names:
        rows.append(Benchmark(args.keep / f"{name}-{args.scale:g}-{args.seed}.npz", args.device).measure_results())
        if WORLD.rank == 0:
            print_row(name, f"{rows[-1][0]:.0f}", *(f"{ratio:.2f}" for ratio in rows[-1][1:]))
    if WORLD.rank == 0:
        means = [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
        print_row("**geometric mean**", "", *(f"**{mean:.2f}**" for mean in means[1:]))


if __name__ == "__main__":
    main()
