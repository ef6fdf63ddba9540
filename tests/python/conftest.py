import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import sparsa


def get_device_names():
    """Returns the devices in SPARSA_TEST_DEVICES, which must exist, or else the first device of each back end."""
    if listed := os.environ.get("SPARSA_TEST_DEVICES"):
        return listed.split(",")
    return [info.name.removesuffix(":0") for info in sparsa.devices() if info.name == "cpu" or info.name.endswith(":0")]


def make_device_parameter(name):
    backend = name.partition(":")[0]
    return pytest.param(name, marks=() if backend == "cpu" else getattr(pytest.mark, backend))


@pytest.hookimpl(tryfirst=True)  # The markers must be in place before `-m` selects by them.
def pytest_collection_modifyitems(items):
    """Marks each test that uses the fixture `cuda`, `opencl`, `public_data` or `torch` with that name."""
    for item in items:
        for name in {"cuda", "opencl", "public_data", "torch"}.intersection(item.fixturenames):
            item.add_marker(name)


@pytest.fixture(params=[make_device_parameter(name) for name in get_device_names()])
def device(request):
    return request.param


@pytest.fixture(params=[make_device_parameter(name) for name in get_device_names() if not name.startswith("opencl")])
def array_device(request):
    """A device that NumPy, CuPy, PyTorch or JAX can allocate on, which excludes OpenCL."""
    return request.param


@pytest.fixture
def cuda():
    if "cuda" not in get_device_names():
        pytest.skip("requires a CUDA device")
    return "cuda"


@pytest.fixture
def opencl():
    if "opencl" not in get_device_names():
        pytest.skip("requires an OpenCL device")
    return "opencl"


@pytest.fixture
def public_data():
    if "SPARSA_TEST_DATA" not in os.environ:
        pytest.skip("SPARSA_TEST_DATA is not set")
    return Path(os.environ["SPARSA_TEST_DATA"])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def S(rng):
    return scipy.sparse.random_array((70, 50), density=0.2, format="csr", rng=rng)


@pytest.fixture
def command(tmp_path):
    """Runs `sparsa` in a temporary directory, and checks its exit status."""

    def run_command(*arguments, status=0, **variables):
        result = subprocess.run(
            [shutil.which("sparsa"), *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == status, result.stderr
        return result

    return run_command
