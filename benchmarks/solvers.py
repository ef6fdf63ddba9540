"""An iteration of conjugate gradients beside CuPy's, or on the CPU Eigen's, in one run.

    python benchmarks/solvers.py [NAME...] [--device cuda] [--scale 1] [--seed 1]

Each matrix is taken at that scale and at a five-hundredth of it, and made symmetric and definite. Values are float64.
Both sides use Jacobi's preconditioner, and must arrive at the same residual.
"""

import ctypes
import importlib
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import sparsa
from measure import check_truncated_solve, measure_iteration_microseconds
from yardstick import load_workloads, make_workload_parser, print_row

Solve = Callable[[int], Any]


def make_definite(a: Any) -> Any:
    """A graph's Laplacian, shifted so little that the iterations go on for long."""
    weights = abs(a) + abs(a.T)
    return (scipy.sparse.diags_array(weights.sum(1) + 1e-6) - weights).tocsr()


def make_cupy_solver(a: Any, b: Any) -> Solve:
    sparse, cupy = importlib.import_module("cupyx.scipy.sparse.linalg"), importlib.import_module("cupy")
    matrix, scales = importlib.import_module("cupyx.scipy.sparse").csr_matrix(a), cupy.asarray(1 / a.diagonal())
    jacobi = sparse.LinearOperator(a.shape, lambda r: scales * r, dtype="float64")
    return lambda iterations: sparse.cg(matrix, b, rtol=0, atol=0, maxiter=iterations, M=jacobi)[0]


def make_eigen_solver(build_directory: Path, a: Any, b: Any) -> Solve:
    library = build_directory / "eigen_peer.so"
    if not library.exists():
        flags = [
            "-std=c++23",
            "-O3",
            "-DNDEBUG",
            "-march=native",
            "-fopenmp",
            "-shared",
            "-fPIC",
            "-I/usr/include/eigen3",
        ]
        subprocess.run(["c++", *flags, Path(__file__).with_name("eigen_peer.cpp"), "-o", library], check=True)
    function, x = ctypes.CDLL(str(library)).conjugate_gradients, np.empty_like(b)
    arrays = a.indptr.astype("int32"), a.indices.astype("int32"), a.data, b, x

    def solve(iterations: int) -> Any:
        function(b.size, iterations, *(array.ctypes for array in arrays))
        return x

    return solve


def solve_with_sparsa(A: Any, b: Any, iterations: int) -> Any:
    result = sparsa.solve.cg(A, b, rtol=0, max_iterations=iterations, plan=False)
    assert result.iterations == iterations
    return result


def main() -> None:
    args = make_workload_parser(__doc__, ["mesh_scalar", "poisson7_constant"]).parse_args()
    on_cpu, synchronize = args.device == "cpu", partial(sparsa.synchronize, args.device)
    print_row("matrix", "rows", "Eigen, µs" if on_cpu else "CuPy, µs", "Sparsa, µs", "speed-up", "without a plan")
    print_row(*["---"] * 6)
    with tempfile.TemporaryDirectory() as scratch:
        for scale, count in (args.scale, 20), (args.scale / 500, 50):
            for name, graph in load_workloads(args.names, scale, args.seed, args.keep or Path(scratch)):
                a = make_definite(graph)
                host_b = np.random.default_rng(0).random(a.shape[0])
                b = host_b if on_cpu else importlib.import_module("cupy").asarray(host_b)
                peer = make_eigen_solver(Path(scratch), a, b) if on_cpu else make_cupy_solver(a, b)
                A = sparsa.Matrix(a, args.device)
                solvers: list[Solve] = [partial(solve_with_sparsa, operator, b) for operator in (sparsa.plan(A), A)]
                for solve in solvers:
                    check_truncated_solve(a, host_b, name, solve(10), peer(10) if on_cpu else peer(10).get())
                peer_time, planned, unplanned = (
                    measure_iteration_microseconds(solve, synchronize, count) for solve in (peer, *solvers)
                )
                figures = (
                    f"{peer_time:.0f}",
                    f"{planned:.0f}",
                    f"{peer_time / planned:.2f}",
                    f"{peer_time / unplanned:.2f}",
                )
                print_row(name, a.shape[0], *figures)


if __name__ == "__main__":
    main()
