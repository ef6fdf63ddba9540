"""Elementwise operators and traced functions, against NumPy. The C++ suite compares other back ends to the CPU."""

import itertools
import math
import operator
import subprocess
import sys

import numpy as np
import pytest
import scipy.special
import sparsa
from sparsa import ops

DTYPES = ["int32", "int64", "uint32", "uint64", "float32", "float64"]
EXACT = (
    "add subtract multiply divide floor_divide remainder fmod minimum maximum equal not_equal"
    " less less_equal greater greater_equal logical_and logical_or logical_xor logical_not"
    " negative absolute sqrt isnan isinf isfinite"
)
BITWISE = "bitwise_and bitwise_or bitwise_xor invert left_shift right_shift"
ROUNDED = "exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh power"


def make_edge_case_pairs(dtype):
    if np.dtype(dtype).kind == "f":
        numbers = [0, -0.0, 1, -1, 0.1, -2.5, 7, 1e30, math.inf, -math.inf, math.nan]
    else:
        limits = np.iinfo(dtype)
        numbers = [0, 1, 2, 7, 31, 32, 64, limits.max, limits.min] + ([-1, -2, -7] if limits.min else [])
    return np.array(list(itertools.product(numbers, repeat=2)), dtype).T.copy()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_operation_matches_numpy(dtype):
    pairs, is_floating = make_edge_case_pairs(dtype), np.dtype(dtype).kind == "f"
    for name in f"{EXACT} {f'floor ceil trunc rint {ROUNDED}' if is_floating else BITWISE}".split():
        function = getattr(np, name)
        expected, actual = function(*pairs[: function.nin]), sparsa.map(function, *pairs[: function.nin]).to_numpy()
        assert actual.dtype == expected.dtype, name
        rtol = 8 * np.finfo(dtype).eps if name in ROUNDED.split() else 0
        np.testing.assert_allclose(actual, expected, rtol, err_msg=name) if rtol else np.testing.assert_array_equal(
            actual, expected, name
        )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_python_operators_and_reflected_operators_match_numpy():
    x = np.array([-7, 0, 3, 12], "int32")
    for name in [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "and_",
        "or_",
        "xor",
        "lt",
        "le",
        "gt",
        "ge",
        "eq",
        "ne",
    ]:
        function = getattr(operator, name)
        for traced in (
            (lambda a, f=function: f(a, 5)),
            (lambda a, f=function: f(np.int32(5), a)),
            (lambda a, f=function: f(5, a)),
        ):
            np.testing.assert_array_equal(sparsa.map(traced, x).to_numpy(), traced(x), name, strict=True)
    assert list(sparsa.map(lambda a: np.where(a > 0, a**3, -abs(a) << 1), x)) == [-14, 0, 27, 1728]
    assert sparsa.map(lambda a: a * np.int64(2**30), x)[3] == 12 * 2**30
    assert list(sparsa.map(ops.bit_count, x)) == [30, 0, 2, 2]
    np.testing.assert_allclose(sparsa.map(ops.erf, x / 5), scipy.special.erf(x / 5))


def test_cast_to_integer_saturates():
    x = np.array([-1e30, -1.9, math.nan, 2.9, 2.0**31, math.inf])
    assert list(sparsa.map(lambda a: sparsa.cast(a, "int32"), x)) == [-(2**31), -1, 0, 2, 2**31 - 1, 2**31 - 1]
    assert list(sparsa.map(lambda a: sparsa.cast(a, "uint64"), x)) == [0, 0, 0, 2, 2**31, 2**64 - 1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, b: a if a < b else b, r"sparsa.select\(condition, a, b\)"),
        (lambda a, b: a > 0 and b > 0, r"\(p\) & \(q\)"),
        (lambda a, b: min(a, b), "sparsa.minimum"),
        (lambda a, b: math.exp(a), "sparsa.ops.exp"),
        (lambda a, b: [1, 2][a], "sparsa.cast"),
        (lambda a, b: {1: 2}[a], "sparsa.select"),
        (lambda a, b: np.cbrt(a), "numpy.cbrt"),
        (lambda a, b: a + np.ones(3), "must be a number"),
        (lambda a, b: None, "must be a number"),
        ("plus", "such as a lambda"),
    ],
)
def test_untraceable_function_error_suggests_replacement(function, message):
    with pytest.raises(TypeError, match=message):
        sparsa.Semiring(min, function)


def test_captured_numbers_are_read_at_each_call(device):
    A, shift = sparsa.Matrix.from_dense(np.array([[1.0, 2], [3, 0]]), device), 0
    S = sparsa.Semiring(add=sparsa.minimum, multiply=lambda a, x: a + x + shift, zero=math.inf)
    for shift in 0, 10:
        assert sparsa.multiply(A, np.array([5.0, 4]), semiring=S).tolist() == [6 + shift, 8 + shift]


def test_kernel_cache_distinguishes_functions_with_same_name(device, tmp_path, monkeypatch):
    monkeypatch.setenv("SPARSA_CACHE_DIR", str(tmp_path))
    program = "import sparsa\ndef op(a): return a {} 3\nprint(sparsa.map(op, sparsa.Vector([6], {!r}))[0])"
    for symbol, expected in ("+", 9), ("*", 18):
        assert int(subprocess.check_output([sys.executable, "-c", program.format(symbol, device)])) == expected
