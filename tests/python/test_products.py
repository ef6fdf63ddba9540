import gc
import threading

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import sparsa
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture(params=[sparsa.Matrix, lambda S, device: sparsa.plan(sparsa.Matrix(S, device))], ids=["direct", "plan"])
def make_operator(request, device):
    return lambda S: request.param(S, device)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "lil"])
def test_products_match_scipy(make_operator, S, format, rng):
    A = make_operator(S.asformat(format))
    x, u = rng.random(50), rng.random(70)
    assert (A.shape, A.nnz, A.dtype) == (S.shape, S.nnz, S.dtype)
    assert_allclose(A @ x, S @ x)
    assert_allclose(A.T @ u, S.T @ u)
    assert_allclose(u @ A, u @ S)


def test_adjoint_product_matches_scipy(make_operator, S, rng):
    S = S * (1 + 2j)
    u = rng.random(70) + 1j
    assert_allclose(make_operator(S).H @ u, S.conj().T @ u)
    assert_allclose(make_operator(S).H.T @ u[:50], S.conj() @ u[:50])


def test_out_alpha_beta_and_strides(make_operator, S, rng):
    x, y = rng.random(100)[::-2], rng.random(210)
    expected = y.copy()
    expected[::3] = 2 * (S @ x) - 0.5 * y[::3]
    out = y[::3]
    assert sparsa.multiply(make_operator(S), x, out=out, alpha=2, beta=np.float32(-0.5)) is out
    assert_allclose(y, expected)


def test_multi_vector_product_allows_aliased_output(make_operator, S, rng):
    X = rng.random((50, 3))
    assert_allclose(make_operator(S) @ X, S @ X)
    square = rng.random((50, 2))
    expected = S[:50] @ square
    sparsa.multiply(make_operator(S[:50]), square, out=square[:, ::-1])
    assert_allclose(square[:, ::-1], expected)


@pytest.mark.parametrize(
    ("values", "x", "result"),
    [
        ("float32", "float32", "float32"),
        ("float32", "float64", "float64"),
        ("float64", "int64", "float64"),
        ("float32", "complex64", "complex64"),
        ("int32", "float32", "float64"),
        ("int8", "bool", "int32"),
        ("uint32", "int32", "int64"),
        ("float64", ">f8", "float64"),
    ],
)
def test_types_promote_as_in_numpy(values, x, result):
    S = scipy.sparse.csr_array(np.array([[1, 2], [0, 3]], values))
    y = sparsa.Matrix(S) @ np.ones(2, x)
    assert y.dtype == result
    assert_array_equal(y, [3, 3])


def test_pattern_product_takes_dtype_of_x_and_alpha():
    A = sparsa.Matrix.from_coo([0, 0, 1], [0, 1, 1], shape=(2, 2))
    assert A.values is None
    assert (A @ np.ones(2, "float32")).dtype == "float32"
    assert (A @ [1, 2**60]).tolist() == [2**60 + 1, 2**60]
    assert sparsa.multiply(A, [1, 2], alpha=0.5).tolist() == [1.5, 1]


def test_vectors_stay_on_their_device(make_operator, device, S, rng):
    x = rng.random(50)
    y = make_operator(S) @ sparsa.Vector(x, device)
    assert isinstance(y, sparsa.Vector)
    assert y.device.startswith(device)
    assert_allclose(y.to_numpy(), S @ x)


def test_warp_per_row_method_matches_scipy(device, S, rng):
    x = rng.random(50)
    assert_allclose(sparsa.multiply(sparsa.Matrix(S, device), x, method="warp_per_row"), S @ x)


def test_plan_outlives_matrix_and_accepts_new_values(device, S, rng):
    x, values = rng.random(50), rng.random(S.nnz)
    P = sparsa.plan(sparsa.Matrix(S.copy(), device))
    gc.collect()
    assert_allclose(P @ x, S @ x)
    P.update_values(values)
    S.data = values
    assert_allclose(P @ x, S @ x)
    with pytest.raises(TypeError, match="cannot hold complex128"):
        P.update_values(values + 1j)
    with pytest.raises(ValueError, match="got 3 of float64"):
        P.update_values(values[:3])


def test_scipy_solvers_accept_matrix_and_plan(make_operator, S, rng):
    b = rng.random(70)
    spd = (S @ S.T + scipy.sparse.eye_array(70)).tocsr()
    x, status = scipy.sparse.linalg.cg(make_operator(spd), b, rtol=1e-10)
    assert status == 0
    assert_allclose(spd @ x, b, atol=1e-8)
    least_squares = scipy.sparse.linalg.lsqr(make_operator(S), b, atol=1e-12, btol=1e-12)[0]
    assert_allclose(least_squares, np.linalg.lstsq(S.toarray(), b)[0], atol=1e-8)


def test_concurrent_products_are_thread_safe(make_operator, S):
    A, results = make_operator(S), {}
    threads = [threading.Thread(target=lambda k=k: results.update({k: A @ np.full(50, k + 0.0)})) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for k in range(4):
        assert_allclose(results[k], k * S.sum(1))


def test_invalid_arguments_raise_without_modifying_out(make_operator, S):
    A, x, out = make_operator(S), np.ones(50), np.full(70, 7.0)
    read_only = out.view()
    read_only.flags.writeable = False
    for error, message, call in [
        (ValueError, "needs x of 50", lambda: sparsa.multiply(A, out, out=out)),
        (ValueError, "read-only", lambda: sparsa.multiply(A, x, out=read_only)),
        (ValueError, "beta scales out", lambda: sparsa.multiply(A, x, beta=1)),
        (ValueError, "alpha is not a value", lambda: sparsa.multiply(A, x, out=out, alpha=1j)),
        (ValueError, "method", lambda: sparsa.multiply(A, x, method="fast")),
        (ValueError, "shape", lambda: A @ 1.0),
        (TypeError, "float32 cannot hold", lambda: sparsa.multiply(A, x, out=out.astype("float32"))),
        (TypeError, "out must be an array", lambda: sparsa.multiply(A, x, out=[0.0] * 70)),
        (TypeError, "masked", lambda: A @ np.ma.masked_less(np.arange(50.0), 3)),
        (TypeError, "no type that holds", lambda: A @ np.ones(50, "longdouble")),
        (TypeError, "sparsa.Matrix", lambda: sparsa.multiply(S, x)),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert (out == 7).all()
