"""Seeded property tests of format conversions, with SciPy as the oracle."""

import numpy as np
import pytest
import scipy.sparse
import sparsa
from numpy.testing import assert_array_equal


@pytest.fixture(params=["empty", "duplicates", "skewed", "wide indices"])
def S(request, rng):
    shape, count = {"empty": ((5, 0), 0), "duplicates": ((9, 7), 4000)}.get(request.param, ((800, 600), 9000))
    index_dtype = "int64" if request.param == "wide indices" else "int32"
    rows, columns = ((rng.random(count) ** 4 * extent).astype(index_dtype) for extent in shape)
    return scipy.sparse.coo_array((rng.integers(-2, 3, count).astype(float), (rows, columns)), shape=shape)


@pytest.fixture(params=["to_coo", "to_csr", "to_csc"])
def A(request, S, device):
    return getattr(sparsa.Matrix(S, device), request.param)()


def assert_matrix_equal(A, S):
    assert A.shape == S.shape
    assert_array_equal(A.to_scipy().toarray(), S.toarray())


def test_id_order_undoes_any_conversion(A, S):
    restored = A.T.to_csr().sorted().T.to_coo(order="id")
    assert restored.ids is None
    for actual, expected in [(restored.rows, S.row), (restored.columns, S.col), (restored.values, S.data)]:
        assert_array_equal(actual, expected)


def test_to_csr_is_stable(S, device):
    C = sparsa.Matrix(S, device).to_csr()
    order = np.argsort(S.row, kind="stable")
    assert_array_equal(np.arange(S.nnz) if C.ids is None else C.ids, order)
    assert_array_equal(C.columns, S.col[order])
    assert sparsa.Matrix(S, device).to_csr(keep_ids=False).ids is None


def test_merged_matches_scipy_canonical_form(A, S):
    merged, expected = A.merged().to_csr(), S.tocsr()
    assert merged.is_sorted or merged.nnz == 0
    for actual, expected_array in [
        (merged.offsets, expected.indptr),
        (merged.columns, expected.indices),
        (merged.values, expected.data),
    ]:
        assert_array_equal(actual, expected_array)


def test_selections_match_scipy(A, S, rng):
    assert A.without_zeros().nnz == np.count_nonzero(S.data)
    assert_matrix_equal(A.without_zeros(), S)
    assert_matrix_equal(A.tril(-1), scipy.sparse.tril(S, -1))
    assert_matrix_equal(A.triu(2), scipy.sparse.triu(S, 2))
    assert_array_equal(A.diagonal(-2), S.diagonal(-2))
    rows = rng.integers(0, S.shape[0], 12)
    assert_matrix_equal(A.take_rows(rows), S.tocsr()[rows])
    p, q = map(rng.permutation, S.shape)
    assert_matrix_equal(A.permuted(p, q), S.tocsr()[p][:, q])


def test_dense_round_trip(A, S, device):
    dense = A.to_dense()
    assert_array_equal(dense, S.toarray())
    for source in dense, np.asfortranarray(S.toarray()):
        assert_matrix_equal(sparsa.Matrix.from_dense(source, device), S)


def test_value_and_index_type_conversions(A, S):
    assert A.astype("int32").dtype == "int32"
    assert_matrix_equal(A.astype("complex64").with_index_type("int64").with_index_type("int32", "int64"), S)
    assert A.astype(bool).values is None


def test_noncontiguous_ids_are_preserved(device):
    A = sparsa.Matrix.from_csr([0, 2, 3], [0, 1, 1], [0.0, 2.0, 3.0], shape=(2, 2), ids=[70, 5, 9], device=device)
    assert_array_equal(A.T.to_csr().ids, [70, 5, 9])
    assert_array_equal(A.to_coo(order="id").values, [2, 3, 0])


def test_invalid_arguments_are_rejected(device):
    A = sparsa.Matrix.from_coo([0], [1], [0.5], shape=(2, 2), device=device)
    with pytest.raises(ValueError, match=r"0\.5, which int32 cannot hold"):
        A.astype("int32")
    with pytest.raises(ValueError, match="order must be one of row, column, id"):
        A.to_coo("ids")
    with pytest.raises(TypeError, match="not booleans"):
        A.take_rows([True, False])
