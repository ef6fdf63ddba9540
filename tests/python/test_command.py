import io
import json
import os
import select
import signal
import subprocess
import sysconfig
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose


@pytest.fixture(autouse=True)
def input_files(tmp_path, S, rng):
    scipy.io.mmwrite(tmp_path / "a.mtx", S)
    scipy.io.mmwrite(tmp_path / "u.mtx", rng.random((70, 1)))


def test_multiply_matches_scipy(command, device, S, tmp_path):
    stdout = command("multiply", "a.mtx", "--device", device).stdout
    assert_allclose(scipy.io.mmread(io.StringIO(stdout)).ravel(), S.sum(1))
    for method in "plan", "balanced", "warp_per_row":
        command(
            "multiply", "a.mtx", "--x", "u.mtx", "--transpose", "-o", "y.mtx", "--device", device, "--method", method
        )
        assert_allclose(scipy.io.mmread(tmp_path / "y.mtx"), S.T @ scipy.io.mmread(tmp_path / "u.mtx"))


def test_multiply_matches_scipy_on_public_matrix(command, device, public_data):
    path = public_data / "real/bcsstk17.mtx.gz"
    result = json.loads(command("multiply", path, "--device", device, "--json").stdout)
    S = scipy.io.mmread(path).tocsr()
    assert result["device"].startswith(device)
    assert result["layout"].startswith("tiles")
    assert (np.abs(result["y"] - S @ np.ones(S.shape[1])) <= 1e-14 * abs(S) @ np.ones(S.shape[1])).all()


def test_integers_are_exact_and_never_wrap(command, tmp_path):
    def multiply_row(*values):
        lines = ["%%MatrixMarket matrix array integer general", f"1 {len(values)}", *map(str, values)]
        (tmp_path / "i.mtx").write_text("\n".join(lines))
        return json.loads(command("multiply", "i.mtx", "--device", "cpu", "--json").stdout)["y"]

    assert multiply_row(9007199254740993, 2) == [9007199254740995]
    assert multiply_row(2**62, 2**62) == [2.0**63]


def test_info_and_devices(command, S):
    info = json.loads(command("info", "a.mtx", "--json").stdout)
    assert (info["rows"], info["columns"], info["entries"]) == (*S.shape, S.nnz)
    assert info["longest_row"] == np.diff(S.indptr).max()
    assert f"{S.nnz} entries" in command("info", "a.mtx").stdout
    assert json.loads(command("devices", "--json").stdout)[0]["name"] == "cpu"


@pytest.mark.parametrize("kind", ["poisson2d", "poisson3d", "grid27", "banded", "random", "rmat"])
def test_generate_is_seeded(command, kind):
    text = command("generate", kind, "-n", 64).stdout
    assert text == command("generate", kind, "-n", 64).stdout
    A = scipy.io.mmread(io.StringIO(text)).toarray()
    assert A.shape == (64, 64)
    if kind.startswith("poisson"):
        assert (A == A.T).all()
        assert np.linalg.eigvalsh(A)[0] > 0
    else:
        assert text != command("generate", kind, "-n", 64, "--seed", 2).stdout


def test_bench_reports_each_method(command, device):
    report = json.loads(command("bench", "a.mtx", "--device", device, "--json").stdout)
    assert [product["name"] for product in report["products"]][:2] == ["Sparsa, planned", "Sparsa, no plan"]
    assert report["plan"]["bytes"] > 0
    assert "GB/s" in command("bench", "a.mtx", "--device", device, "--transpose").stdout


def test_exit_statuses(command, tmp_path):
    (tmp_path / "y.mtx").write_text("old")
    assert "u.mtx has 70 elements" in command("multiply", "a.mtx", "--x", "u.mtx", "-o", "y.mtx", status=1).stderr
    assert (tmp_path / "y.mtx").read_text() == "old"
    assert "absent.mtx: cannot open" in command("info", "absent.mtx", status=1).stderr
    assert command("multiply", "a.mtx", "--device", "cuda:99", status=1).stdout == ""
    for arguments in [
        (),
        ("multiply",),
        ("frobnicate",),
        ("multiply", "a.mtx", "--device", "gpu"),
        ("generate", "cube"),
    ]:
        assert command(*arguments, status=2).stdout == ""


def test_missing_opencl_platform_is_reported(command, opencl, tmp_path):
    no_platform_environment = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    assert (
        "no platform is installed"
        in command("multiply", "a.mtx", "--device", opencl, status=1, **no_platform_environment).stderr
    )
    assert "opencl" not in command("devices", **no_platform_environment).stdout


@pytest.fixture
def layer_environment(opencl, tmp_path):
    """Environment variables that make each OpenCL device report itself as a GPU without double precision."""
    if "SPARSA_TEST_LAYER" not in os.environ:
        pytest.skip("SPARSA_TEST_LAYER does not name the layer that the C++ tests build")
    environment = {"OPENCL_LAYERS": str(Path(os.environ["SPARSA_TEST_LAYER"])), "SPARSA_CACHE_DIR": str(tmp_path)}
    # The CUDA toolkit's ICD loader does not support layers, so the system's loader must come first.
    system_library_directory = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
    return environment | {
        "LD_LIBRARY_PATH": ":".join(filter(None, [system_library_directory, os.environ.get("LD_LIBRARY_PATH")]))
    }


def test_limited_gpu_is_not_default_device(command, layer_environment, opencl):
    small_group_environment = layer_environment | {"SPARSA_TEST_GROUP_SIZE": "128"}
    for environment in layer_environment, small_group_environment:
        assert "opencl" not in json.loads(command("multiply", "a.mtx", "--json", **environment).stdout)["device"]
    stderr = command("multiply", "a.mtx", "--device", opencl, status=1, **small_group_environment).stderr
    assert "limits a work-group to 128 work-items, but Sparsa's kernels need 256" in stderr


def test_device_without_double_precision_accepts_only_float(command, opencl, layer_environment, S):
    arguments = "multiply", "a.mtx", "--device", opencl, "--json"
    assert "has no double precision" in command(*arguments, status=1, **layer_environment).stderr
    assert_allclose(
        json.loads(command(*arguments, "--type", "float", **layer_environment).stdout)["y"], S.sum(1), rtol=1e-5
    )


def test_corrupt_kernel_cache_does_not_change_result(command, device, tmp_path):
    if device == "cpu":
        pytest.skip("the CPU compiles nothing")
    arguments = "multiply", "a.mtx", "--device", device, "--method", "balanced"
    cache_environment = {"SPARSA_CACHE_DIR": str(tmp_path / "cache")}
    cold_output = command(*arguments, **cache_environment).stdout
    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    inodes = [path.stat().st_ino for path in entries]
    assert entries
    assert command(*arguments, **cache_environment).stdout == cold_output
    assert [path.stat().st_ino for path in entries] == inodes
    for path in entries:
        path.write_bytes(path.read_bytes()[:-9])
    assert command(*arguments, **cache_environment).stdout == cold_output


def test_convert_applies_transformations(command, device, tmp_path):
    (tmp_path / "e.csv").write_text("from,to,weight\n2,0,1.5\n2,0,1.5\n1,2,0\n1,1,4\n")
    command(
        "convert",
        "e.csv",
        "e.npz",
        "--undirected",
        "--merge",
        "--drop-zeros",
        "--triangle",
        "upper",
        "--device",
        device,
    )
    result = scipy.sparse.load_npz(tmp_path / "e.npz")
    assert (result.nnz, result.toarray().tolist()) == (2, [[0, 0, 3], [0, 4, 0], [0, 0, 0]])
    command("convert", "e.npz", "-o", "out", "--to", "edges", "--transpose", "--type", "pattern")
    assert (tmp_path / "out").read_text() == "1 1\n2 0\n"


def test_multiply_takes_npy_operands(command, S, rng, tmp_path):
    np.save(tmp_path / "x.npy", x := rng.random(50))
    command("multiply", "a.mtx", "--x", "x.npy", "-o", "y.npy")
    assert_allclose(np.load(tmp_path / "y.npy"), S @ x)


def test_spy_writes_text_and_png(command, tmp_path):
    (tmp_path / "e.txt").write_text("0 0\n3999999999999 3999999999999\n")
    assert command("spy", "e.txt", "--width", 8).stdout.splitlines()[1:4] == ["│⠁⠀⠀⠀⠀⠀│", "│⠀⠀⠀⠀⠀⠀│", "│⠀⠀⠀⠀⠀⢀│"]
    command("spy", "a.mtx", "-o", "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_slow_read_shows_progress_only_on_terminal(command, tmp_path):
    # Suspending the process with SIGSTOP makes the read slow on any machine.
    (tmp_path / "e.txt").write_bytes(b"10 20\n" * 10_000_000)
    assert command("info", "e.txt").stderr == ""
    master_fd, slave_fd = os.openpty()
    with subprocess.Popen(
        ["sparsa", "info", tmp_path / "e.txt"], stdout=subprocess.DEVNULL, stderr=slave_fd
    ) as process:
        while process.poll() is None and not select.select([master_fd], [], [], 0.005)[0]:
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.1)
            process.send_signal(signal.SIGCONT)
    os.write(slave_fd, b"end")
    assert b"reading [" in os.read(master_fd, 1 << 16)
    os.close(master_fd)
    os.close(slave_fd)
