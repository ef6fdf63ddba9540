"""The promotion rules of sparsa/core/promotion.hpp, checked through the public interface against NumPy's."""

import itertools
import types

import numpy as np
import pytest
import sparsa

COMPUTE_DTYPES = [np.dtype(name) for name in ("int32", "int64", "float32", "float64", "complex64", "complex128")]
MATRIX_DTYPES = [np.dtype(bool), np.dtype("float16"), *COMPUTE_DTYPES]
ARRAY_DTYPES = [np.dtype(code) for code in (*"?bhilBHILefdgFDG", ">u2", ">i4", ">f2", ">f4", ">c8")]


def widen(dtype):
    """Returns the first of COMPUTE_DTYPES that represents `dtype` exactly, or None. NumPy lets uint64 round."""
    candidates = () if dtype == np.uint64 else COMPUTE_DTYPES
    return next((candidate for candidate in candidates if np.can_cast(dtype, candidate)), None)


def widen_to_floating(dtype):
    widened = widen(dtype)
    return np.dtype("float64") if widened is not None and widened.kind == "i" else widened


def get_result_dtype(function, *arguments, **options):
    """Returns the dtype of the function's result, or None if it rejects the types."""
    try:
        return function(*arguments, **options).dtype
    except TypeError as error:
        assert "no type that holds" in str(error)
        return None


def assert_same_dtype(actual, expected, *inputs):
    assert str(actual) == str(expected), inputs  # Compared as dtypes, None would equal float64.


def make_identity(dtype):
    return sparsa.Matrix.from_coo([0], [0], [1.0], shape=(1, 1)).astype(dtype)


@pytest.mark.parametrize("alpha", [1, 0.5, 1j])
@pytest.mark.parametrize("matrix_dtype", MATRIX_DTYPES, ids=str)
def test_product_type_matches_numpy(matrix_dtype, alpha):
    A = make_identity(matrix_dtype)
    for x_dtype in ARRAY_DTYPES:
        # A float16 product stays in float16 only if the matrix has that type too, or is a pattern.
        keeps_half = x_dtype == np.float16 and matrix_dtype in (np.float16, np.bool) and alpha != 1j
        operand_dtypes = ("float32" if dtype == np.float16 else dtype for dtype in (matrix_dtype, x_dtype))
        expected = x_dtype if keeps_half else widen(np.result_type(np.result_type(*operand_dtypes), alpha))
        assert_same_dtype(get_result_dtype(sparsa.multiply, A, np.ones(1, x_dtype), alpha=alpha), expected, x_dtype)


def test_fast_path_has_same_result_type_as_multiply():
    for matrix_dtype, x_dtype in itertools.product(MATRIX_DTYPES, COMPUTE_DTYPES):
        A, x = make_identity(matrix_dtype), np.ones(1, x_dtype)
        assert_same_dtype((A @ x).dtype, sparsa.multiply(A, x).dtype, matrix_dtype, x_dtype)


@pytest.mark.parametrize(
    ("matrix_dtype", "x_dtype", "expected"),
    [("bfloat16", "float16", "float32"), ("bfloat16", "int16", "float32"), ("bfloat16", "int32", "float64")],
)
def test_bfloat16_values_promote_as_float32(matrix_dtype, x_dtype, expected):
    assert (make_identity(matrix_dtype) @ np.ones(1, x_dtype)).dtype == expected


@pytest.mark.parametrize("dtype", ARRAY_DTYPES, ids=str)
def test_imported_values_are_widened(dtype):
    values = np.ones(1, dtype)
    expected = dtype if dtype == np.float16 else widen(dtype)
    assert_same_dtype(get_result_dtype(sparsa.Matrix.from_coo, [0], [0], values, shape=(1, 1)), expected)
    assert_same_dtype(get_result_dtype(sparsa.BlockMatrix, [1], [1], [[0, 0, 0]], values), widen_to_floating(dtype))


@pytest.mark.parametrize("operator_dtype", ARRAY_DTYPES, ids=str)
def test_solve_type_matches_numpy(operator_dtype):
    identity = types.SimpleNamespace(shape=(1, 1), dtype=operator_dtype, matvec=lambda x: x)
    for b_dtype in ARRAY_DTYPES:
        actual = get_result_dtype(lambda b: sparsa.solve.cg(identity, b).x, np.ones(1, b_dtype))
        assert_same_dtype(actual, widen_to_floating(np.result_type(operator_dtype, b_dtype)), b_dtype)
