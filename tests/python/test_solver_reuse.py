"""Solver, reusable preconditioners, several right-hand sides, GMRES and MINRES."""

import json

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import sparsa
from numpy.testing import assert_allclose, assert_array_equal
from sparsa import preconditioners, solve

METHODS = ["cg", "cgnr", "bicgstab", "gmres", "fgmres", "minres"]


def make_definite(size, dtype="float64", shift=0.5):
    coupling = -1 + 0.3j if np.dtype(dtype).kind == "c" else -1.0
    diagonals = [np.conj(coupling), 2 + shift + np.arange(size) % 3, coupling]
    return scipy.sparse.diags_array(diagonals, offsets=[-1, 0, 1], shape=(size, size), format="csr").astype(dtype)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_any_number_of_right_hand_sides_matches_dense_solve(method, dtype, array_device, rng):
    S = make_definite(301, dtype)
    solver = solve.Solver(sparsa.Matrix(S, array_device), method, restart=7)
    for shape in (301,), (301, 0), (301, 1), (301, 2), (301, 3), (301, 11):
        b = np.asfortranarray(rng.normal(size=shape).astype(dtype))
        result = solver.solve(b)
        assert (result.converged, result.x.dtype) == (True, dtype)
        assert_allclose(result.x, np.linalg.solve(S.toarray(), b), atol=2e-3 if np.finfo(dtype).bits == 32 else 2e-6)
        assert solver.solve(b, result.x).iterations == 0
    assert result.iterations == max(column.iterations for column in result.columns) == len(result.history) - 1


@pytest.mark.parametrize("method", [solve.cg, solve.bicgstab, solve.gmres, solve.minres])
def test_columns_end_independently(method, array_device, rng):
    """One column converges at once, one needs row scaling, and one has no solution."""
    line = make_definite(60, shift=0).tolil()
    line[0, 0] += 1e12
    S = scipy.sparse.block_diag([line, [[2.0]], [[1.0, 1.0], [1.0, 1.0]]], format="csr")
    b = np.zeros((63, 3))
    b[60, 0], b[:60, 1], b[0, 1], b[61, 2] = 1, rng.random(60), 1e12, 1
    result = method(sparsa.Matrix(S, array_device), b)
    assert [column.converged for column in result.columns] == [True, True, False]
    assert (result.converged, result.reason, result.columns[0].iterations) == (False, result.columns[2].reason, 1)
    assert_allclose(result.x[:60, 1], np.linalg.solve(line.toarray(), b[:60, 1]), atol=1e-4)
    assert np.linalg.norm(S @ result.x[:, 2] - b[:, 2]) <= 1


def test_several_right_hand_sides_with_every_kind_of_operator(array_device, rng):
    S, b = make_definite(12), rng.random((12, 3))
    graph = sparsa.Matrix.from_coo([0], [0], shape=(1, 1), device=array_device)
    blocks = sparsa.OperatorMatrix(graph, sparsa.blocks.Dense(12, 12), S.toarray().reshape(1, -1))
    A = sparsa.Matrix(S, array_device)
    calls = [(S.tobsr((3, 3)), {}), (blocks, {}), (lambda x: S @ x, {}), (sparsa.plan(A), {"block_size": 5})]
    for operator, options in [*calls, (A, {"preconditioner": lambda r: r / 2}), (A, {"preconditioner": A})]:
        assert_allclose(S @ solve.cg(operator, b, **options).x, b, atol=1e-7)
    assert solve.cg(blocks, b[:, 0].reshape(1, 12)).x.shape == (1, 12)
    b[5, 2] = np.inf
    with pytest.raises(sparsa.InvalidArgument, match=r"b\[5, 2\] = inf"):
        solve.cg(A, b)
    with pytest.raises(sparsa.InvalidArgument, match=r"x0 must have the shape \(12, 3\), got \(12,\)"):
        solve.cg(A, b, np.ones(12))


@pytest.mark.parametrize("size", [40, 400_000])  # The larger matrix is planned.
def test_solver_takes_snapshot_and_updates_it(size, array_device, rng):
    S, b = make_definite(size), rng.random(size)
    A = sparsa.Matrix(S, array_device)
    solver = solve.Solver(A)
    A.update_values(7 * S.data)
    first = solver.solve(b)
    assert (first.method, first.preconditioner) == ("cg", "jacobi")
    assert_allclose(S @ first.x, b, atol=1e-6)
    assert_array_equal(solver.solve(b).x, first.x)
    assert_allclose(S @ solver.solve(1j * b).x, 1j * b, atol=1e-6)

    updated = make_definite(size, shift=9)
    solver.update_values(updated.data)
    assert_allclose(updated @ solver.solve(b).x, b, atol=1e-6)
    assert_allclose(A @ b, 7 * (S @ b), atol=1e-12)


def test_solver_follows_the_blocks_that_it_refers_to(array_device, rng):
    S, b = make_definite(12).tobsr((3, 3)), rng.random(12)
    J = sparsa.BlockMatrix.from_bsr(S.astype("float32"), array_device)
    solver = solve.Solver(J, "cgnr", damping=0.1, rtol=1e-12)
    for factor, update in (2, solver.update_values), (4, J.update_values):
        update(factor * S.data.ravel().astype("float32"))
        dense = factor * S.toarray()
        assert_allclose(
            solver.solve(b).x, np.linalg.solve(dense.T @ dense + 0.01 * np.eye(12), dense.T @ b), atol=1e-10
        )


def test_solver_with_callbacks(rng):
    S, b = make_definite(20), rng.random(20)
    solver = solve.Solver(lambda x: S @ x, preconditioner=lambda r: r / S.diagonal())
    assert_allclose(S @ solver.solve(b).x, b, atol=1e-7)
    with pytest.raises(sparsa.InvalidArgument, match="A is not a matrix"):
        solver.update_values(S.data)
    recursive = solve.Solver(S, "gmres", lambda r: recursive.solve(r).x)
    with pytest.raises(sparsa.InvalidArgument, match="a callback cannot use the solver that calls it"):
        recursive.solve(b)


def test_preconditioners_are_reusable_and_match_their_definitions(array_device, rng):
    S, b = make_definite(12), rng.random(12)
    A = sparsa.Matrix(S, array_device)
    for M, block_size in (preconditioners.Jacobi(A), 1), (preconditioners.BlockJacobi(A, 4), 4):
        is_in_block = np.equal.outer(*2 * [np.arange(12) // block_size])
        assert_allclose(M @ b, np.linalg.solve(S.toarray() * is_in_block, b))
        result = solve.cg(A, b, preconditioner=M)
        assert (result.preconditioner, result.iterations) == (
            "custom",
            solve.cg(A, b, block_size=block_size).iterations,
        )
        assert scipy.sparse.linalg.cg(S, b, M=M)[1] == 0
        M.update_values(2 * S.data)
        assert_allclose(M @ (1j * b), np.linalg.solve(2 * S.toarray() * is_in_block, 1j * b))
    with pytest.raises(sparsa.InvalidArgument, match="Jacobi: the matrix must be square, not 2 x 12"):
        preconditioners.Jacobi(S[:2])


def test_gmres_history_matches_scipy(array_device, rng):
    S = scipy.sparse.random_array((200, 200), density=0.05, rng=rng) + 2 * scipy.sparse.eye_array(200)
    b, expected = rng.random(200), [1.0]
    scipy.sparse.linalg.gmres(S, b, rtol=1e-8, restart=8, callback=expected.append, callback_type="pr_norm")
    result = solve.gmres(sparsa.Matrix(S, array_device), b, restart=8, preconditioner=None)
    assert_allclose(result.history[:20], expected[:20], rtol=1e-6)


def test_minres_solves_saddle_point_system(array_device, rng):
    constraints = scipy.sparse.random_array((10, 50), density=0.3, rng=rng)
    S = scipy.sparse.block_array([[make_definite(50), constraints.T], [constraints, None]], format="csr")
    b = rng.random(60)
    assert_allclose(
        solve.minres(sparsa.Matrix(S, array_device), b, rtol=1e-11).x, np.linalg.solve(S.toarray(), b), atol=1e-7
    )


@pytest.mark.parametrize("method", METHODS)
def test_command_takes_every_method(method, command, tmp_path):
    sparsa.write(tmp_path / "a.mtx", make_definite(30))
    report = json.loads(
        command("solve", "a.mtx", "--device", "cpu", "--method", method, "--restart", 5, "--json").stdout
    )
    assert (report["method"], report["preconditioner"]) == (method, "jacobi")
    assert_allclose(report["x"], 1, atol=1e-6)


def test_gmres_matches_modified_gram_schmidt_on_ill_conditioned_matrix(array_device, public_data, rng):
    S = sparsa.read(public_data / "real" / "adder_dcop_05.mtx.gz").to_scipy()
    b = S @ rng.normal(size=S.shape[1])
    scaled = (S @ scipy.sparse.diags_array(1 / np.where(S.diagonal() == 0, 1, S.diagonal()))).tocsr()
    expected = scipy.sparse.linalg.gmres(scaled, b, rtol=1e-12, restart=30, maxiter=3)[0]
    result = solve.gmres(sparsa.Matrix(S, array_device), b, max_iterations=90)
    assert result.residual <= 3 * np.linalg.norm(b - scaled @ expected) / np.linalg.norm(b)


def test_solver_sees_updates_of_its_plan_and_preconditioner(array_device, rng):
    S, b = make_definite(50), rng.random(50)
    updated = (S + scipy.sparse.diags_array(10 ** rng.uniform(0, 4, 50))).tocsr()
    expected_count = solve.cg(sparsa.Matrix(updated, array_device), b).iterations
    P = sparsa.plan(sparsa.Matrix(S, array_device))
    M = preconditioners.Jacobi(sparsa.Matrix(S.astype("float32"), array_device))
    solvers = solve.Solver(P, "cg"), solve.Solver(P, "cg", M)
    P.update_values(updated.data)
    M.update_values(updated.data)
    for solver in solvers:
        solver.refresh()
        assert solver.solve(b).iterations == expected_count
