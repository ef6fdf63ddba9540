"""Sparsa's conversions versus cuSPARSE's, or on the CPU SciPy's, in one run.

    python benchmarks/conversions.py [NAME...] [--device cuda] [--scale 1] [--seed 1]

Values are float32 and indices int32. It prints a Markdown table, and checks that both results are the same.
"""

import importlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import sparsa
from measure import measure_microseconds
from yardstick import load_workloads, make_workload_parser, print_row


@dataclass
class Job:
    """One conversion. `run_sparsa` takes `keep_ids`. `pair_arrays` returns (Sparsa, peer) arrays that must be equal."""

    name: str
    run_peer: Callable[[], Any]
    run_sparsa: Callable[[bool], Any]
    pair_arrays: Callable[[Any, Any], list[tuple[Any, Any]]]


def pair_storage_arrays(actual: sparsa.Matrix, expected: Any) -> list[tuple[Any, Any]]:
    if actual.format == "coo":
        return [(actual.rows, expected.row), (actual.columns, expected.col), (actual.values, expected.data)]
    indices = actual.columns if actual.format == "csr" else actual.rows
    return [(actual.offsets, expected.indptr), (indices, expected.indices), (actual.values, expected.data)]


def pair_dense_arrays(actual: Any, expected: Any) -> list[tuple[Any, Any]]:
    return [(actual, expected)]


def apply_to_copy(a: Any, method: str) -> Any:
    """Applies an in-place SciPy `method` to a copy of `a`, because Sparsa's counterpart does not modify its input."""
    copy = type(a)((a.data, a.indices, a.indptr), shape=a.shape, copy=True)
    getattr(copy, method)()
    return copy


def generate_scipy_jobs(a: Any, ids: Any) -> Iterator[Job]:
    rng = np.random.default_rng(0)
    A = sparsa.Matrix(a)

    def make_matrix_pair(columns: Any, values: Any) -> tuple[Any, sparsa.Matrix]:
        expected = scipy.sparse.csr_array((values, columns, a.indptr), shape=a.shape)
        return expected, sparsa.Matrix.from_csr(a.indptr, columns, values, shape=a.shape)

    def make_job(name: str, peer: Callable[[], Any], method: Callable[..., Any], *arguments: Any) -> Job:
        return Job(name, peer, lambda keep_ids: method(*arguments, keep_ids=keep_ids), pair_storage_arrays)

    def sort_by_id() -> Any:
        entries, order = a.tocoo(copy=False), np.empty_like(ids)
        order[ids] = np.arange(a.nnz, dtype=ids.dtype)
        return scipy.sparse.coo_array((entries.data[order], (entries.row[order], entries.col[order])), shape=a.shape)

    coo, shuffled = a.tocoo(), sort_by_id()
    yield make_job("CSR to COO", lambda: a.tocoo(copy=False), A.to_coo)
    yield make_job("sorted COO to CSR", coo.tocsr, sparsa.Matrix(coo).to_csr)
    B = sparsa.Matrix(shuffled)
    yield make_job(
        "shuffled COO to sorted CSR",
        shuffled.tocsr,
        lambda keep_ids: B.to_csr(keep_ids=keep_ids).sorted(keep_ids=keep_ids),
    )
    yield make_job("transposition", a.tocsc, A.to_csc)
    yield make_job(
        "id order",
        sort_by_id,
        sparsa.Matrix.from_csr(a.indptr, a.indices, a.data, shape=a.shape, ids=ids).to_coo,
        "id",
    )

    unsorted = sparsa.Matrix(shuffled).to_csr()
    s, S = make_matrix_pair(unsorted.columns, unsorted.values)
    yield make_job("sorting", lambda: apply_to_copy(s, "sort_indices"), S.sorted)
    d, D = make_matrix_pair(a.indices // 2, np.round(4 * a.data))
    yield make_job("merging", lambda: apply_to_copy(d, "sum_duplicates"), D.merged)
    yield make_job("dropping zeros", lambda: apply_to_copy(d, "eliminate_zeros"), D.without_zeros)
    yield make_job("triangle", lambda: scipy.sparse.triu(a, format="csr"), A.triu)
    yield Job("diagonal", a.diagonal, lambda _: A.diagonal(), pair_dense_arrays)
    order = rng.permutation(a.shape[0]).astype("int32")
    yield make_job("a tenth of the rows", lambda: a[order[::10]], A.take_rows, order[::10])
    yield make_job("permutation", lambda: a[order][:, order], A.permuted, order, order)
    yield Job("to float64", lambda: a.astype("float64"), lambda _: A.astype("float64"), pair_storage_arrays)
    corner = a[:4000, :4000]
    dense, C = corner.toarray(), sparsa.Matrix(corner)
    yield Job("to dense, 4000²", corner.toarray, lambda _: C.to_dense(), pair_dense_arrays)
    yield Job(
        "from dense, 4000²",
        lambda: scipy.sparse.csr_array(dense),
        lambda _: sparsa.Matrix.from_dense(dense),
        pair_storage_arrays,
    )


def generate_cusparse_jobs(a: Any, ids: Any) -> Iterator[Job]:
    peer = importlib.import_module("cusparse_peer").Conversions(a, ids)
    A = sparsa.Matrix.from_csr(peer.ptr, peer.col, peer.val, shape=a.shape)
    yield Job("CSR to COO", peer.to_coo, lambda keep_ids: A.to_coo(keep_ids=keep_ids), lambda C, rows: [(C.rows, rows)])
    wide = A.with_index_type("int64")
    yield Job(
        "64-bit CSR to COO, beside its floor",
        peer.write_int64_coo_bytes,
        lambda _: wide.to_coo(),
        lambda C, _: [(C.rows, peer.row)],
    )
    C = sparsa.Matrix.from_coo(peer.row, peer.col, peer.val, shape=a.shape)
    yield Job(
        "sorted COO to CSR",
        peer.to_csr,
        lambda keep_ids: C.to_csr(keep_ids=keep_ids),
        lambda B, ptr: [(B.offsets, ptr)],
    )
    yield Job("transposition", peer.transpose, lambda keep_ids: A.to_csc(keep_ids=keep_ids), pair_storage_arrays)
    with_ids = sparsa.Matrix.from_csr(peer.ptr, peer.col, peer.val, shape=a.shape, ids=peer.ids)
    yield Job("id order", peer.sort_by_id, lambda _: with_ids.to_coo("id"), pair_storage_arrays)


def main() -> None:
    args = make_workload_parser(__doc__, ["mesh_scalar", "social_weighted"]).parse_args()
    on_cpu = args.device == "cpu"
    xp = np if on_cpu else importlib.import_module("cupy")

    def time_call(run: Callable[[], Any]) -> float:
        return measure_microseconds(run, lambda: sparsa.synchronize(args.device), batch_count=3 if on_cpu else 7)

    def benchmark_job(name: str, job: Job) -> None:
        for keep_ids in True, False:
            for actual, expected in job.pair_arrays(job.run_sparsa(keep_ids), job.run_peer()):
                if not xp.array_equal(xp.from_dlpack(actual), expected):
                    raise AssertionError(f"{name}, {job.name}: the results differ")
        peer_time, time_with_ids, time_without_ids = (
            time_call(job.run_peer),
            time_call(lambda: job.run_sparsa(True)),
            time_call(lambda: job.run_sparsa(False)),
        )
        print_row(
            name,
            job.name,
            f"{peer_time:.0f}",
            f"{time_with_ids:.0f}",
            f"{peer_time / time_with_ids:.2f}",
            f"{peer_time / time_without_ids:.2f}",
        )

    print_row(
        "matrix", "conversion", "SciPy, µs" if on_cpu else "cuSPARSE, µs", "Sparsa, µs", "speed-up", "dropping ids"
    )
    print_row(*["---"] * 6)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, a in load_workloads(args.names, args.scale, args.seed, args.keep or Path(temporary_directory)):
            ids = xp.random.permutation(a.nnz).astype("int32")
            for job in (generate_scipy_jobs if on_cpu else generate_cusparse_jobs)(a.astype("float32"), ids):
                benchmark_job(name, job)


if __name__ == "__main__":
    main()
