"""Seeded property tests, with SuiteSparse:GraphBLAS as the oracle. Its absent elements map to Sparsa's fill value."""

import math

import numpy as np
import pytest
import scipy.sparse
import sparsa
from sparsa import ops

gb = pytest.importorskip("graphblas")

SEMIRINGS = {"min_plus": math.inf, "plus_times": 0, "max_min": -math.inf, "max_plus": -math.inf, "min_second": math.inf}


@pytest.fixture
def rngs(device):
    return [np.random.default_rng(seed) for seed in range(12 if device == "cpu" else 3)]


def make_random_matrix(rng, shape, device):
    density = rng.choice([0.002, 0.02, 0.2])
    S = scipy.sparse.random_array(shape, density=density, rng=rng, data_sampler=lambda size: rng.integers(1, 10, size))
    S = S.astype(float).asformat(rng.choice(["csr", "csc", "coo"]))
    return sparsa.Matrix(S, device), gb.io.from_scipy_sparse(S)


def make_random_vector(rng, size, fill, device):
    """Returns one random vector as a (sparse, dense) pair of Sparsa vectors and as a GraphBLAS vector."""
    indices = rng.permutation(size)[: round(size * rng.choice([0, 0.01, 0.05, 0.6]))]
    values = rng.integers(1, 10, indices.size).astype(float)
    sparse = sparsa.Vector.sparse(size, indices, values, fill, device)
    return (sparse, sparse.to_dense()), gb.Vector.from_coo(indices, values, size=size)


def assert_matches_oracle(actual, reference):
    if isinstance(actual, sparsa.Vector):
        return np.testing.assert_array_equal(actual.to_numpy(), reference.to_dense(actual.fill))
    coo = actual.sorted().to_coo().to_scipy()
    assert coo.shape == reference.shape
    for actual_array, expected_array in zip((coo.row, coo.col, coo.data), reference.to_coo(), strict=True):
        np.testing.assert_array_equal(actual_array, expected_array)


def test_masked_spmv_matches_graphblas(device, rngs):
    for rng, name in zip(rngs, [*SEMIRINGS] * 3 if device == "cpu" else ["min_plus"] * 3, strict=False):
        A, B = make_random_matrix(rng, (300, 200), device)
        semiring, oracle = getattr(sparsa.semirings, name), getattr(gb.semiring, name)
        (xs, x), (masks, mask) = (
            make_random_vector(rng, 200, SEMIRINGS[name], device),
            make_random_vector(rng, 300, 0, device),
        )
        for operand, mask_operand in zip(xs, masks, strict=True):
            for operator in A, sparsa.plan(A):
                assert_matches_oracle(sparsa.multiply(operator, operand, semiring=semiring), B.mxv(x, oracle).new())
            actual = sparsa.multiply(A, operand, semiring=semiring, mask=mask_operand, where=lambda m: m == 0)
            assert_matches_oracle(actual, B.mxv(x, oracle).new(mask=~mask.S))
        ys, y = make_random_vector(rng, 300, SEMIRINGS[name], device)
        assert_matches_oracle(
            sparsa.multiply(A.T, ys[0], semiring=semiring), y.vxm(B, oracle.commutes_to or oracle).new()
        )


def test_spgemm_matches_graphblas(device, rngs):
    for rng, name in zip(rngs, [*SEMIRINGS] * 3 if device == "cpu" else ["plus_times"] * 3, strict=False):
        (A, a), (B, b), (M, m) = (
            make_random_matrix(rng, shape, device) for shape in [(90, 200), (200, 600), (90, 600)]
        )
        semiring, oracle = getattr(sparsa.semirings, name), getattr(gb.semiring, name)
        assert_matches_oracle(sparsa.multiply(A, B, semiring=semiring), a.mxm(b, oracle).new())
        assert_matches_oracle(sparsa.multiply(A, B, semiring=semiring, mask=M), a.mxm(b, oracle).new(mask=m.S))
    assert_matches_oracle(A @ B, (a @ b).new())


def test_vector_operations_match_graphblas(device, rngs):
    for rng in rngs:
        (us, u), (vs, v) = make_random_vector(rng, 500, 0, device), make_random_vector(rng, 500, 0, device)
        for first, second in zip(us, vs, strict=True):
            assert_matches_oracle(sparsa.union(first, second, min), u.ewise_add(v, gb.binary.min).new())
            assert_matches_oracle(sparsa.intersection(first, second), u.ewise_mult(v).new())
            assert sparsa.reduce(first) == u.reduce(allow_empty=False).value
            assert sparsa.count(first) == u.nvals
            r, expected = sparsa.Vector(first), u.dup()
            sparsa.assign(r, 4, second, lambda m: m > 3, sparsa.plus)
            expected(mask=(v > 3).new().V, accum=gb.binary.plus) << 4
            assert_matches_oracle(r, expected)


def test_matrix_operations_match_graphblas(device, rngs):
    for rng in rngs:
        (A, a), (B, b), (C, c) = (make_random_matrix(rng, shape, device) for shape in [(60, 70), (60, 70), (5, 9)])
        assert_matches_oracle(sparsa.union(A, B, ops.minus), a.ewise_add(b, gb.binary.minus).new())
        assert_matches_oracle(sparsa.intersection(A, B, ops.minus), a.ewise_mult(b, gb.binary.minus).new())
        assert_matches_oracle(sparsa.kronecker(A, C, ops.minus), a.kronecker(c, gb.binary.minus).new())
        assert_matches_oracle(sparsa.map(lambda value: -value, A), (-a).new())
        assert_matches_oracle(
            A.filter(lambda value, i, j: (value > 4) & (j > i)), a.select(">", 4).select("triu", 1).new()
        )
        assert_matches_oracle(sparsa.reduce(A, max, by="row"), a.reduce_rowwise(gb.monoid.max).new())
        assert_matches_oracle(sparsa.reduce(A, max, by="column"), a.reduce_columnwise(gb.monoid.max).new())
        assert sparsa.reduce(A) == a.reduce_scalar(allow_empty=False).value
        assert_matches_oracle(A.row(7), a[7, :].new())
        assert_matches_oracle(A.column(69), a[:, 69].new())
