"""Fault injection: failed writes, a corrupt kernel cache, fork and Ctrl-C. Also checks for memory leaks."""

import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import sparsa

SLOW_TESTS_ENABLED = "SPARSA_TEST_SLOW" in os.environ
pytestmark = pytest.mark.faults

# A write beyond RLIMIT_FSIZE kills the process (SIG_DFL) or fails with EFBIG (SIG_IGN).
CONVERT_SCRIPT = """
import resource, signal, sparsa, sys
A = sparsa.read("new.npz")
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
sparsa.write(sys.argv[1], A)
"""


@pytest.mark.parametrize(
    ("name", "handler"), [(name, "SIG_IGN") for name in ("a.mtx", "a.tsv.gz", "a.npz")] + [("a.mtx.xz", "SIG_DFL")]
)
def test_failed_or_killed_write_preserves_existing_file(name, handler, S, tmp_path):
    sparsa.write(tmp_path / "new.npz", S)
    (tmp_path / name).write_text("old")
    result = subprocess.run(
        [sys.executable, "-c", CONVERT_SCRIPT, name, handler], cwd=tmp_path, capture_output=True, text=True
    )
    assert (tmp_path / name).read_text() == "old"
    if handler == "SIG_DFL":
        assert result.returncode == -signal.SIGXFSZ
    else:
        assert f"{name}: cannot write: File too large" in result.stderr
        assert sorted(os.listdir(tmp_path)) == [name, "new.npz"]


def test_concurrent_processes_tolerate_empty_corrupt_or_read_only_kernel_cache(device, S, tmp_path):
    if device == "cpu" or not SLOW_TESTS_ENABLED:
        pytest.skip("requires compiled kernels and SPARSA_TEST_SLOW")
    sparsa.write(tmp_path / "a.npz", S)
    cache = tmp_path / "cache"

    def check_concurrent_products(process_count, cache_directory):
        arguments = [shutil.which("sparsa"), "multiply", "a.npz", "--device", device, "-o"]
        environment = os.environ | {"SPARSA_CACHE_DIR": str(cache_directory)}
        processes = [
            subprocess.Popen([*arguments, f"{i}.npy"], cwd=tmp_path, env=environment) for i in range(process_count)
        ]
        assert [process.wait() for process in processes] == [0] * process_count
        for i in range(process_count):
            np.testing.assert_allclose(np.load(tmp_path / f"{i}.npy"), S.sum(axis=1), rtol=1e-13)

    check_concurrent_products(16, cache)
    entries = list(cache.glob("*/*"))
    assert entries and not list(cache.glob("*/.*"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-9] + b"\xffdamaged\xff")
    check_concurrent_products(2, cache)
    assert not any(entry.read_bytes().endswith(b"damaged\xff") for entry in entries)
    check_concurrent_products(1, "/proc")  # Not even root can write there.


def compute_product_sum(n):
    return (sparsa.Matrix(scipy.sparse.eye_array(n, format="csr")) @ np.ones(n)).sum()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_can_multiply():
    assert compute_product_sum(300_000) == 300_000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(compute_product_sum, [300_000]).get(timeout=60) == 300_000


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_gets_gpu_driver_error(device):
    if device == "cpu":
        pytest.skip("the CPU has no driver")
    assert list(sparsa.Vector([1.0], device)) == [1]
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(Exception, match=r"forked|CUDA failed"):
        pool.apply_async(sparsa.synchronize, [device]).get(timeout=60)


def get_resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_repeated_planning_does_not_leak_memory(device, S):
    if device != "cpu" and not SLOW_TESTS_ENABLED:
        pytest.skip("requires SPARSA_TEST_SLOW")
    x = np.ones(S.shape[1])

    def run_products(iteration_count):
        for _ in range(iteration_count):
            y = sparsa.plan(sparsa.Matrix(S, device)) @ x
        np.testing.assert_allclose(y, S @ x)
        return get_resident_bytes()

    before = run_products(500)
    assert run_products(100_000 if SLOW_TESTS_ENABLED and device != "opencl" else 5000) - before < 500_000


def test_keyboard_interrupt_stops_pagerank():
    n = 100_000
    path = scipy.sparse.eye_array(n, k=1) + scipy.sparse.eye_array(n, k=-1)
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        sparsa.graph.pagerank(path, damping=1 - 1e-9, tol=1e-15)
    signal.signal(signal.SIGALRM, previous_handler)
