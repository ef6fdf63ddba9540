"""Interoperability with CuPy, PyTorch and JAX, if installed: on CUDA, and on the CPU where the library supports it."""

import os
import subprocess
import sys

import numpy as np
import pytest
import sparsa
from numpy.testing import assert_allclose

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(cuda):
    return pytest.importorskip("cupy")


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", ["sparse_csr", "sparse_csc", "sparse_coo"])
def test_torch_matrices_are_shared_on_request(torch, array_device, S, layout):
    dense = torch.tensor(S.toarray(), device=array_device)
    sparse = dense.to_sparse(layout=getattr(torch, layout))
    A, snapshot = sparsa.Matrix(sparse, copy=False), sparsa.Matrix(sparse)
    sparse.values().mul_(2)
    x = torch.rand(100, dtype=torch.float64, device=array_device)[::2]
    for operator in A, sparsa.plan(A):
        torch.testing.assert_close(operator @ x, 2 * dense @ x)
    torch.testing.assert_close(snapshot @ x, dense @ x)


STORAGE_MOVES = {
    "resize": lambda tensor: tensor.resize_(10**6),
    "free": lambda tensor: tensor.untyped_storage().resize_(0),
    "share_memory": lambda tensor: tensor.share_memory_(),
    "assign_data": lambda tensor: tensor.set_(tensor.clone()),
}


@pytest.mark.parametrize("move", STORAGE_MOVES)
def test_torch_storage_reallocation_is_detected(torch, array_device, move):
    if (array_device, move) == ("cuda", "share_memory"):
        pytest.skip("share_memory_ does not reallocate a CUDA tensor")
    indices, values = torch.tensor([0, 1], device=array_device), torch.tensor([2.0, 3.0], device=array_device)
    x = torch.ones(2, device=array_device)
    A = sparsa.Matrix.from_coo(indices, indices, values, shape=(2, 2))
    sharing_indices = sparsa.Matrix.from_coo(indices, indices, shape=(2, 2), copy=False)
    J = sparsa.BlockMatrix([1, 1], [1, 1], [(0, 0, 0), (1, 1, 1)], values)
    others = [A.T, A.to_csr(), J.T, sharing_indices]
    if move != "assign_data":
        others.append(sparsa.OperatorMatrix(A, sparsa.blocks.Dense(1, 1), values))
    STORAGE_MOVES[move](indices)
    assert (A @ x).tolist() == [2, 3]
    STORAGE_MOVES[move](values)
    for operator in (A, J, *others):
        with pytest.raises(sparsa.InvalidArgument, match="has moved"):
            operator @ x
    for operator in A, J:
        operator.update_values(4 * x)
        assert (operator.T @ x).tolist() == [4, 4]


def test_torch_and_cupy_cannot_modify_matrix_indices(torch, cupy):
    A = sparsa.Matrix.from_coo([0], [1], shape=(2, 2), device="cuda")
    for library in torch, cupy:
        library.from_dlpack(A.columns)[0] = 10**6
        assert list(A.columns) == [1]
    vector = sparsa.Vector([1.0], "cuda")
    cupy.from_dlpack(vector, copy=True)[0] = 2
    cupy.from_dlpack(vector)[0] += 2
    assert list(vector) == [3]


def test_torch_conjugate_views_and_gradients(torch, array_device, S):
    A = sparsa.Matrix(S, array_device)
    x = torch.rand(50, dtype=torch.complex128, device=array_device)
    assert_allclose((A @ x.conj()).cpu(), S @ x.cpu().numpy().conj())
    x.requires_grad_()
    with pytest.raises(TypeError, match="no gradients"):
        A @ x
    with torch.no_grad():
        assert (A @ x).shape == (70,)


def test_torch_streams_and_graphs(torch, cuda):
    P = sparsa.plan(sparsa.Matrix.from_csr([0, 2, 3], [0, 1, 1], [1.0, 2.0, 3.0], shape=(2, 2), device=cuda))
    x = torch.zeros(2, dtype=torch.float64, device=cuda)
    P @ x
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x += 1
        assert (P @ x).tolist() == [3, 3]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = P @ x
    x.copy_(torch.tensor([2.0, 0.0]))
    graph.replay()
    assert y.tolist() == [2, 0]


def test_cupy_arrays_are_shared_and_streams_respected(cupy, S, rng):
    import cupyx.scipy.sparse

    sparse = cupyx.scipy.sparse.csr_matrix(S)
    A, snapshot = sparsa.Matrix(sparse, copy=False), sparsa.Matrix(sparse)
    assert cupy.from_dlpack(A.values).data.ptr == sparse.data.data.ptr
    x = rng.random(50)
    with cupy.cuda.Stream(non_blocking=True):
        sparse.data *= 2
        for operator in A, sparsa.plan(A):
            y = operator @ cupy.asarray(x[::-1].copy())[::-1]
            assert isinstance(y, cupy.ndarray)
            assert_allclose(y.get(), 2 * S @ x)
    assert_allclose(snapshot @ x, S @ x)
    with pytest.raises(ValueError, match="the matrix is on cpu, but x is on cuda:0"):
        sparsa.Matrix(S) @ cupy.asarray(x)


@pytest.mark.parametrize("call", ["sort_indices", "sum_duplicates", "eliminate_zeros", "max"])
def test_cupy_in_place_reordering_is_harmless_or_detected(cupy, call):
    import cupyx.scipy.sparse

    arrays = cupy.array([1.0, 0, 2, 3]), cupy.array([2, 1, 0, 1], "int32"), cupy.array([0, 3, 4], "int32")
    sparse = cupyx.scipy.sparse.csr_matrix(arrays, shape=(2, 3))
    A = sparsa.Matrix.from_csr(sparse.indptr, sparse.indices, sparse.data, shape=sparse.shape)
    getattr(sparse, call)()
    try:
        assert (A @ cupy.eye(3)).tolist() == [[2, 0, 1], [0, 3, 0]]
    except sparsa.InvalidArgument as error:
        assert "sorted or compacted in place" in str(error)


@pytest.mark.jax
def test_jax_arrays_on_several_devices_are_rejected():
    pytest.importorskip("jax")
    program = """if True:
        import jax, numpy, sparsa
        mesh = jax.sharding.Mesh(numpy.array(jax.devices()), "x")
        x = jax.device_put(numpy.ones(2, "f4"), jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("x")))
        sparsa.Matrix.from_coo([0], [0], shape=(2, 2)) @ x"""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert "InvalidArgument: the JAX array is sharded or replicated over 2 devices" in result.stderr


@pytest.mark.jax
def test_jax_products_return_jax_arrays(array_device, S, rng):
    jax = pytest.importorskip("jax")
    jax_device = jax.devices(array_device)[0]
    offsets, columns, values, x = (
        jax.device_put(array, jax_device) for array in (S.indptr, S.indices, S.data.astype("f4"), rng.random(50, "f4"))
    )
    A = sparsa.Matrix.from_csr(offsets, columns, values, shape=S.shape)
    y = sparsa.plan(A) @ x
    assert isinstance(y, jax.Array)
    assert y.devices() == {jax_device}
    assert_allclose(y, S @ np.asarray(x), rtol=1e-5)
    with pytest.raises(TypeError, match="immutable"):
        sparsa.multiply(A, x, out=y)
    with pytest.raises(TypeError, match="jax_enable_x64"):
        sparsa.Matrix(S, array_device) @ x
