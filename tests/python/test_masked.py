"""The Vector class, and the operand types that masked operations accept."""

import copy
import math
import pickle

import numpy as np
import pytest
import sparsa
from sparsa import ops


@pytest.mark.parametrize("dtype", ["bool", "int32", "int64", "uint32", "uint64", "float32", "float64"])
def test_vector_round_trips_each_dtype(dtype, device):
    max_value = True if dtype == "bool" else np.iinfo(dtype).max if "int" in dtype else math.inf
    v = sparsa.Vector(np.array([max_value, 0, max_value], dtype), device, fill=max_value)
    assert (v.dtype, v.fill, v[0], v[-2]) == (dtype, max_value, max_value, 0)
    np.testing.assert_array_equal(
        sparsa.Vector(v, "cpu").to_sparse(), np.array([max_value, 0, max_value], dtype), strict=True
    )
    for stored in v, v.to_sparse(), sparsa.Vector.sparse(3, [], [], max_value, device, dtype=dtype):
        restored = pickle.loads(pickle.dumps(stored))
        assert (restored.fill, restored.device, restored.is_sparse) == (max_value, v.device, stored.is_sparse)
        np.testing.assert_array_equal(restored.to_numpy(), stored.to_numpy(), strict=True)


def test_vector_supports_copy_indexing_and_comparison():
    v = sparsa.Vector.sparse(3, [1], [5], fill=1)
    w = copy.copy(v)
    w[-1] = 7
    assert (list(v), list(w), list(v == w), list(w > 1)) == (
        [1, 5, 1],
        [1, 5, 7],
        [True, True, False],
        [False, True, True],
    )
    with pytest.raises(ValueError, match="neither true nor false"):
        bool(v == w)
    with pytest.raises(ValueError, match="could lose"):
        sparsa.assign(np.zeros(3, "int32"), w)
    assert sparsa.intersection(sparsa.Vector(np.float32([1, 9]), fill=9), np.ones(2), min).fill == 9


def test_pattern_operands_keep_bool_dtype_or_count_as_ones():
    A = sparsa.Matrix.from_coo([0, 0, 1], [0, 1, 1], shape=(2, 2))
    assert sparsa.multiply(A, A, semiring=sparsa.semirings.or_and).dtype == bool
    assert sparsa.union(A, A.T, ops.first).dtype == sparsa.kronecker(A, A).dtype == bool
    assert (A @ A.to_scipy()).to_dense().tolist() == [[1, 2], [0, 1]]
    assert sparsa.union(A, A.T).to_dense().tolist() == [[2, 1], [1, 2]]
    assert list(sparsa.reduce(A, by="row")) == [2, 1]


def test_numpy_arrays_and_lists_are_accepted_as_operands(device):
    A, r = sparsa.Matrix.from_dense(np.array([[1.0, 2], [3, 0]]), device), np.ones(3, "int32")
    sparsa.assign(r, 9, mask=[0, 5, 0], where=lambda m: m == 0)
    assert r.tolist() == [9, 1, 9]
    assert list(sparsa.update(r, np.array([3, 3, 9], "int32"), min).where) == [True, False, False]
    assert sparsa.multiply(A, [5, 4], semiring=sparsa.semirings.min_plus, mask=[False, True]).tolist() == [math.inf, 8]
    out = np.full(2, 7.0)
    assert sparsa.multiply(A, [5, 4], out, semiring=sparsa.semirings.min_plus, mask=[False, True]).tolist() == [7, 8]
    assert (A @ sparsa.Vector.sparse(2, [0], True, device=device)).to_numpy().tolist() == [1, 3]
    with pytest.raises(TypeError, match="changed in place"):
        sparsa.assign(np.ones(3, "int16"), 9)
    with pytest.raises(TypeError, match="must be an array"):
        sparsa.assign([1, 1], 9)
