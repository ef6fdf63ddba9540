import numpy as np
import pytest
import scipy.sparse
import sparsa
from numpy.testing import assert_allclose, assert_array_equal

OPERATIONS = {
    "mul": np.multiply,
    "add": np.add,
    "sub": np.subtract,
    "div": np.divide,
    "copy_lhs": lambda x, w: x + 0 * w,
    "copy_rhs": lambda x, w: w + 0 * x,
}


def reduce_rows(S, terms, reduce):
    rows = np.split(terms, S.indptr[1:-1])
    return np.array([getattr(row, reduce)(0) if len(row) else np.zeros(terms.shape[1:]) for row in rows])


@pytest.mark.parametrize("op", OPERATIONS)
@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
def test_multi_head_spmm_matches_numpy(op, reduce, rng):
    S = scipy.sparse.random_array((40, 30), density=0.08, format="csr", rng=rng)
    X, values = rng.normal(size=(30, 2, 5)), rng.uniform(1, 2, (S.nnz, 2))
    terms = OPERATIONS[op](X[S.indices], values[:, :, None])
    assert_allclose(sparsa.spmm(S, X, reduce, op=op, values=values), reduce_rows(S, terms, reduce))
    terms = OPERATIONS[op](X[S.indices, 0], S.data[:, None])
    assert_allclose(sparsa.spmm(sparsa.plan(S), X[:, 0], reduce, op=op), reduce_rows(S, terms, reduce))


@pytest.mark.parametrize("op", OPERATIONS)
def test_elementwise_sddmm_matches_numpy(op, S, rng):
    U, V, C = rng.random((70, 3)), rng.uniform(1, 2, (50, 3)), S.tocoo()
    assert_allclose(sparsa.sddmm(S, U, V, op=op), OPERATIONS[op](U[C.row], V[C.col]))


def test_host_arrays_of_any_layout_are_accepted(S, rng, device):
    A, X, U, C = sparsa.Matrix(S, device), rng.random((50, 8)), rng.random((70, 8)), S.tocoo()
    for layout in X, np.asfortranarray(X), np.tile(X[::-1], 2)[::-1, :8]:
        assert_allclose(A @ layout, S @ X)
    out = np.ones((8, 140)).T[::2]
    sparsa.multiply(A, X, out, beta=2)
    assert_allclose(out, S @ X + 2)
    assert_allclose(sparsa.sddmm(A, U, X), (U[C.row] * X[C.col]).sum(1))
    assert (A @ X[:, :0]).shape == (70, 0)
    assert_allclose(np.asarray(sparsa.spmm(A, sparsa.Matrix.from_dense(X, device).to_dense())), S @ X)


def test_values_and_arg_indices_are_indexed_by_id():
    A = sparsa.Matrix.from_csr([0, 0, 3], [0, 1, 1], shape=(2, 2), ids=[4, 0, 2])
    y, arg_indices = sparsa.spmm(A, [-5, 9], "max", values=[1, 7, 1, 7, -1], return_winners=True)
    assert (y.tolist(), arg_indices.tolist()) == ([0, 9], [-1, 0])
    assert sparsa.spmm(A, None, op="copy_rhs", values=np.arange(5.0)).tolist() == [0, 6]
    assert sparsa.spmm(A, [1.0, 2.0], op=lambda x, w: np.maximum(x, 1.5) * w).tolist() == [0, 5.5]
    assert sparsa.sddmm(A, [1, 10], [2, 3]).tolist() == [30, 0, 30, 0, 20]
    with pytest.raises(ValueError, match=r"shapes \(2, 4\) and \(5, 3\) have incompatible feature dimensions"):
        sparsa.spmm(A, np.ones((2, 4)), values=np.ones((5, 3)))


def test_sddmm_with_unused_ids_reads_aliased_input_before_clearing_out(device):
    A = sparsa.Matrix.from_coo([0, 2], [0, 1], shape=(3, 2), ids=[2, 0], device=device)
    U = np.array([1.0, 10.0, 100.0])
    with pytest.raises(ValueError, match="V must be 2 x 1"):
        sparsa.sddmm(A, U, np.ones(5), out=U)
    assert U.tolist() == [1, 10, 100]
    assert sparsa.sddmm(A, U, np.array([2.0, 3.0]), out=U).tolist() == [300, 0, 2]


def test_plan_spmm_uses_updated_values(S, rng):
    P, X = sparsa.plan(S), rng.random((70, 3))
    assert_allclose(P.T @ X, S.T @ X)
    P.update_values(-S.data)
    assert_allclose(P.T @ X, -S.T @ X)


def test_float16_values_are_stored_without_widening():
    ones = np.ones(5000, "float16")
    A = sparsa.Matrix.from_csr([0, 5000], np.arange(5000, dtype="int32"), ones, shape=(1, 5000))
    for y in A @ ones, sparsa.plan(A.T).T @ ones, A.to_coo() @ ones[:, None], sparsa.spmm(A.astype("float64"), ones):
        assert (y.dtype, y.item()) == ("float16", 5000)
    assert (A.dtype, (A @ ones.astype("float32")).dtype, (A.astype("float32") @ ones).dtype) == ("f2", "f4", "f4")
    ones[0] = 0
    assert (A @ ones).item() == 5000  # 4999 is not representable in float16.
    assert A.without_zeros().nnz == sparsa.reduce(A, sparsa.plus) == 4999
    assert sparsa.multiply(A, ones, semiring=sparsa.semirings.max_times).item() == 1
    assert_array_equal(A.to_scipy().data, ones)
