"""Which arrays a matrix shares with its caller, and the effect of modifying them afterward."""

import copy
import gc

import numpy as np
import pytest
import scipy.sparse
import sparsa
from numpy.testing import assert_allclose, assert_array_equal


def make_unsorted(format="csr"):
    """[[2, 0, 1], [0, 0, 3], [5, 4, 0]] as CSR, with a stored zero."""
    arrays = np.array([1.0, 2, 3, 0, 4, 5]), np.array([2, 0, 2, 1, 1, 0], "int32"), np.array([0, 2, 4, 6], "int32")
    return getattr(scipy.sparse, f"{format}_array")(arrays, shape=(3, 3))


IN_PLACE_CALLS = {
    "max": lambda S: S.max(),
    "sort_indices": lambda S: S.sort_indices(),
    "sum_duplicates": lambda S: S.sum_duplicates(),
    "eliminate_zeros": lambda S: S.eliminate_zeros(),
}


def test_matrix_copies_scipy_arrays_by_default(device, tmp_path):
    size = 50_000 if device == "cpu" else 500
    S = scipy.sparse.diags_array([1.0, 2.0, 3.0], offsets=[-1, 0, 1], shape=(size, size), format="csr")
    A, expected = sparsa.Matrix(S, device), S.copy()
    S.setdiag(0)
    S.eliminate_zeros()
    assert_array_equal(A @ np.ones(size), expected.sum(1))
    assert (sparsa.graph.triangles(A), A.merged().nnz) == (0, expected.nnz)
    sparsa.write(tmp_path / "a.mtx", A)
    assert (sparsa.read(tmp_path / "a.mtx").to_scipy() != expected).nnz == 0


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("is_canonical", [False, True])
def test_later_writes_are_visible_only_with_copy_false(format, is_canonical):
    S = (make_unsorted().sorted_indices() if is_canonical else make_unsorted()).asformat(format)
    expected, snapshots = S @ np.arange(3.0), [sparsa.Matrix(S)]
    if format == "bsr":
        snapshots.append(sparsa.BlockMatrix.from_bsr(S))
    if format in ("bsr", "dia"):
        with pytest.raises(sparsa.InvalidArgument, match=f"the format is {format}"):
            sparsa.Matrix(S, copy=False)
    else:
        shared = sparsa.Matrix(S, copy=False)
    S.data *= 2
    for A in snapshots:
        assert_array_equal(A @ np.arange(3.0), expected)
    if format not in ("bsr", "dia"):
        assert_array_equal(shared @ np.arange(3.0), 2 * expected)


def test_shared_arrays_are_kept_alive(S):
    A, expected = sparsa.Matrix(S, copy=False), S.sum(1)
    assert np.shares_memory(A.values, S.data)
    assert np.shares_memory(A.columns, S.indices)
    with pytest.raises(sparsa.InvalidArgument, match="cannot share these int8 values"):
        sparsa.Matrix(S.astype("int8"), copy=False)
    del S
    gc.collect()
    assert_allclose(A @ np.ones(50), expected)


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize("call", IN_PLACE_CALLS)
def test_in_place_reordering_of_shared_values_is_detected(format, call):
    S = make_unsorted(format)
    expected, arrays = S.toarray(), (S.indptr, S.indices, S.data)
    constructor = getattr(sparsa.Matrix, f"from_{format}")
    sharing = [constructor(*arrays, shape=S.shape), sparsa.Matrix(S, copy=False)]
    sharing += [sharing[0].T, sharing[0].to_coo("stored"), sparsa.Matrix(sharing[0])]
    independent = [constructor(*arrays, shape=S.shape, copy=True), sparsa.plan(sharing[0]), sharing[0].sorted()]
    IN_PLACE_CALLS[call](S)
    del S, arrays
    for A in sharing:
        for use in (lambda A: A @ np.ones(3), lambda A: A.T @ np.eye(3), sparsa.plan, sparsa.Matrix.to_dense):
            with pytest.raises(sparsa.InvalidArgument, match="sorted or compacted in place"):
                use(A)
    for A in independent:
        assert_array_equal(A @ np.eye(3), expected)


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_in_place_sort_of_arrays_shared_with_coo_is_detected(format):
    S = make_unsorted(format)
    coo = S.tocoo(copy=False)
    A = sparsa.Matrix.from_coo(coo.row, coo.col, coo.data, shape=S.shape)
    S.max()
    with pytest.raises(sparsa.InvalidArgument, match="sorted or compacted in place"):
        A @ np.ones(3)


@pytest.mark.parametrize("garbage", [0, -1, 10**6])
def test_index_arrays_are_copied(garbage):
    S = make_unsorted()
    expected, ids, coo = S.toarray(), np.arange(6), S.tocoo(copy=True)
    matrices = [
        sparsa.Matrix.from_csr(S.indptr, S.indices, S.data, shape=S.shape, ids=ids),
        sparsa.Matrix.from_coo(coo.row, coo.col, S.data, shape=S.shape),
    ]
    for array in (S.indptr, S.indices, ids, coo.row, coo.col):
        array[:] = garbage
    S.data *= 2
    for A in matrices:
        assert_array_equal(A.T @ np.eye(3), 2 * expected.T)
    assert list(matrices[0].ids) == list(range(6))


def test_update_values_affects_views_but_not_copies(device):
    values = np.array([1.0, 2.0, 3.0])
    A = sparsa.Matrix.from_csr([0, 2, 3], [0, 1, 1], values, shape=(2, 2), device=device)
    views, converted = [A, A.T.T, A.H.H, sparsa.Matrix(A), copy.copy(A)], [A.to_coo(), sparsa.Matrix(A, copy=True)]
    for scale in 2, 3:
        views[scale].update_values(scale * values)
        for view in views:
            assert list(view @ np.ones(2)) == [3 * scale, 3 * scale]
    snapshot = A.to_csr()
    A.update_values([0.0, 0.0, 0.0])
    assert [list(matrix @ np.ones(2)) for matrix in (*converted, snapshot, A)] == [[3, 3], [3, 3], [9, 9], [0, 0]]
    assert list(values) == [1, 2, 3]


def test_update_values_accepts_each_order_and_dtype(device):
    A = sparsa.Matrix.from_coo([1, 0], [0, 1], [10j, 20], shape=(2, 2), device=device).to_csr()
    A.update_values([1j, 2], order="id")
    assert np.asarray(A.to_dense()).tolist() == [[0, 2], [1j, 0]]
    A.H.update_values([3j, 4])
    assert list(A.H.values) == [3j, 4]
    half = sparsa.Matrix.from_coo([0], [0], np.ones(1, "float16"), shape=(1, 1), device=device)
    half.update_values([0.5])
    assert list(half.values) == [0.5]
    for arguments, message in [([1], "expected 2 values"), ([[1, 2]], "2 dimensions")]:
        with pytest.raises(sparsa.InvalidArgument, match=message):
            A.update_values(arguments)
    with pytest.raises(sparsa.InvalidArgument, match="is a pattern"):
        A.astype(bool).update_values([1, 2])


def test_spmm_values_require_order_when_ambiguous(device):
    A = sparsa.Matrix.from_coo([1, 0], [0, 1], [10.0, 20.0], shape=(2, 2), device=device).to_csr()
    identity, expected = np.eye(2), [[0, 20], [10, 0]]
    with pytest.raises(sparsa.InvalidArgument, match='order="stored"'):
        sparsa.spmm(A, identity, values=A.values)
    assert sparsa.spmm(A, identity, values=A.values, order="stored").tolist() == expected
    assert sparsa.spmm(A, identity, values=[10.0, 20.0], order="id").tolist() == expected
    assert sparsa.spmm(A.astype(bool), identity, values=[10.0, 20.0]).tolist() == expected
    assert sparsa.sddmm(A, np.array(expected, float), identity, order="stored").tolist() == list(A.values)


def test_nonlinear_traced_block_copies_values():
    block = sparsa.blocks.Traced(lambda a, x: a * a * x, size=1, value_count=1)
    values = np.array([[2.0]])
    K = sparsa.OperatorMatrix(sparsa.Matrix.from_coo([0], [0], shape=(1, 1)), block, values)
    values[:] = 3
    assert (K.values.tolist(), (K @ [1.0]).tolist()) == ([[2]], [4])
    with pytest.raises(ValueError, match="read-only"):
        K.values[:] = 3


def test_matrix_rejects_comparison_and_array_conversion(S):
    A = sparsa.Matrix(S)
    for misuse in (lambda: sparsa.Matrix(S) == A, lambda: A != 0, lambda: A == S, lambda: np.asarray(A)):
        with pytest.raises(TypeError, match="to_scipy"):
            misuse()
    assert A not in (None, "auto")
    assert {A: 1}[A] == 1


@pytest.mark.parametrize("name", ["sum", "max", "min", "all", "any", "argmax", "argmin"])
def test_vector_reductions_match_numpy(device, name):
    for elements in np.array([0.0, 3, -1, 3, -1]), np.array([1, np.nan, 2, np.nan]), np.array([4, 0, 7], "int32"):
        vector = sparsa.Vector(elements, device, fill=3)
        for result in getattr(vector, name)(), getattr(np, name)(vector), getattr(vector.to_sparse(), name)():
            assert_array_equal(result, getattr(elements, name)(), strict=True)


def test_graph_results_support_documented_methods_on_every_device(device):
    A = sparsa.Matrix.from_coo([0, 1, 0], [1, 2, 2], [1.0, 1.0, 5.0], shape=(4, 4), device=device)
    assert sparsa.graph.pagerank(A).argmax() == 2
    assert (A.to_dense() == A.to_scipy().toarray()).all()


def test_dlpack_copies_on_request(device):
    vector = sparsa.Vector([1.0, 2.0], device)
    copied = np.from_dlpack(vector, device="cpu", copy=True)
    copied[0] = 9
    assert (list(vector), list(copied)) == ([1, 2], [9, 2])
    if not device.startswith("cuda"):
        assert np.from_dlpack(vector, copy=True).tolist() == [1, 2]
    if device != "cpu":
        columns = sparsa.Matrix.from_coo([0], [1], shape=(2, 2), device=device).columns
        assert not np.from_dlpack(columns, device="cpu").flags.writeable
