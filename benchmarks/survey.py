"""Many operations from Python, on inputs that nothing was tuned on, versus SciPy or on a GPU versus CuPy.

    python benchmarks/survey.py REAL_FILE [--devices cuda opencl]

REAL_FILE holds a symmetric matrix. The script prints speed-ups for each device, and checks every result.
"""

import argparse
import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import sparsa
import workloads
from measure import check_close, check_truncated_solve, measure_microseconds
from yardstick import print_row


class Job(NamedTuple):
    name: str
    run_sparsa: Callable[[], Any]
    run_peer: Callable[[], Any]
    check: Callable[[str, Any, Any], None] = partial(check_close, tolerance=1e-6)


def make_inputs(real_file: str) -> dict[str, Any]:
    def make_mesh(entries: float) -> Any:
        a = workloads.make_matrix("mesh_scalar", entries / 78e6, seed=7)
        return (abs(a + a.T) + 40 * scipy.sparse.eye_array(a.shape[0])).tocsr()

    small, large = make_mesh(1e6), make_mesh(1e7)
    order = np.random.default_rng(7).permutation(large.shape[0])
    return {
        "real": sparsa.read(real_file).to_scipy().tocsr().sorted_indices(),
        "10⁶": small,
        "10⁷": large,
        "shuffled": large[order][:, order].sorted_indices(),
        "complex": large * (1 + 0.5j),
        "64-bit": large,
    }


def copy_to_host(result: Any) -> Any:
    for method in "to_scipy", "to_numpy", "get":
        if hasattr(result, method):
            return getattr(result, method)()
    return result


def generate_jobs(a: Any, index_type: str, device: str) -> Iterator[Job]:
    """Yields a Job for each operation. CuPy's indices are always 32-bit."""
    on_cpu, rng, n = device == "cpu", np.random.default_rng(0), a.shape[0]
    xp = importlib.import_module("numpy" if on_cpu else "cupy")
    sparse = importlib.import_module("scipy.sparse" if on_cpu else "cupyx.scipy.sparse")
    linalg = importlib.import_module(sparse.__name__ + ".linalg")
    S = sparse.csr_matrix(a)
    if on_cpu:
        S.indptr, S.indices = S.indptr.astype(index_type), S.indices.astype(index_type)
    offsets, columns = a.indptr.astype(index_type), a.indices.astype(index_type)
    A = sparsa.Matrix.from_csr(offsets, columns, a.data, shape=a.shape, device=device)
    P, transpose = sparsa.plan(A), S.T

    def make_operands(array: Any) -> tuple[Any, Any]:
        return sparsa.Vector(array, device) if device == "opencl" else xp.asarray(array), xp.asarray(array)

    x, peer_x = make_operands(rng.random(n).astype(a.dtype))
    yield Job("Ax, planned", lambda: P @ x, lambda: S @ peer_x)
    yield Job("Ax", lambda: A @ x, lambda: S @ peer_x)
    yield Job("A'x", lambda: A.T @ x, lambda: transpose @ peer_x)
    if device != "opencl":
        dense = xp.asarray(rng.random((n, 16)).astype(a.dtype))
        yield Job("AX, 16 columns", lambda: A @ dense, lambda: S @ dense)
    yield Job("CSR to COO", A.to_coo, lambda: S.tocoo(copy=False))
    yield Job("Transposition", lambda: A.to_csc(keep_ids=False), S.tocsc)
    yield Job("Diagonal", A.diagonal, S.diagonal)
    yield Job("Triangle", lambda: A.tril(keep_ids=False), lambda: sparse.tril(S, format="csr"))
    rows, peer_rows = make_operands(rng.permutation(n)[: n // 10].astype("int32"))
    yield Job("A tenth of the rows", lambda: A.take_rows(rows, keep_ids=False), lambda: S[peer_rows])
    if a.dtype.kind != "c":
        yield Job("A + A", lambda: sparsa.union(A, A), lambda: S + S)
        shifted = a[np.roll(np.arange(n), 1)]
        B, peer_b = sparsa.Matrix(shifted, device), sparse.csr_matrix(shifted)
        yield Job("A + B, its rows moved by one", lambda: sparsa.union(A, B), lambda: S + peer_b)
        yield Job("A A", lambda: A @ A, lambda: S @ S)
        yield Job(
            "10 iterations of CG",
            lambda: sparsa.solve.cg(A, x, rtol=0, max_iterations=10, preconditioner="none"),
            lambda: linalg.cg(S, peer_x, rtol=0, maxiter=10)[0],
            partial(check_truncated_solve, a, copy_to_host(peer_x)),
        )


def measure_speedup(job: Job, device: str) -> float:
    def synchronize() -> None:
        for used_device in {device, "cpu" if device == "cpu" else "cuda"}:
            sparsa.synchronize(used_device)

    name, run_sparsa, run_peer, check = job
    check(name, copy_to_host(run_sparsa()), copy_to_host(run_peer()))
    return measure_microseconds(run_peer, synchronize, 3) / measure_microseconds(run_sparsa, synchronize, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("real_file")
    parser.add_argument("--devices", nargs="+", default=["cuda"], choices=["cuda", "opencl", "cpu"])
    args = parser.parse_args()
    matrices = make_inputs(args.real_file)
    for device in args.devices:
        table: dict[str, dict[str, str]] = {}
        for name, a in matrices.items():
            for job in generate_jobs(a, "int64" if name == "64-bit" else "int32", device):
                table.setdefault(job.name, {})[name] = f"{measure_speedup(job, device):.2f}"
        print_row(device, *matrices)
        print_row(*["---"] * (1 + len(matrices)))
        for operation, cells in table.items():
            print_row(operation, *(cells.get(name, "") for name in matrices))
        print()


if __name__ == "__main__":
    main()
