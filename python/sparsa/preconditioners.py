"""Preconditioners that are built once, and passed to any number of solves as `preconditioner=`."""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

from . import _core
from ._libraries import get_array_library
from ._matrix import Matrix
from ._operator import Operator
from ._solver_operands import VectorConverter, import_if_sparse, update_dependent
from ._types import DTYPE_BY_TYPE, DType, get_solve_dtype

__all__ = ["BlockJacobi", "Jacobi", "Preconditioner"]


class Preconditioner:
    """An approximate inverse M of a matrix A, on A's device. SciPy's solvers take it as their `M` too.

    For a DistributedMatrix, construction and `update_values` are collective, and M acts on this rank's rows.
    """

    def __init__(self, A: Any, build: Callable[[_core.LinearOperator], _core.Preconditioner]) -> None:
        A = import_if_sparse(A, is_kept=True)
        if not isinstance(A, Operator):
            raise TypeError(f"{type(self).__name__}: A must be a sparse matrix, got {type(A).__name__}")
        with A._collective_scope or contextlib.nullcontext():
            self._handle = build(_core.LinearOperator(A._get_synchronized_handle()))
        self._matrix: Operator[Any] = A

    @property
    def shape(self) -> tuple[int, int]:
        return self._matrix._shape

    @property
    def dtype(self) -> DType:
        return DTYPE_BY_TYPE[self._handle.type]

    def update_values(self, values: Any) -> None:
        """Recomputes M for new values of A, given as `A.update_values` takes them.

        A Matrix is left unchanged. The other kinds of matrix receive the values too.
        """
        self._matrix._get_synchronized_handle()  # It waits for the caller's streams, and checks shared index arrays.
        update_dependent(self._handle, None if type(self._matrix) is Matrix else self._matrix, values)

    def matvec(self, r: Any) -> Any:
        """Returns M r, as an array of r's kind and shape."""
        library = get_array_library(r)
        r = library.prepare_array(r)
        converter = VectorConverter(r, get_solve_dtype(self.dtype, library.get_dtype(r)), self._matrix._device)
        operand = converter.import_vector(r, "matvec: r")
        product, finalize = converter.allocate_result(tuple(r.shape))
        self._handle.apply(operand, product)
        product.device.synchronize()
        return finalize()

    __matmul__ = matvec

    def __repr__(self) -> str:
        summary = f"{self.shape[0]} rows of {self.dtype}, on {self._matrix.device}"
        return f"<sparsa.preconditioners.{type(self).__name__}: {summary}>"


class Jacobi(Preconditioner):
    """The inverse of A's diagonal. Rows with a zero on the diagonal are left unscaled."""

    def __init__(self, A: Any) -> None:
        super().__init__(A, _core.make_jacobi)


class BlockJacobi(Preconditioner):
    """The inverse of A's block diagonal.

    `block_size` is the number of rows in each block, at most 256. The default takes the blocks of a BlockMatrix or an
    OperatorMatrix. A singular block raises InvalidArgument.
    """

    def __init__(self, A: Any, block_size: int = 0) -> None:
        super().__init__(A, lambda matrix: _core.make_block_jacobi(matrix, operator.index(block_size)))
