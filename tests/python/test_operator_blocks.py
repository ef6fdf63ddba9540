import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import scipy.special
import sparsa
from numpy.testing import assert_allclose, assert_array_equal
from sparsa import blocks


def to_dense_tensor(block):
    i, j, k, coefficients = block.tensor()
    tensor = np.zeros((block.shape[0], block.value_count, block.shape[1]))
    tensor[i, j, k] = coefficients
    return tensor


def assemble_bsr(S, matrices):
    return scipy.sparse.bsr_array((matrices, S.indices, S.indptr), shape=np.multiply(S.shape, matrices.shape[1:]))


@pytest.mark.parametrize("basis", ["legendre", "hermite"])
@pytest.mark.parametrize(("variables", "degree"), [(1, 12), (3, 4), (5, 2), (2, 0)])
def test_galerkin_tensor_matches_quadrature(basis, variables, degree):
    is_legendre, orders = basis == "legendre", np.arange(degree + 1)[:, None]
    points, weights = (scipy.special.roots_legendre if is_legendre else scipy.special.roots_hermitenorm)(2 * degree + 1)
    weights /= weights.sum()
    psi = (scipy.special.eval_legendre if is_legendre else scipy.special.eval_hermitenorm)(orders, points)
    psi /= np.sqrt(psi**2 @ weights)[:, None]
    univariate_tensor = np.einsum("iq,jq,kq,q->ijk", psi, psi, psi, weights)
    block = blocks.Galerkin(variables, degree, basis)
    expected = np.prod([univariate_tensor[np.ix_(n, n, n)] for n in block.terms.T], axis=0)
    assert_allclose(to_dense_tensor(block), expected, rtol=1e-11, atol=1e-13 * expected.max())


def test_products_accept_flat_and_blocked_vectors(S, rng, device):
    values = rng.random((S.nnz, 2, 3))
    K, a = sparsa.OperatorMatrix(S, blocks.Dense(2, 3), values, device), assemble_bsr(S, values)
    assert (K.shape, K.nnz, K.device.partition(":")[0]) == (a.shape, a.nnz, device)
    x, y = rng.random((50, 3)), rng.random((70, 2))
    assert_allclose(K @ x.ravel(), a @ x.ravel())
    assert_allclose(K @ x, (a @ x.ravel()).reshape(70, 2))
    assert_allclose(K.T @ y, (a.T @ y.ravel()).reshape(50, 3))
    assert_allclose(y @ K, K.T @ y)
    expected = 2 * (a @ x.ravel()) - y.ravel()
    assert sparsa.multiply(K, np.asfortranarray(x), out=y, alpha=2, beta=-1) is y
    assert_allclose(y.ravel(), expected)
    assert_array_equal(K.to_scipy().toarray(), a.toarray())
    with pytest.raises(ValueError, match="out must be contiguous"):
        sparsa.multiply(K, x, out=np.asfortranarray(y))
    with pytest.raises(ValueError, match=rf"must have the shape \({S.nnz}, 6\)"):
        K.update_values(values.reshape(6, -1))
    K.update_values(2 * values)
    assert_allclose(K @ x.ravel(), 2 * (a @ x.ravel()))


def test_user_defined_blocks_match_assembled_matrix(S, rng):
    cross = blocks.Traced(lambda a, x: np.cross(a, x), 3, 3)
    explicit = blocks.Tensor([0, 0, 1, 1, 2, 2], [1, 2, 2, 0, 0, 1], [2, 1, 0, 2, 1, 0], [1, -1] * 3, shape=(3, 3, 3))
    assert_array_equal(to_dense_tensor(cross), to_dense_tensor(explicit))

    def reflect(a, x):
        return x - 2 * a * (a @ x) / (a @ a)

    values, x = rng.random((S.nnz, 3)), rng.random((50, 3))
    matrices = np.array([[reflect(a, basis_vector) for basis_vector in np.eye(3)] for a in values])
    K = sparsa.OperatorMatrix(S, blocks.Traced(reflect, 3, 3), values)
    assert_allclose((K @ x).ravel(), assemble_bsr(S, matrices) @ x.ravel())


def test_traced_select_ignores_nan_in_unselected_branch():
    def divide_if_nonzero(a, x):
        return [sparsa.select(a[0] != 0, sparsa.select(a[0] > 0, np.sqrt(a[0]), 3) * x[0] / a[0], 7 * x[0])]

    K = sparsa.OperatorMatrix(scipy.sparse.eye_array(3), blocks.Traced(divide_if_nonzero, 1, 1), [0.0, 4.0, -2.0])
    assert_array_equal(K @ np.ones(3), [7, 0.5, -1.5])


@pytest.mark.parametrize("preconditioner", ["auto", "block_jacobi", "mean"])
def test_cg_solves_operator_matrix(preconditioner, rng, device):
    laplacian_1d = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(20, 20))
    S, block = scipy.sparse.kronsum(laplacian_1d, laplacian_1d, format="csr"), blocks.Galerkin(2, 2)
    K = sparsa.OperatorMatrix(S, block, np.outer(S.data, [1, 0.2, 0.1, 0, 0, 0.05]), device)
    b = rng.random((400, 6))
    result = sparsa.solve.cg(K, b, preconditioner=preconditioner, rtol=1e-10)
    assert result.converged
    assert result.iterations < (30 if preconditioner == "mean" else 200)
    assert_allclose(result.x, scipy.sparse.linalg.spsolve(K.to_scipy(), b.ravel()).reshape(400, 6), atol=1e-7)
    assert_array_equal(K.mean().to_scipy().toarray(), S.toarray())


def test_mean_preconditioner_accepts_ill_conditioned_and_rejects_nonsymmetric():
    def solve_tridiagonal(diagonals):
        S = scipy.sparse.diags_array(diagonals, offsets=[-1, 0, 1], shape=(700, 700), format="csr")
        K = sparsa.OperatorMatrix(S, blocks.Galerkin(1, 1), np.outer(S.data, [1, 0.1]).astype("float32"))
        return sparsa.solve.cg(K, np.ones((700, 2), "float32"), preconditioner="mean", rtol=0.05)

    assert solve_tridiagonal([-1.0, 2.0, -1.0]).converged
    with pytest.raises(ValueError, match="needs a symmetric mean"):
        solve_tridiagonal([-1.5, 2.0, -0.5])


def test_diffusion_example_matches_monte_carlo():
    example = Path(__file__).parents[2] / "examples/random_diffusion.py"
    output = subprocess.check_output([sys.executable, example, "--side=11", "--samples=3000"], text=True)
    numbers = map(float, re.findall(r"\d\.\d+(?:e-\d+)?", output))
    mean, variance, sampled_mean, mean_error, sampled_variance, variance_error = numbers
    assert abs(mean - sampled_mean) < 3 * mean_error < mean / 30
    assert abs(variance - sampled_variance) < 3 * variance_error < variance / 8
