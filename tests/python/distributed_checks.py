"""Run under mpirun by test_distributed.py. Each rank builds the same global matrix and checks its local rows."""

import sys

import numpy as np
import pytest
import scipy.sparse
import sparsa
from mpi4py import MPI

comm, device, rng = MPI.COMM_WORLD, sys.argv[1], np.random.default_rng(0)
is_last_rank = comm.rank == comm.size - 1


def get_local_slice(size):
    """Returns this rank's slice of range(size). Rank 1 gets an empty slice."""
    starts = np.cumsum([0] + [rank != 1 for rank in range(comm.size)])
    return slice(*(starts[comm.rank : comm.rank + 2] * size // starts[-1]))


def check_products_and_solves():
    S = scipy.sparse.random_array((90, 90), density=0.05, rng=rng)
    S = (S + S.T + 9 * scipy.sparse.eye_array(90)).tocsr()
    local, x = get_local_slice(90), rng.random(90)
    A = sparsa.DistributedMatrix(comm, S[local], device)
    assert (A.shape, A.nnz, A.own_rows, A.own_columns) == (S.shape, S.nnz, range(90)[local], range(90)[local])
    assert A.device == sparsa.local_device(comm, device)
    assert A.halo.received == len(set(S[local].indices) - set(A.own_rows))
    np.testing.assert_allclose(A @ x[local], (S @ x)[local])
    np.testing.assert_allclose(x[local] @ A, (x @ S)[local])
    np.testing.assert_allclose(A @ np.c_[x, 2 * x][local], (S @ np.c_[x, 2 * x])[local])
    for solve in sparsa.solve.cg, sparsa.solve.bicgstab, sparsa.solve.cgnr:
        np.testing.assert_allclose(solve(A, (S @ x)[local], rtol=1e-12).x, x[local], atol=1e-9)
    np.testing.assert_allclose(np.asarray(sparsa.graph.pagerank(A)), sparsa.graph.pagerank(S)[local], atol=1e-10)
    np.testing.assert_allclose(
        sparsa.solve.cg(lambda v: A @ v + v, (S @ x + x)[local], comm=comm).x, x[local], atol=1e-6
    )
    penalized = S + scipy.sparse.diags_array(1e12 * (np.arange(90) == 89))
    solution = sparsa.solve.cg(
        sparsa.DistributedMatrix(comm, penalized.tocsr()[local], device), (penalized @ x)[local]
    ).x
    np.testing.assert_allclose(solution, x[local], atol=1e-6)
    A.update_values(-S[local].data)
    np.testing.assert_allclose(A @ x[local], -(S @ x)[local])
    return A, x[local]


def check_block_matrices():
    graph, local = scipy.sparse.random_array((12, 12), density=0.4, format="csr", rng=rng), get_local_slice(12)
    values, x = rng.random((graph.nnz, 2, 3)), rng.random((12, 3))
    expected = (scipy.sparse.bsr_array((values, graph.indices, graph.indptr), (24, 36)) @ x.ravel()).reshape(12, 2)
    rows, local_values = graph[local], values[graph.indptr[local.start] : graph.indptr[local.stop]]
    K = sparsa.DistributedMatrix(comm, sparsa.OperatorMatrix(rows, sparsa.blocks.Dense(2, 3), local_values), device)
    np.testing.assert_allclose(K @ x[local], expected[local])
    columns = np.tile(x.reshape(-1, 1), 3)[
        3 * local.start : 3 * local.stop
    ]  # An empty rank sees the shape of x[local].
    np.testing.assert_allclose((K @ columns)[:, 2], expected[local].ravel())
    row_count, cells = rows.shape[0], np.c_[rows.tocoo().row, rows.indices, 6 * np.arange(rows.nnz)]
    J = sparsa.DistributedMatrix.from_blocks(
        comm, [2] * row_count, [3] * row_count, cells, local_values.ravel(), device
    )
    np.testing.assert_allclose(J @ x[local].ravel(), expected[local].ravel())


def check_error_propagation(A, x):
    def fail_on_last_rank(r):
        return {}["absent"] if is_last_rank else r

    with pytest.raises(TypeError if is_last_rank else sparsa.Error, match="matrix must be a SciPy"):
        sparsa.DistributedMatrix(comm, None if is_last_rank else scipy.sparse.eye_array(1))
    with pytest.raises(sparsa.FileError, match=r"absent\.mtx: cannot open"):
        sparsa.DistributedMatrix.read(comm, "absent.mtx")
    with pytest.raises(ValueError, match=f"on rank {comm.size - 1}"):
        A @ (x[1:] if is_last_rank else x)
    with pytest.raises(ValueError, match="different calls"):
        A @ np.ones((len(x), 2 + is_last_rank))
    with pytest.raises(ValueError if is_last_rank else sparsa.Error, match="inhomogeneous"):
        ([[1], [1, 2]] if is_last_rank else x) @ A
    with pytest.raises(ValueError if is_last_rank else sparsa.Error, match="éé"), sparsa.together(comm):
        if is_last_rank:
            raise ValueError("é" * 3000)
    with pytest.raises(KeyError if is_last_rank else sparsa.Error, match="absent"):
        sparsa.solve.cg(A, x, preconditioner=fail_on_last_rank)
    with pytest.raises(ZeroDivisionError if is_last_rank else sparsa.Error, match="by zero"), sparsa.together(comm):
        for step in range(5):
            A @ (x * (1 // (3 - step if is_last_rank else 1)))
    with pytest.raises(ValueError, match="pass comm="):
        sparsa.solve.cg(lambda v: A @ v, x)
    with pytest.raises(ValueError, match="no semiring"):
        sparsa.multiply(A, x, semiring=sparsa.semirings.min_plus)


check_error_propagation(*check_products_and_solves())
check_block_matrices()
