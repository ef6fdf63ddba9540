"""Calls each public function with one invalid argument at a time, to detect crashes and unexpected exception types.

python invalid_argument_sweep.py DEVICE
"""

import faulthandler
import sys
import warnings

import numpy as np
import scipy.sparse
import sparsa
from sparsa import BlockMatrix, Matrix, OperatorMatrix, Vector, blocks, graph, ops, semirings, solve

EXPECTED_ERRORS = sparsa.Error, TypeError, ValueError, IndexError, MemoryError, OverflowError


def generate_calls(device):
    """Yields a label, a function and valid arguments for each call under test."""
    S = scipy.sparse.csr_array(np.ones((4, 4)) + 4 * np.eye(4))
    A, x, X, order = Matrix(S, device), np.ones(4), np.ones((4, 2)), np.arange(4)
    cells, block = np.array([[0, 0, 0], [1, 1, 4]]), blocks.Dense(1)
    J = BlockMatrix([2, 2], [2, 2], cells, np.arange(1.0, 9), device)
    K, P, v = OperatorMatrix(A, block, np.ones((16, 1))), sparsa.plan(A), Vector(x, device)
    for kind, B in {"Matrix": A, "Plan": P, "BlockMatrix": J, "OperatorMatrix": K}.items():
        yield f"multiply {kind}", sparsa.multiply, B, x, np.ones(4), 2, 1
        yield f"multiply {kind} by columns", sparsa.multiply, B, X, np.ones((4, 2))
        yield f"{kind} @", lambda x, B=B: B @ x, x
        yield f"@ {kind}", lambda x, B=B: x @ B, x
    for kind, B in {"Plan": P, "BlockMatrix": J, "CsrView": J.to_csr(), "OperatorMatrix": K}.items():
        yield f"{kind}.update_values", B.update_values, np.ones(B.nnz)

    def multiply_masked(A, x, out, semiring, mask, where):
        return sparsa.multiply(A, x, out, semiring=semiring, mask=mask, where=where)

    yield "multiply Vectors", sparsa.multiply, A, v, Vector(x, device)
    yield "multiply in a semiring", multiply_masked, A, x, np.ones(4), semirings.min_plus, None, None
    yield "multiply with a mask", multiply_masked, A, v, Vector(x, device), semirings.min_plus, x, ops.identity
    yield "multiply matrices", multiply_masked, A, A, None, semirings.min_plus, A, None
    yield "spmm", lambda A, X, w, out: sparsa.spmm(A, X, "max", values=w, out=out), A, X, np.ones(16), np.ones((4, 2))
    yield "sddmm", lambda A, U, V, out: sparsa.sddmm(A, U, V, out=out), A, X, X, np.ones(16)
    yield "Matrix", Matrix, S, device
    for constructor, first in (Matrix.from_csr, np.arange(5)), (Matrix.from_coo, order):

        def build_sorted_matrix(first, second, values, shape, rows, ids, constructor=constructor):
            return constructor(first, second, values, shape=shape or (rows, 4), ids=ids, device=device).sorted()

        yield constructor.__name__, build_sorted_matrix, first, order, x, (), 4, order
    yield "from_dense", Matrix.from_dense, X
    yield "plan", sparsa.plan, A, "float64", device
    for name, *arguments in [
        *[(name, 1) for name in ("tril", "triu", "diagonal")],
        ("spy", 4),
        ("row", 1, 0),
        ("column", 1, 0),
        ("take_rows", order),
        ("permuted", order, order),
        ("astype", "float32"),
        ("with_index_type", "int64"),
        ("to_coo", "row"),
        ("filter", ops.identity),
    ]:
        yield name, getattr(A, name), *arguments
    yield "BlockMatrix", BlockMatrix, [2, 2], [2, 2], cells, np.ones(8)
    yield "column_blocks", J.column_blocks, 0, 1
    yield "scale_columns", J.scale_columns, x
    yield "multiply_normal", J.multiply_normal, x, x, np.ones(4)
    yield "normal_block_diagonal", J.normal_block_diagonal, x
    yield "OperatorMatrix", OperatorMatrix, A, block, np.ones(16)
    yield "Dense", blocks.Dense, 1, 1
    yield "Galerkin", blocks.Galerkin, 1, 1
    yield "Tensor", lambda *lists: blocks.Tensor(*lists, shape=(4, 4, 4)), order, order, order, x
    yield "Traced", blocks.Traced, lambda a, x: a[0] * x, 1, 1
    yield "Vector", Vector, x, device
    yield "Vector.sparse", Vector.sparse, 4, order, x, 0, device
    yield "Vector.filled", Vector.filled, 4, 0, "int32", device
    yield "Vector[]", Vector(x, device).__setitem__, 0, 1
    yield "Vector <", v.__lt__, x
    yield "assign", sparsa.assign, Vector(x, device), x, x
    yield "update", sparsa.update, np.ones(4), x, ops.minimum
    yield "map", sparsa.map, ops.plus, v, x
    yield "union", sparsa.union, v, x
    yield "intersection", sparsa.intersection, A, A
    yield "kronecker", sparsa.kronecker, A, A
    yield "reduce", sparsa.reduce, x, ops.plus, 0
    yield "count", sparsa.count, x
    yield "ascending_order", sparsa.ascending_order, order
    yield "bfs", graph.bfs, A, 0
    yield "sssp", graph.sssp, A, 0
    yield "pagerank", graph.pagerank, A, 0.5, 0.1
    yield "triangles", graph.triangles, A
    yield "cg", lambda A, b, x0, M: solve.cg(A, b, x0, preconditioner=M), A, x, x, A
    yield "cgnr", lambda A, b, damping: solve.cgnr(A, b, damping=damping), J, x, x


def generate_invalid_arguments(valid, device):
    yield from (
        None,
        "text",
        b"abcd",
        object(),
        -1,
        0,
        2**40,
        2**63 - 1,
        -(2**63),
        2**70,
        np.nan,
        1j,
        [],
        [[1], []],
        abs,
    )
    yield from (Vector(np.ones(3), device), Vector(np.ones(4, bool)), Vector.sparse(2**40, [1], [1.0], device=device))
    for shape in (3, 5), (0, 0), (2**40, 2**40), (2**63 - 1, 4):
        yield Matrix.from_coo([], [], [], shape=shape, device=device)
    a = np.array(valid) if isinstance(valid, np.ndarray | list) else np.ones(4)
    yield from (a[:-1], np.concatenate([a, a]), a[:0], a[..., None], a[None, None], a.ravel()[0, ...], a.T, a.tolist())
    yield from (a.copy()[::-1], -a, a * 2**40, np.broadcast_to(a[0], a.shape), memoryview(a), np.ma.masked_less(a, 2))
    yield np.lib.stride_tricks.as_strided(a.copy(), strides=(0,) * a.ndim)
    yield np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape)
    yield np.frombuffer(bytearray(b"\0" + a.tobytes()), a.dtype, offset=1).reshape(a.shape)
    for dtype in (a.dtype.newbyteorder(), *"?bBHIQefFDgOU", "m8[s]", [("a", "f8")]):
        yield a.astype(dtype)
    packed = np.zeros(a.shape, [("a", a.dtype), ("b", "i4")])
    packed["a"] = a
    yield packed["a"]


def main(device):
    """Prints each exception whose type is not in EXPECTED_ERRORS."""
    faulthandler.enable()
    warnings.simplefilter("ignore")
    for name, function, *valid in generate_calls(device):
        function(*valid)
        for i, argument in enumerate(valid):
            for invalid in generate_invalid_arguments(argument, device):
                try:
                    function(*valid[:i], invalid, *valid[i + 1 :])
                except EXPECTED_ERRORS:
                    pass
                except Exception as error:
                    print(f"{name}: argument {i} as {type(invalid).__name__}: {error!r}")


if __name__ == "__main__":
    main(sys.argv[1])
