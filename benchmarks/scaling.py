"""Time and memory per entry, on a matrix and on ten copies of it along the diagonal. It needs CuPy.

python benchmarks/scaling.py [NAME...]
"""

import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import sparsa
from measure import check_close, measure_microseconds, measure_seconds
from yardstick import load_workloads, make_workload_parser, print_row


def synchronize() -> None:
    sparsa.synchronize("cuda")


def repeat_along_diagonal(a: Any, copy_count: int) -> sparsa.Matrix:
    def repeat_shifted(indices: Any, step: int) -> Any:
        return (cupy.asarray(indices) + cupy.arange(copy_count, dtype="int32")[:, None] * step).ravel()

    offsets = cupy.concatenate([cupy.zeros(1, "int32"), repeat_shifted(a.indptr[1:], a.nnz)])
    values, shape = cupy.tile(cupy.asarray(a.data), copy_count), (copy_count * a.shape[0], copy_count * a.shape[1])
    return sparsa.Matrix.from_csr(offsets, repeat_shifted(a.indices, a.shape[1]), values, shape=shape)


def time_with_empty_pool(job: Callable[[], Any]) -> float:
    def time_once() -> float:
        sparsa.release_cached_memory("cuda")
        return measure_seconds(job, synchronize)

    job()
    return statistics.median(time_once() for _ in range(3))


def measure_peak_bytes(job: Callable[[], Any]) -> int:
    """Returns the job's peak device memory, including its result, sampled while it runs on another thread."""
    sparsa.release_cached_memory("cuda")
    free_bytes: list[int] = [cupy.cuda.runtime.memGetInfo()[0]]
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(job)
        while not future.done():
            free_bytes.append(cupy.cuda.runtime.memGetInfo()[0])
    future.result()
    return free_bytes[0] - min(free_bytes)


def benchmark_matrix(name: str, a: Any, copy_count: int) -> None:
    A = repeat_along_diagonal(a, copy_count)
    cupy.get_default_memory_pool().free_all_blocks()
    plan, transpose = partial(sparsa.plan, A), partial(A.to_csc, keep_ids=False)
    setup_times = [time_with_empty_pool(job) for job in (plan, A.to_coo, transpose)]
    peaks = measure_peak_bytes(plan), measure_peak_bytes(transpose)
    x = cupy.random.rand(A.shape[1])
    y, last_columns = cupy.random.rand(A.shape[0]), slice(-a.shape[1], None)
    check_close(name, (transpose().T @ y)[last_columns].get(), a.T @ y[-a.shape[0] :].get(), 1e-12)
    P = plan()
    for operator in A, P:
        check_close(name, (operator @ x)[-a.shape[0] :].get(), a @ x[last_columns].get(), 1e-12)
    times = (
        measure_microseconds(lambda: A @ x, synchronize) / 1e6,
        measure_microseconds(lambda: P @ x, synchronize) / 1e6,
        *setup_times,
    )
    results = *(1e12 * time for time in times), P.nbytes, *peaks
    print_row(name, f"{A.nnz / 1e6:.0f}", *(f"{result / A.nnz:.1f}" for result in results))


def main() -> None:
    args = make_workload_parser(__doc__, ["mesh_scalar", "social_weighted", "uniform_random"]).parse_args()
    headers = ["for each entry", "entries, millions", "Ax, ps", "planned, ps", "plan, ps", "to COO, ps", "to CSC, ps"]
    headers += ["the plan, bytes", "peak of planning", "peak of to CSC"]
    print_row(*headers)
    print_row(*["---"] * len(headers))
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, a in load_workloads(args.names, args.scale, args.seed, args.keep or Path(temporary_directory)):
            for copy_count in 1, 10:
                benchmark_matrix(name, a, copy_count)
                cupy.get_default_memory_pool().free_all_blocks()


if __name__ == "__main__":
    main()
