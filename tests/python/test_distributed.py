import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import sparsa


@pytest.fixture
def mpirun(tmp_path):
    def run_mpirun(*arguments, status=0):
        command = ["mpirun", "--timeout", "250", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert result.returncode == status, result.stderr
        return result

    return run_mpirun


def make_python_arguments(*arguments):
    """Returns mpirun arguments for 3 ranks. mpi4py's runner aborts all ranks if one raises an exception."""
    return "-n", 3, sys.executable, "-m", "mpi4py", *arguments


def test_python_on_three_ranks(mpirun, array_device):
    mpirun(*make_python_arguments(Path(__file__).with_name("distributed_checks.py"), array_device))


@pytest.mark.parametrize(
    ("method", "upper_weight", "row_count"), [("cg", 1, 60), ("bicgstab", 0.5, 60), ("cgnr", 1, 70)]
)
def test_distributed_solve_command_selects_method_and_converges(
    mpirun, tmp_path, rng, array_device, method, upper_weight, row_count
):
    S = scipy.sparse.diags_array([-1.0, 3, -upper_weight], offsets=[-7, 0, 7], shape=(row_count, 60))
    x = rng.random(60)
    sparsa.write(tmp_path / "A.mtx", S)
    sparsa.write(tmp_path / "b.npy", S @ x)
    arguments = "solve", "A.mtx", "--rhs", "b.npy", "-o", "x.mtx", "--json", "--device", array_device
    report = json.loads(mpirun("-n", 4, shutil.which("sparsa"), *arguments).stdout)
    assert (report["method"], report["ranks"], report["entries"]) == (method, 4, S.nnz)
    np.testing.assert_allclose(scipy.io.mmread(tmp_path / "x.mtx").ravel(), x, atol=1e-6)


def test_distributed_pagerank_command_matches_single_process(mpirun, command, tmp_path):
    (tmp_path / "edges.txt").write_text("0 1\n1 2\n2 0\n3 2\n3 9\n")
    serial = json.loads(command("pagerank", "edges.txt", "--json", "--device", "cpu").stdout)
    distributed = mpirun("-n", 7, shutil.which("sparsa"), "pagerank", "edges.txt", "--json", "--device", "cpu")
    np.testing.assert_allclose(json.loads(distributed.stdout)["ranks"], serial["ranks"], atol=1e-10)


def test_distributed_command_reports_error_once(mpirun, tmp_path):
    program = shutil.which("sparsa")
    (tmp_path / "A.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n2 3 1\n")
    assert mpirun("-n", 3, program, "solve", "A.mtx", "-o", "x.mtx", status=1).stderr.count("A.mtx: line 4") == 1
    assert not (tmp_path / "x.mtx").exists()
    mismatched = mpirun("-n", 1, program, "solve", "A.mtx", ":", "-n", 1, program, "solve", "B.mtx", status=2)
    assert "must have the same arguments" in mismatched.stderr


def test_build_without_mpi_runs_as_single_process(command, tmp_path):
    library = Path(re.search(r"/.*/libsparsa\.so.*", Path("/proc/self/maps").read_text())[0])
    (tmp_path / library.name).symlink_to(library)  # The library searches this directory for its MPI module.
    sparsa.write(tmp_path / "A.mtx", scipy.sparse.eye_array(2))
    result = command(
        "solve", "A.mtx", "--json", "--device", "cpu", PMI_SIZE="4", LD_PRELOAD=str(tmp_path / library.name)
    )
    assert json.loads(result.stdout)["ranks"] == 1
    assert "running as one process" in result.stderr
