import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
import sparsa
from numpy.testing import assert_allclose
from sparsa import solve


def make_laplacian(size):
    return scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(size, size), format="csr")


def compute_residual(S, x, b):
    return np.linalg.norm(b - S @ x) / np.linalg.norm(b)


@pytest.mark.parametrize("method", [solve.cg, solve.cgnr, solve.bicgstab])
def test_each_method_on_matrices_and_operators(method, device, rng):
    S, b = make_laplacian(30) + scipy.sparse.eye_array(30), rng.random(30)
    for A in sparsa.Matrix(S, device), S, scipy.sparse.linalg.aslinearoperator(S):
        result = method(A, b, rtol=1e-11)
        assert result.converged
        assert compute_residual(S, result.x, b) < 1e-9
        assert result.history[0] == 1
        assert len(result.history) == result.iterations + 1
    assert method(S, b, result.x).iterations == 0


def test_callbacks_use_array_type_of_b(device):
    A, b = sparsa.Matrix(make_laplacian(20), device), sparsa.Vector(np.ones(20), device)
    result = solve.cg(lambda x: A @ x, b)
    assert result.x.device == b.device
    assert compute_residual(make_laplacian(20), result.x.to_numpy(), np.ones(20)) < 1e-8


def test_custom_preconditioner(device):
    S = make_laplacian(50)
    exact = scipy.sparse.linalg.factorized(S.tocsc())
    assert solve.cg(sparsa.Matrix(S, device), [1] * 50, preconditioner=exact).iterations == 1


def test_damped_least_squares(S, rng):
    b, d = rng.random(70), rng.random(50)
    expected = np.linalg.solve((S.T @ S).toarray() + np.diag(d * d), S.T @ b)
    assert_allclose(solve.cgnr(S, b, damping=d, rtol=1e-12).x, expected, rtol=1e-7)


def test_defaults_suit_single_precision_and_bsr():
    S = (make_laplacian(50) + 0.5 * scipy.sparse.eye_array(50)).astype("float32")
    b = S @ np.ones(50, "float32")
    assert solve.cg(S, b).converged
    assert solve.cg(S.tobsr((5, 5)), b).converged
    assert solve.cg(S.tobsr((50, 50)), b, preconditioner="block_jacobi").iterations == 1
    assert solve.cgnr(S, b, damping=0.1, max_iterations=1e3).converged


def test_large_matrix_is_planned_during_solve():
    S = make_laplacian(400_000) + 0.01 * scipy.sparse.eye_array(400_000)
    b = np.sin(np.arange(400_000) ** 2.0)
    result = solve.cg(S, b)
    assert result.iterations > 64
    assert compute_residual(S, result.x, b) <= 1e-8


def test_errors_and_interrupts_end_a_solve():
    with pytest.raises(ZeroDivisionError):
        solve.cg(lambda x: 1 / 0, [1.0])
    with pytest.raises(ValueError, match="the operator gave 2 elements, not 1"):
        solve.cg(lambda x: [1, 2], [1.0])
    with pytest.raises(TypeError, match="needs rmatvec"):
        solve.cgnr(lambda x: x, [1.0])
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    S, b = sparsa.Matrix(make_laplacian(500_000)), np.ones(500_000)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        solve.cg(S, b)
    signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("name", ["bcsstk17", "sherman3"])
def test_command_solves_real_matrices(name, command, device, public_data, tmp_path):
    path = public_data / "real" / f"{name}.mtx.gz"
    report = json.loads(
        command("solve", path, "--device", device, "-o", "x.npy", "--history", "h.npy", "--json").stdout
    )
    S = scipy.io.mmread(path)
    assert compute_residual(S, np.load(tmp_path / "x.npy"), S @ np.ones(S.shape[1])) <= 1e-8
    assert report["method"] == {"bcsstk17": "cg", "sherman3": "bicgstab"}[name]
    assert len(np.load(tmp_path / "h.npy")) == report["iterations"] + 1


def test_command_keeps_the_old_output_unless_it_converges(command, tmp_path):
    sparsa.write(tmp_path / "a.mtx", make_laplacian(50))
    (tmp_path / "x.mtx").write_text("old")
    failed = command("solve", "a.mtx", "--device", "cpu", "--max-iterations", 3, "-o", "x.mtx", "--json", status=1)
    assert json.loads(failed.stdout)["reason"] == "iteration_limit"
    assert "did not converge" in failed.stderr
    assert (tmp_path / "x.mtx").read_text() == "old"
    command("solve", "a.mtx", "--method", "qmr", status=2)


def test_command_detects_symmetry_in_any_order_and_writes_x_before_the_history(command, rng, tmp_path):
    S = make_laplacian(100_000).astype("float32").tocoo()
    order = rng.permutation(S.nnz)
    sparsa.write(tmp_path / "a.npz", scipy.sparse.coo_array((S.data[order], (S.row[order], S.col[order]))))
    call = "solve", "a.npz", "--device", "cpu", "--rtol", 0.1, "-o", "x.npy"
    assert "missing" in command(*call, "--history", "missing/h.csv", status=1).stderr
    assert (tmp_path / "x.npy").exists()
    assert json.loads(command(*call, "--history", "h.csv", "--json").stdout)["method"] == "cg"
    assert (tmp_path / "h.csv").read_text().startswith("iteration,residual\n0,1\n1,")
    command(*call, "--history", "./x.npy", status=2)


def test_command_finds_least_squares(command, tmp_path):
    sparsa.write(tmp_path / "a.mtx", scipy.sparse.csr_array(np.ones((3, 1), int)))
    np.save(tmp_path / "b.npy", [1, 2, 6])
    assert json.loads(command("solve", "a.mtx", "--rhs", "b.npy", "--device", "cpu", "--json").stdout)["x"] == [3]


# The costs are those that benchmarks/ceres_peer.cpp prints.
@pytest.mark.parametrize(("name", "ceres_cost"), [("21-11315", 30378.6), ("49-7776", 13344.3)])
def test_bundle_adjustment_reaches_the_cost_of_ceres(name, ceres_cost, device, public_data):
    example = Path(__file__).parents[2] / "examples" / "bundle_adjustment.py"
    problem = public_data / "bal" / f"problem-{name}-pre.txt.gz"
    output = subprocess.check_output([sys.executable, example, problem, "--device", device, "--steps", "15"], text=True)
    assert float(output.split()[-1]) <= 1.001 * ceres_cost


def make_grid_laplacian(size):
    """With Neumann boundaries, so that it is singular."""
    line = make_laplacian(size).tolil()
    line[0, 0] = line[-1, -1] = 1
    return scipy.sparse.csr_array(scipy.sparse.kronsum(line, line))


@pytest.mark.parametrize("method", [solve.cg, solve.bicgstab, solve.gmres, solve.minres])
@pytest.mark.parametrize("penalty", [1e6, 1e10, 1e20, 1e30])
def test_penalty_boundary_conditions(method, penalty, array_device):
    """The solution is linear between the two fixed sides."""
    expected = np.repeat(np.linspace(0, 1, 30), 30)
    penalties = penalty * ((expected == 0) | (expected == 1))
    S = make_grid_laplacian(30) + scipy.sparse.diags_array(penalties)
    A, jacobi = sparsa.Matrix(S, array_device), scipy.sparse.diags_array(1 / S.diagonal())
    calls = [(A, {}), (sparsa.plan(A), {}), (A, {"block_size": 3}), (lambda x: S @ x, {"preconditioner": jacobi})]
    for operator, options in calls:
        result = method(operator, penalties * expected, **options)
        assert result.converged
        assert_allclose(result.x, expected, atol=1e-4)


@pytest.mark.parametrize("method", [solve.cg, solve.bicgstab, solve.gmres, solve.minres])
@pytest.mark.parametrize("penalty", [1e6, 1e10, 1e20])
@pytest.mark.parametrize(("dtype", "rtol"), [("float32", None), ("float64", 1e-5)])
def test_penalty_rows_do_not_hide_the_error_at_a_loose_tolerance(method, penalty, dtype, rtol, array_device):
    expected = np.linspace(0, 1, 200)
    penalties = penalty * ((expected == 0) | (expected == 1))
    A = sparsa.Matrix((make_laplacian(200) + scipy.sparse.diags_array(penalties)).astype(dtype), array_device)
    for preconditioner in "jacobi", "none":
        result = method(A, (penalties * expected).astype(dtype), rtol=rtol, preconditioner=preconditioner)
        assert result.converged or preconditioner == "none"
        assert not result.converged or abs(result.x - expected).max() < 2e-2


@pytest.mark.parametrize("method", [solve.cg, solve.bicgstab])
def test_an_inconsistent_system_stops_near_its_best_iterate(method, array_device, rng):
    S, b = make_grid_laplacian(40), rng.normal(size=1600)
    b += 1e-6 - b.mean()
    for limit in None, 190:
        result = method(sparsa.Matrix(S, array_device), b, max_iterations=limit)
        assert result.reason in (("iteration_limit",) if limit else ("divergence", "breakdown"))
        assert result.iterations < 5000
        assert compute_residual(S, result.x, b) == pytest.approx(result.residual, rel=0.1)
        assert result.residual < 1e-5


@pytest.mark.parametrize("method", [solve.cg, solve.cgnr, solve.bicgstab])
def test_x_is_never_worse_than_x0(method, rng):
    for trial in range(100):
        M, b, x0 = rng.integers(-9, 10, (4, 4)).astype(float), rng.normal(size=4), rng.normal(size=4)
        result = method(sparsa.Matrix.from_dense(M), b, x0, max_iterations=trial % 5)
        left = M.T if method is solve.cgnr else np.eye(4)
        assert np.linalg.norm(left @ (b - M @ result.x)) <= (1 + 1e-12) * np.linalg.norm(left @ (b - M @ x0))


def test_truncated_cg_makes_progress_while_its_residual_grows(device):
    S, b = make_laplacian(200), np.ones(200)
    exact = scipy.sparse.linalg.spsolve(S, b)
    result = solve.cg(sparsa.Matrix(S, device), b, max_iterations=70)
    assert result.history[-1] > 1 > compute_residual(S, result.x, b)
    assert np.linalg.norm(result.x - exact) < 0.5 * np.linalg.norm(exact)


@pytest.mark.parametrize(("dtype", "penalty"), [("float64", 1e20), ("float64", 1e30), ("float32", 1e10)])
def test_short_peaks_of_the_residual_are_no_divergence(dtype, penalty):
    is_fixed = np.arange(576) < 24
    S = scipy.sparse.kronsum(make_laplacian(24), make_laplacian(24)) + scipy.sparse.diags_array(penalty * is_fixed)
    assert solve.cg(S.astype(dtype), (~is_fixed).astype(dtype), rtol=1e-4, preconditioner=None).converged


def test_scipy_style_calls(device):
    S = make_laplacian(5)
    A = sparsa.Matrix(S, device)
    assert_allclose(solve.cg(A, S @ np.ones((5, 1)), np.zeros((5, 1))).x, np.ones((5, 1)), strict=True)
    for option, name in {"maxiter": "max_iterations", "tol": "rtol", "M": "preconditioner"}.items():
        with pytest.raises(TypeError, match=rf"cg\(\) has no argument '{option}'; use {name}"):
            solve.cg(A, np.ones(5), **{option: 1})
    with pytest.raises(TypeError, match=r"^bicgstab\(\): missing"):
        solve.bicgstab(A)


def test_command_falls_back_from_cg_for_indefinite_matrix(command, tmp_path):
    sparsa.write(tmp_path / "a.mtx", sparsa.Matrix.from_dense(np.array([[1.0, 1.0], [1.0, 0.0]])))
    (tmp_path / "b.csv").write_text("0\n1\n")
    assert_allclose(json.loads(command("solve", "a.mtx", "--rhs", "b.csv", "--json").stdout)["x"], [1, -1])
