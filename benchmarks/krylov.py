"""A GMRES(30) iteration beside CuPy's, or on the CPU SciPy's, and eight right-hand sides beside eight solves.

    python benchmarks/krylov.py [NAME...] [--device cuda] [--scale 1] [--seed 1]

The systems are those of linear_systems.py, in float64 with Jacobi's preconditioner. Both sides of the GMRES comparison
precondition from the right, and must reach the same residual.
"""

import argparse
import importlib
from functools import partial
from typing import Any

import linear_systems
import numpy as np
import sparsa
from measure import measure_iteration_microseconds, measure_seconds
from yardstick import print_row

RESTART = 30


def compute_residuals(a: Any, b: Any, x: Any) -> Any:
    b, x = (array if isinstance(array, np.ndarray) else array.get() for array in (b, x))
    return np.linalg.norm(b - a @ x, axis=0) / np.linalg.norm(b, axis=0)


def time_gmres(name: str, a: Any, device: str) -> None:
    """The peer gets the matrix with its columns already scaled, so its preconditioner costs nothing."""
    on_cpu = device == "cpu"
    arrays = importlib.import_module("numpy" if on_cpu else "cupy")
    sparse = importlib.import_module("scipy.sparse" if on_cpu else "cupyx.scipy.sparse")
    peer_gmres = importlib.import_module(f"{sparse.__name__}.linalg").gmres
    scaled = a.multiply(1 / a.diagonal()).tocsr()
    peer_matrix, b = sparse.csr_matrix(scaled), arrays.asarray(linear_systems.make_rhs(a.shape[0]))
    A = sparsa.plan(sparsa.Matrix(a, device))

    def solve_with_peer(iteration_count: int) -> Any:
        limit = iteration_count // RESTART if on_cpu else iteration_count  # SciPy counts restarts.
        return peer_gmres(peer_matrix, b, rtol=1e-30, atol=0, restart=RESTART, maxiter=limit)[0]

    def solve(iteration_count: int) -> Any:
        return sparsa.solve.gmres(A, b, rtol=0, max_iterations=iteration_count, restart=RESTART).x

    residuals = compute_residuals(a, b, solve(2 * RESTART)), compute_residuals(scaled, b, solve_with_peer(2 * RESTART))
    np.testing.assert_allclose(*residuals, rtol=1e-4)
    synchronize = partial(sparsa.synchronize, device)
    peer_time, time = (measure_iteration_microseconds(run, synchronize, RESTART) for run in (solve_with_peer, solve))
    print_row(name, a.shape[0], f"{peer_time:.0f}", f"{time:.0f}", f"{peer_time / time:.2f}")


def time_right_hand_sides(name: str, a: Any, device: str) -> None:
    arrays = importlib.import_module("numpy" if device == "cpu" else "cupy")
    b = arrays.asarray(np.random.default_rng(0).random((a.shape[0], 8)))
    columns = [arrays.ascontiguousarray(column) for column in b.T]
    solver = sparsa.solve.Solver(sparsa.Matrix(a, device), "cg")
    result = solver.solve(b)
    if not (result.converged and compute_residuals(a, b, result.x).max() <= 1.1e-8):
        raise AssertionError(f"{name}: the solve ended with {result}")
    synchronize = partial(sparsa.synchronize, device)
    separate_time = measure_seconds(lambda: [solver.solve(column) for column in columns], synchronize)
    joint_time = measure_seconds(lambda: solver.solve(b), synchronize)
    print_row(
        name,
        a.shape[0],
        result.iterations,
        f"{separate_time:.2f}",
        f"{joint_time:.2f}",
        f"{joint_time / separate_time:.2f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default_names = ["poisson_3d", "convection", "fem_diffusion", "fem_elasticity"]
    parser.add_argument(
        "names", nargs="*", default=default_names, metavar="NAME", help=", ".join(linear_systems.SYSTEMS)
    )
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    matrices = {name: linear_systems.make_system(name, args.scale, args.seed).matrix for name in args.names}
    print_row("system", "rows", "SciPy, µs" if args.device == "cpu" else "CuPy, µs", "Sparsa, µs", "speed-up")
    print_row(*["---"] * 5)
    for name, a in matrices.items():
        time_gmres(name, a, args.device)
    if "fem_elasticity" in matrices:
        print()
        print_row("system", "rows", "iterations", "eight solves, s", "eight columns, s", "ratio")
        print_row(*["---"] * 6)
        time_right_hand_sides("fem_elasticity", matrices["fem_elasticity"], args.device)


if __name__ == "__main__":
    main()
