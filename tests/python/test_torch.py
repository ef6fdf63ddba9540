import functools
import gc
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import sparsa

torch = pytest.importorskip("torch")
pytest.importorskip("torch.utils.checkpoint")
pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:Sparse", "ignore::DeprecationWarning:torch")]


@pytest.fixture
def A(array_device, rng):
    S = scipy.sparse.random_array((7, 6), density=0.3, format="csr", rng=rng)
    return sparsa.Matrix.from_csr(
        S.indptr, S.indices, S.data, shape=S.shape, ids=rng.permutation(S.nnz + 2)[2:], device=array_device
    )


def make_leaf(array_device, *shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(sum(shape))
    return (1 + torch.rand(shape, generator=generator, dtype=torch.float64)).to(array_device, dtype).requires_grad_()


def test_spmm_gradients_match_known_values(array_device):
    M = torch.tensor([[1.0, 2.0], [0.0, 3.0]], device=array_device).to_sparse_csr()
    values, B = (
        M.values().clone().requires_grad_(),
        torch.tensor([[1.0, 2.0], [3.0, 4.0]], device=array_device).requires_grad_(),
    )
    loss = sparsa.torch.spmm(sparsa.Matrix(M), B, values=values).sum()
    gc.collect()
    loss.backward()
    assert (values.grad.tolist(), B.grad.tolist()) == ([3, 7, 7], [[1, 1], [5, 5]])
    sparsa.torch.spmm(M.requires_grad_(), B).sum().backward()
    assert M.grad.values().tolist() == [3, 7, 7]


def test_gradients_do_not_allocate_dense_matrix(array_device):
    size = 10**6
    A = sparsa.Matrix.from_csr(np.arange(size + 1), np.arange(size)[::-1], shape=(size, size), device=array_device)
    values, X = make_leaf(array_device, size), make_leaf(array_device, size, 2)
    sparsa.torch.spmm(A, X, values=values).sum().backward()
    torch.testing.assert_close(values.grad, X.sum(1).flip(0))


@pytest.mark.parametrize("op", ["mul", "add", "sub", "div", "copy_lhs", "copy_rhs"])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
def test_spmm_passes_gradcheck(A, array_device, op, reduce):
    def multiply(X, values):
        return sparsa.torch.spmm(A, X, reduce, op=op, values=values, order="id")

    operands = make_leaf(array_device, 6, 2, 2), make_leaf(array_device, A.nnz + 2, 2)
    assert torch.autograd.gradcheck(multiply, operands)
    assert torch.autograd.gradcheck(lambda X: multiply(X[:, 0], None), operands[:1])
    assert reduce != "mean" or torch.autograd.gradgradcheck(multiply, operands, fast_mode=True)


@pytest.mark.parametrize("op", ["dot", "mul", "add", "sub", "div", "copy_lhs", "copy_rhs"])
def test_sddmm_passes_gradcheck(A, array_device, op):
    operands = make_leaf(array_device, 7, 2, 3), make_leaf(array_device, 6, 2, 3)
    assert torch.autograd.gradcheck(lambda U, V: sparsa.torch.sddmm(A, U, V, op=op), operands)
    assert torch.autograd.gradgradcheck(lambda U, V: sparsa.torch.sddmm(A, U, V, op=op), operands, fast_mode=True)


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_duplicate_ids_pass_gradcheck(array_device, reduce):
    A = sparsa.Matrix.from_coo([0, 0, 1], [0, 1, 1], shape=(2, 2), ids=[2, 2, 0], device=array_device)
    operands = make_leaf(array_device, 2, 3), make_leaf(array_device, 4)
    assert torch.autograd.gradcheck(lambda X, values: sparsa.torch.spmm(A, X, reduce, values=values), operands)
    assert torch.autograd.gradcheck(lambda X: sparsa.torch.spmm(A, X, reduce), operands[:1])


def test_values_follow_sparse_tensor_storage_order():
    sparse = torch.sparse_coo_tensor([[1, 0], [1, 0]], [1.0, 2.0], check_invariants=True)
    assert sparsa.torch.spmm(sparse, torch.ones(2), values=torch.tensor([10.0, 20.0])).tolist() == [20, 10]
    assert sparsa.torch.spmm(sparse, torch.ones(2)).tolist() == [2, 1]


def test_forward_mode_is_rejected_and_low_precision_does_not_corrupt_results():
    A = sparsa.Matrix.from_coo([0], [0], shape=(1, 1))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda x: sparsa.torch.spmm(A, x), (torch.ones(1),), (torch.ones(1),))
    with torch.autocast("cpu"):
        assert sparsa.torch.spmm(A, torch.tensor([1001])).item() == 1001
    u, v = (torch.tensor([number], dtype=torch.float16, requires_grad=True) for number in (1e-3, 1e-5))
    sparsa.torch.sddmm(A, u, v, op="div").backward(u.detach())
    assert u.grad.item() == pytest.approx(100, rel=0.01)


def apply_attention(A, X):
    scores = sparsa.torch.sddmm(A, sparsa.torch.spmm(A, X, "mean"), X)
    return sparsa.torch.spmm(A, X, "max", values=scores.sigmoid(), order="id")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_matches_full_precision(A, array_device, dtype):
    X, values = (
        make_leaf(array_device, 6, 8, dtype=torch.float32),
        make_leaf(array_device, A.nnz + 2, dtype=torch.float32),
    )
    with torch.autocast(array_device, dtype):
        low_precision = sparsa.torch.spmm(A, X, values=values, order="id")
        assert (low_precision.dtype, apply_attention(A, X).dtype) == (dtype, dtype)
    full = sparsa.torch.spmm(A, X, values=values, order="id")
    torch.testing.assert_close(low_precision.float(), full, rtol=0.02, atol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.sum(), (X, values)) for y in (low_precision, full)), rtol=0.02, atol=0
    )
    assert (A.astype(dtype) @ X.detach().to(dtype)).dtype == dtype


def test_compiled_results_match_eager(A, array_device):
    compiled = torch.compile(
        apply_attention, fullgraph=True, backend="inductor" if array_device == "cuda" else "aot_eager"
    )
    for matrix in A, A.to_coo("id"), A.T.to_csr(keep_ids=False):
        X = make_leaf(array_device, matrix.shape[1], 4)
        results = apply_attention(matrix, X), compiled(matrix, X)
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), X) for y in results))


def test_stored_order_values_pass_gradcheck(A, array_device):
    X, values = make_leaf(array_device, 6, 2), make_leaf(array_device, A.nnz)
    with pytest.raises(sparsa.InvalidArgument, match='order="stored"'):
        sparsa.torch.spmm(A, X, values=values)
    stored_values = torch.tensor(np.asarray(A.values), device=array_device)
    torch.testing.assert_close(sparsa.torch.spmm(A, X, values=stored_values, order="stored"), sparsa.torch.spmm(A, X))
    assert torch.autograd.gradcheck(lambda X, v: sparsa.torch.spmm(A, X, "max", values=v, order="stored"), (X, values))
    assert torch.autograd.gradcheck(
        lambda U: sparsa.torch.sddmm(A, U, X.detach(), order="stored"), make_leaf(array_device, 7, 2)
    )


def get_compiler(array_device, is_compiled=True):
    torch.compiler.reset()
    backend = "inductor" if array_device == "cuda" else "aot_eager"
    return torch.compile(fullgraph=True, backend=backend) if is_compiled else lambda function: function


@pytest.mark.parametrize("is_compiled", [False, True])
def test_backward_uses_forward_values_or_raises_after_modification(array_device, is_compiled):
    multiply = get_compiler(array_device, is_compiled)(lambda A, x: sparsa.torch.spmm(A, x))

    def compute_gradient(A, modify):
        x = torch.ones(1, device=array_device, requires_grad=True)
        y = multiply(A, x)
        modify()
        y.backward()
        return x.grad.item()

    def make_matrix(values):
        return sparsa.Matrix.from_coo([0], [0], values, shape=(1, 1), device=array_device)

    tensor, array = torch.tensor([2.0], device=array_device), np.full(1, 2, "float32")
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        compute_gradient(make_matrix(tensor), lambda: tensor.mul_(10))
    A, B, C = make_matrix(array), make_matrix(array.copy()), make_matrix(array.astype("float16"))
    assert compute_gradient(A, lambda: array.fill(20)) == 2
    assert compute_gradient(B, lambda: B.update_values(array)) == 2
    assert compute_gradient(B, lambda: B.values.__setitem__(0, 3)) == 20
    assert compute_gradient(C, lambda: C.update_values(array)) == 2
    for modify in lambda D: D.T.values.__setitem__(0, 3), lambda D: D.to_csr().values.__setitem__(0, 3):
        D = make_matrix([2.0]).astype("float32")
        assert compute_gradient(D, functools.partial(modify, D)) == 2
    P = sparsa.plan(B)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        compute_gradient(P, lambda: P.T.update_values(array))
    assert compute_gradient(P, lambda: None) == 20


def test_value_reads_and_updates_work_with_checkpoint_and_compile(array_device):
    class Model(torch.nn.Module):
        def forward(self, x):
            return sparsa.torch.spmm(self.A, x)

    x, model = torch.ones(1, device=array_device, requires_grad=True), Model()
    A = sparsa.Matrix.from_coo([0], [0], [2.0], shape=(1, 1), device=array_device).astype("float32")
    y = torch.utils.checkpoint.checkpoint(lambda x: sparsa.torch.spmm(A, x) ** 2, x, use_reentrant=False)
    assert A.values.sum() == 2
    assert torch.autograd.grad(y, x)[0].item() == 8
    for model.A in A, sparsa.plan(A):
        compiled = get_compiler(array_device)(model)
        for value in range(12):
            model.A.update_values(np.full(1, value, "float32"))
            assert torch.autograd.grad(compiled(x), x)[0].item() == value


def test_compiled_code_observes_in_place_writes_to_shared_values(array_device):
    values = torch.tensor([2.0], device=array_device)
    A = sparsa.Matrix.from_coo([0], [0], values, shape=(1, 1), device=array_device)
    transpose = A.T

    @get_compiler(array_device)
    def run_step(x):
        before = sparsa.torch.spmm(A, x)
        values.mul_(10)
        return torch.cat([before, sparsa.torch.spmm(A, x), sparsa.torch.spmm(transpose, x)])

    assert run_step(torch.ones(1, device=array_device)).tolist() == [2, 20, 20]
    assert run_step(torch.ones(1, device=array_device)).tolist() == [20, 200, 200]


@pytest.mark.parametrize("strict", [False, True])
def test_export_raises_descriptive_error(A, array_device, strict):
    class Model(torch.nn.Module):
        def forward(self, x):
            return sparsa.torch.spmm(A, x)

    with pytest.raises(Exception, match=r"torch\.export cannot export sparsa\.torch"):
        torch.export.export(Model(), (make_leaf(array_device, 6, 2).detach(),), strict=strict)


def test_cuda_graph_captures_backward_pass(cuda, rng):
    S = scipy.sparse.random_array((4, 2000), density=0.5, format="csr", rng=rng)
    A, X = sparsa.Matrix(S, cuda), make_leaf(cuda, 2000, 4)

    def compute_gradient():
        return torch.autograd.grad(apply_attention(A, X).sum(), X)[0]

    with torch.cuda.stream(torch.cuda.Stream()):
        compute_gradient()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = compute_gradient()
    X.detach().neg_()
    graph.replay()
    assert torch.equal(captured, compute_gradient())


def test_graph_convolution_example_reaches_expected_accuracy(array_device):
    example = Path(__file__).parents[2] / "examples/graph_convolution.py"
    output = subprocess.check_output(
        [sys.executable, example, "--vertices=3000", f"--device={array_device}"], text=True
    )
    assert float(re.findall(r"accuracy ([\d.]+)", output)[-1]) > 0.9
