"""Invalid use of the Python API raises an exception and never crashes."""

import mmap
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import sparsa
from sparsa import InvalidArgument, Matrix, Vector
from sparsa.semirings import min_plus

N = 4
OPERATIONS_WITH_OUTPUT = {
    "multiply": lambda A, x, out: sparsa.multiply(A, x, out),
    "plan": lambda A, x, out: sparsa.multiply(sparsa.plan(A), x, out),
    "semiring": lambda A, x, out: sparsa.multiply(A, x, out, semiring=min_plus),
    "mask": lambda A, x, out: sparsa.multiply(A, x, out, mask=x),
    "spmm": lambda A, x, out: sparsa.spmm(A, x, out=out),
    "sddmm": lambda A, x, out: sparsa.sddmm(A, x, x, op="add", out=out),
    "assign": lambda A, x, out: sparsa.assign(out, x),
}


def make_diagonal(values, device=None):
    return Matrix.from_csr(np.arange(N + 1), np.arange(N), values, shape=(N, N), device=device)


def view_closed_mmap():
    with mmap.mmap(-1, 8 * N) as memory:
        return np.ndarray(N, float, memory)


def view_cleared_bytearray():
    memory = bytearray(8 * N)
    array = np.ndarray(N, float, memory)
    memory.clear()
    return array


def test_invalid_arguments_raise_expected_exceptions():
    script = Path(__file__).with_name("invalid_argument_sweep.py")
    result = subprocess.run([sys.executable, script, "cpu"], capture_output=True, text=True, timeout=600)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


@pytest.mark.parametrize("operation", OPERATIONS_WITH_OUTPUT)
@pytest.mark.parametrize(
    ("make_buffer", "message"),
    [
        (lambda: np.frombuffer(bytes(8 * N)), "read-only"),
        (lambda: np.lib.stride_tricks.as_strided(np.ones(1), (N,), (0,)), "read-only|same address"),
        (lambda: np.frombuffer(bytearray(8 * N + 1), offset=1), "aligned"),
        (lambda: np.ones(N, ">f8"), ">f8|byte order|aligned"),
        (lambda: np.ones(N, "int32"), "int32"),
        (lambda: np.ones(N + 1), "5"),
        (lambda: np.ones(()), "dimensions|shape"),
        (lambda: [1.0] * N, "must be an array"),
        (view_closed_mmap, "closed or resized"),
    ],
)
def test_invalid_output_is_rejected(operation, make_buffer, message):
    with pytest.raises((InvalidArgument, TypeError), match=message):
        OPERATIONS_WITH_OUTPUT[operation](make_diagonal(np.ones(N)), np.ones(N), make_buffer())


@pytest.mark.parametrize("operation", ["multiply", "semiring", "mask", "spmm", "sddmm"])
def test_output_overlapping_indices_is_rejected(operation):
    columns = np.arange(N)
    A = Matrix.from_csr(np.arange(N + 1), columns, shape=(N, N), copy=False)
    with pytest.raises(InvalidArgument, match="overlap"):
        OPERATIONS_WITH_OUTPUT[operation](A, np.full(N, 1 << 40), columns)


@pytest.mark.parametrize("make_buffer", [view_closed_mmap, view_cleared_bytearray])
@pytest.mark.parametrize("use", [make_diagonal, Vector, sparsa.reduce, lambda x: make_diagonal(None) @ x[::1]])
def test_freed_memory_is_not_read(make_buffer, use):
    with pytest.raises(InvalidArgument, match="closed or resized"):
        use(make_buffer())


@pytest.mark.parametrize(
    ("make_buffer", "free"),
    [
        (lambda: mmap.mmap(-1, 8 * N), mmap.mmap.close),
        (lambda: bytearray(8 * N), bytearray.clear),
        (lambda: np.zeros(N), lambda array: array.resize(1, refcheck=False)),
    ],
)
@pytest.mark.parametrize("view", [np.asarray, np.lib.stride_tricks.as_strided, lambda a: np.asarray(memoryview(a))])
def test_shared_buffer_cannot_be_freed_while_matrix_exists(make_buffer, free, view):
    memory = make_buffer()
    A = make_diagonal(view(np.ndarray(N, float, memory))).T
    with pytest.raises((BufferError, ValueError)):
        free(memory)
    assert not (A @ np.ones(N)).any()
    del A
    free(memory)


def test_matrix_indices_are_read_only(device):
    with pytest.raises(ValueError, match="read-only"):
        make_diagonal(np.ones(N), device).columns[0] = 1 << 30


@pytest.mark.parametrize("operation", ["multiply", "semiring", "spmm"])
def test_operands_on_another_device_are_rejected(opencl, operation):
    with pytest.raises(InvalidArgument, match="opencl"):
        OPERATIONS_WITH_OUTPUT[operation](make_diagonal(np.ones(N)), Vector(np.ones(N), opencl), Vector(np.ones(N)))


@pytest.mark.parametrize("convert", [Matrix, sparsa.BlockMatrix.from_bsr])
def test_invalid_bsr_offsets_are_rejected(convert):
    with pytest.raises(InvalidArgument, match="offsets"):
        convert(scipy.sparse.bsr_array((np.ones((2, 1, 1)), [0, 1], [0, 1 << 30, 2]), shape=(2, 2)))


@pytest.mark.parametrize("kind", [Matrix, sparsa.Plan, sparsa.BlockMatrix, sparsa.OperatorMatrix])
def test_uninitialized_object_raises_attribute_error(kind):
    with pytest.raises(AttributeError):
        kind.__new__(kind) @ np.ones(N)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.torch
def test_torch_tensor_with_shrunk_storage_is_rejected(step):
    torch = pytest.importorskip("torch")
    x = torch.ones(step * N + 1)[1::step]
    x.untyped_storage().resize_(4 * N)
    with pytest.raises(InvalidArgument, match="freed or resized"):
        make_diagonal(None) @ x
