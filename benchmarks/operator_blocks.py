"""Products with operator blocks on a 27-point grid, versus cuSPARSE on the assembled matrix or on the CPU Stokhos.

    python benchmarks/operator_blocks.py [--device cuda] [--side 32] [--dtype float64]

It prints Markdown tables, and checks the results. Operations are counted as Stokhos counts them. The peer on the CPU
needs Debian's libtrilinos-{kokkos,stokhos,teuchos}-dev and libopenmpi-dev.
"""

import argparse
import ctypes
import importlib
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sparsa
import workloads
from measure import check_close, measure_microseconds, measure_seconds
from sparsa import blocks
from yardstick import print_row

GALERKIN_CASES = (3, 3), (5, 3), (8, 3), (12, 3), (3, 5), (6, 5)
MAX_ASSEMBLED_ENTRIES = 2e9


class Problem:
    def __init__(self, block: blocks.Specification, side: int, device: str, dtype: str) -> None:
        self.xp = np if device == "cpu" else importlib.import_module("cupy")
        self.graph = workloads.assemble_csr(
            *workloads.make_grid_edges(side, 3), (side**3,) * 2, np.random.default_rng(0)
        )
        rng = self.xp.random.default_rng(1)
        self.values = (rng.random((self.graph.nnz, block.value_count)) - 0.5).astype(dtype)
        self.x = (rng.random(side**3 * block.size) - 0.5).astype(dtype)
        self.y = self.xp.empty_like(self.x)
        self.K = sparsa.OperatorMatrix(self.graph, block, self.values, device)
        self.synchronize = partial(sparsa.synchronize, device)
        self.tolerance = 1e-12 if dtype == "float64" else 1e-4
        self.first_call_seconds = measure_seconds(self.multiply, self.synchronize)
        self.check_sampled_rows()

    def multiply(self) -> None:
        sparsa.multiply(self.K, self.x, self.y)

    def time_call(self, run: Callable[[], object]) -> float:
        return measure_microseconds(run, self.synchronize, 3 if self.xp is np else 7)

    def check_sampled_rows(self) -> None:
        i, j, k, coefficients = self.K.block.tensor()
        x, y = (workloads.copy_to_host(vector).reshape(-1, self.K.block.size) for vector in (self.x, self.y))
        for row in np.linspace(0, len(y) - 1, 12, dtype=int):
            entries = slice(*self.graph.indptr[row : row + 2])
            outer = workloads.copy_to_host(self.values[entries]).T @ x[self.graph.indices[entries]].astype("float64")
            check_close("Sparsa", y[row], np.bincount(i, coefficients * outer[j, k]), self.tolerance)

    def measure_bandwidth_bound(self) -> float:
        """Returns the time to move the matrix and the vectors once, at the bandwidth of a large copy."""
        source = self.xp.ones(1 << 27)
        copy_time = self.time_call(partial(self.xp.copyto, self.xp.empty_like(source), source))
        return float(copy_time * (self.K.nbytes + 2 * self.x.nbytes) / (2 * source.nbytes))

    def time_cusparse(self) -> float:
        """Times cuSPARSE's CSR algorithms, which reach memory bandwidth on rows this long."""
        peer, csr = importlib.import_module("cusparse_peer"), self.K.to_csr()
        arrays = [self.xp.from_dlpack(array) for array in (csr.offsets, csr.columns, csr.values)]
        sizes = map(peer.I64, (*csr.shape, csr.nnz))
        matrix = peer.create_handle("Csr", *sizes, *arrays, peer.I32, peer.I32, 0, peer.REAL_TYPES[self.x.dtype][0])
        times, y = [], self.xp.zeros_like(self.y)
        for algorithm in 2, 3:
            times.append(self.time_call(peer.prepare_spmv(matrix, self.x, y, False, algorithm)))
            check_close("cuSPARSE", y, self.y, self.tolerance)
        return min(times)

    def time_stokhos(self, library: ctypes.CDLL, case: tuple[int, int]) -> float:
        times, y, rows = [], np.zeros_like(self.y), self.graph.shape[0]
        arrays = self.graph.indptr.astype("int32"), self.graph.indices.astype("int32"), self.values, self.x, y
        product = ctypes.c_void_p(library.create_product(*case, rows, *(array.ctypes for array in arrays)))
        for blocked in False, True:
            times.append(self.time_call(partial(library.multiply, product, rows, blocked)))
            check_close("Stokhos", y, self.y, 1e-11)
        return min(times)


def build_stokhos(build_directory: Path) -> ctypes.CDLL:
    flags = ["-O3", "-march=native", "-DNDEBUG", "-fopenmp", "-shared", "-fPIC", "-w", "-I/usr/include/trilinos"]
    parts = "stokhos", "kokkoscore", "teuchoscore", "teuchosnumerics", "teuchosparameterlist", "teuchoscomm"
    libraries = [f"-ltrilinos_{part}" for part in parts]
    source = Path(__file__).with_name("stokhos_peer.cpp")
    subprocess.run(["mpicxx", *flags, source, *libraries, "-o", build_directory / "peer.so"], check=True)
    library = ctypes.CDLL(str(build_directory / "peer.so"))
    library.create_product.restype = ctypes.c_void_p
    return library


def report_galerkin(case: tuple[int, int], args: Any, stokhos: ctypes.CDLL | None) -> None:
    block = blocks.Galerkin(*case)
    problem = Problem(block, args.side, args.device, args.dtype)
    time, (_, j, k, _) = problem.time_call(problem.multiply), block.tensor()
    flop_count = problem.graph.nnz * (5 * (j >= k).sum() + block.size)
    sparsa_cells = (
        f"{time:.0f}",
        f"{flop_count / time / 1e3:.0f}",
        f"{problem.measure_bandwidth_bound() / time:.2f}",
        f"{problem.first_call_seconds:.1f}",
    )
    side = args.side
    if stokhos is None:
        per_entry = problem.K.nnz / problem.graph.nnz
        side = min(side, int(((MAX_ASSEMBLED_ENTRIES / per_entry) ** (1 / 3) + 2) / 3))
        problem = Problem(block, side, args.device, args.dtype)
        time = problem.time_call(problem.multiply)
    peer_time = problem.time_stokhos(stokhos, case) if stokhos else problem.time_cusparse()
    print_row(str(case), str(block.size), *sparsa_cells, f"{side}³", f"{peer_time:.0f}", f"{peer_time / time:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--side", type=int, default=32)
    parser.add_argument("--dtype", default="float64", choices=["float32", "float64"])
    args = parser.parse_args()
    if args.device == "cpu" and args.dtype != "float64":
        parser.error("the peer on the CPU is built for float64")
    columns = "µs", "GFLOP/s", "floor over time", "first call, s", "peer's grid", "its µs", "speed-up"
    print_row("variables, degree", "P", *columns)
    print_row(*["---"] * 9)
    with tempfile.TemporaryDirectory() as temporary_directory:
        stokhos = build_stokhos(Path(temporary_directory)) if args.device == "cpu" else None
        for case in GALERKIN_CASES:
            report_galerkin(case, args, stokhos)
    print()
    print_row("block", "size", "µs", "floor over time")
    print_row(*["---"] * 4)
    for kind in blocks.Symmetric, blocks.Dense:
        for size in 3, 8, 20, 56:
            problem = Problem(kind(size), args.side // (2 if size > 20 else 1), args.device, args.dtype)
            time = problem.time_call(problem.multiply)
            print_row(kind.__name__, str(size), f"{time:.0f}", f"{problem.measure_bandwidth_bound() / time:.2f}")


if __name__ == "__main__":
    main()
