import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import sparsa
from numpy.testing import assert_allclose, assert_array_equal

DENSE = np.array([[1, 2, 0, 6, 7], [3, 4, 0, 8, 9], [0, 0, 5, 0, 0]], float)


@pytest.fixture
def J(device):
    return sparsa.BlockMatrix([2, 1], [2, 1, 2], [(0, 0, 0), (1, 1, 4), (0, 2, 5)], range(1, 10), device)


def test_csr_view_matches_dense_matrix(J):
    C = J.to_csr()
    assert (J.shape, J.nnz, J.cell_count, J.dtype) == ((3, 5), 9, 3, np.float64)
    assert_array_equal(C.values, [1, 2, 6, 7, 3, 4, 8, 9, 5])
    assert_array_equal(C.permutation, [0, 1, 4, 5, 8, 2, 3, 6, 7])
    assert_array_equal(C.T.to_dense(), DENSE.T)
    assert_array_equal(J.T.to_scipy().toarray(), DENSE.T)


def test_products_match_dense_matrix(J):
    x, y, d = np.arange(5.0), np.arange(3.0), np.arange(1, 6)
    assert_array_equal(J @ x, DENSE @ x)
    assert_array_equal(J.T @ y, DENSE.T @ y)
    assert_array_equal(J @ np.eye(5), DENSE)
    assert_array_equal(J.multiply_normal(x, d), DENSE.T @ DENSE @ x + d * d * x)
    assert_array_equal(J.multiply_normal(x), DENSE.T @ DENSE @ x)
    assert_array_equal(J.column_blocks(1, 3) @ x[2:], DENSE[:, 2:] @ x[2:])
    assert_array_equal(J.squared_column_norms(), (DENSE**2).sum(0))


def test_inverse_block_diagonal_matches_numpy(J):
    blocks = (DENSE.T @ DENSE + 4 * np.eye(5)) * scipy.linalg.block_diag(*(np.ones((n, n)) for n in (2, 1, 2)))
    inverse = J.normal_block_diagonal([2] * 5).inverse_block_diagonal()
    assert_allclose(inverse.to_scipy().toarray(), np.linalg.inv(blocks))


def test_update_values_uses_block_order(J, device):
    targets = J, J.to("cpu").to_csr(device), sparsa.plan(J.to("cpu"), device=device)
    for target in targets:
        target.update_values(-np.arange(1, 10))
        assert_array_equal(target @ np.ones(5), -DENSE.sum(1))
        with pytest.raises(TypeError, match="float64, which cannot hold complex128"):
            target.update_values(np.ones(9, complex))


def test_values_are_shared_until_replaced():
    values = np.ones(2)
    J = sparsa.BlockMatrix([1], [2], [(0, 0, 0)], values)
    values[0] = 5
    assert J @ [1, 1] == 6
    J.scale_columns([2, 3])
    assert J @ [1, 1] == 13
    assert_array_equal(values, [5, 1])


def test_device_copy_is_updated_in_place(opencl):
    J = sparsa.BlockMatrix([1], [2], [(0, 0, 0)], [1.0, 2.0], opencl)
    shared = J.values
    J.update_values([3.0, 4.0])
    assert_array_equal(shared, [3, 4])


def test_from_bsr_handles_duplicate_blocks_and_promotes_types(rng):
    data = rng.random((3, 2, 3), "float32")
    S = scipy.sparse.bsr_array((data, [1, 0, 1], [0, 3, 3]), shape=(4, 6))
    x = rng.random(6) * 1j
    assert_allclose(sparsa.BlockMatrix.from_bsr(S) @ x, S @ x, rtol=1e-6)
    assert_array_equal(S.indices, [1, 0, 1])


def test_invalid_cells_are_rejected():
    assert_array_equal(sparsa.BlockMatrix([2], [1], [], []) @ [1.0], [0, 0])
    with pytest.raises(ValueError, match=r"cell 0 .* overlap cell 1"):
        sparsa.BlockMatrix([2], [1, 1], [(0, 0, 0), (0, 1, 1)], np.ones(4))
    with pytest.raises(ValueError, match="cells must have shape"):
        sparsa.BlockMatrix([2], [1], [(0, 0)], np.ones(2))
    with pytest.raises(ValueError, match="must be int32 or int64, not float64"):
        sparsa.BlockMatrix([2], [1], [(0, 0, 0.5)], np.ones(3))
