"""Converts the vectors, matrices and callbacks of a solve between the caller's libraries and the core."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

from . import _core
from ._blocks import BlockMatrix
from ._libraries import get_array_library, import_as, import_values
from ._matrix import Matrix, borrow_matrix
from ._operator import Operator
from ._types import VALUE_TYPE_BY_DTYPE, DType


class VectorConverter:
    """Converts between arrays of the library of `prototype`, and flat arrays of `dtype` on the solver's `device`.

    With `block_widths`, the caller's vectors have a row for each block. The pair holds the widths of b and of x.
    """

    def __init__(self, prototype: Any, dtype: DType, device: _core.Device, block_widths: tuple[int, ...] = ()) -> None:
        self._library, self._prototype = get_array_library(prototype), prototype
        self.dtype, self.device, self.block_widths = dtype, device, block_widths

    def import_vector(self, array: Any, argument_name: str) -> _core.Array:
        """Accepts a flat vector, a column, or an array with a row for each block."""
        library = get_array_library(array)
        array = library.prepare_array(array)
        if array.ndim == 2 and array.shape[1] in (1, *self.block_widths):
            array = library.flatten(array)
        elif array.ndim == 2 and self.block_widths:
            raise _core.InvalidArgument(
                f"{argument_name} must be flat or have a row for each block, not the shape {tuple(array.shape)}"
            )
        return import_as(array, self.dtype, "same_kind", argument_name).to(self.device)

    def import_matrix(self, array: Any, shape: tuple[int, int], argument_name: str) -> _core.Array:
        """Returns the elements of an array of `shape` in row-major order."""
        library = get_array_library(array)
        array = library.prepare_array(array)
        if tuple(array.shape) != shape:
            raise _core.InvalidArgument(f"{argument_name} must have the shape {shape}, got {tuple(array.shape)}")
        return self.import_vector(library.flatten(array), argument_name)

    def allocate_result(self, shape: tuple[int, ...]) -> tuple[_core.Array, Callable[[], Any]]:
        """Returns an array on the solver's device, and a function that returns its contents to the caller in `shape`.

        If the caller's library has arrays on that device, both are the same memory.
        """
        result, view = self._allocate(math.prod(shape))
        is_shared = view.device.name == self.device.name
        target = (
            view if is_shared else _core.Array.uninitialized(VALUE_TYPE_BY_DTYPE[self.dtype], view.size, self.device)
        )

        def finalize() -> Any:
            if not is_shared:
                view.assign(target)
            return self._finalize(result, shape)

        return target, finalize

    def export_vector(self, array: _core.Array) -> Any:
        """Returns a copy of `array` for the caller."""
        result, view = self._allocate(array.size)
        view.assign(array)
        return self._finalize(result, self.get_vector_shape(array.size))

    def get_vector_shape(self, size: int) -> tuple[int, ...]:
        return (size // self.block_widths[1], self.block_widths[1]) if self.block_widths else (size,)

    def _allocate(self, size: int) -> tuple[Any, _core.Array]:
        result, device = (
            self._library.allocate(self._prototype, size, self.dtype),
            self._library.get_device(self._prototype),
        )
        self._library.bind_current_stream(device).synchronize()  # Work on an earlier user of the memory may be queued.
        return result, _core.Array.view(self._library.share_buffer(result), device, True)

    def _finalize(self, result: Any, shape: tuple[int, ...]) -> Any:
        flat = self._library.finalize_result(result)
        return flat if len(shape) == 1 else self._library.reshape(flat, shape)


def import_if_sparse(A: Any, device: str | None = None, *, is_kept: bool = False) -> Any:
    """Converts another library's sparse matrix, and returns all else as it is. With `is_kept`, it takes a snapshot."""
    if isinstance(A, Operator) or not (hasattr(A, "tocsr") or hasattr(A, "layout")):
        return A
    if getattr(A, "format", None) == "bsr":
        return BlockMatrix.from_bsr(A.copy() if is_kept else A, device)
    return Matrix(A, device) if is_kept else borrow_matrix(A, device)


def wrap_callbacks(
    A: Any,
    default_shape: tuple[int, int],
    get_converter: Callable[[], VectorConverter],
    communicator: _core.Communicator | None,
) -> _core.LinearOperator:
    """Returns the operator of a function, or of an object with `matvec`. Each call converts with `get_converter()`."""
    product = getattr(A, "matvec", A)
    if not callable(product):
        raise TypeError(f"solve: {type(A).__name__} is no sparse matrix or function, and has no matvec")

    def multiply_adjoint(x: Any) -> Any:
        if not hasattr(A, "rmatvec"):
            raise TypeError("cgnr: the operator needs rmatvec, for its adjoint")
        return A.rmatvec(x)

    def wrap(function: Callable[[Any], Any]) -> Callable[[_core.Array, _core.Array], None]:
        def apply(x: _core.Array, y: _core.Array) -> None:
            converter = get_converter()
            result = converter.import_vector(function(converter.export_vector(x)), "solve: the operator's result")
            if result.size != y.size:
                raise _core.InvalidArgument(f"solve: the operator gave {result.size} elements, not {y.size}")
            y.assign(result)

        return apply

    return _core.make_function_operator(
        getattr(A, "shape", default_shape), wrap(product), wrap(multiply_adjoint), communicator
    )


def update_dependent(dependent: _core.Solver | _core.Preconditioner, A: Operator[Any] | None, values: Any) -> None:
    """Gives new `values` to a solver or preconditioner. `A` is the matrix that it refers to, or None for a snapshot."""
    if A is None:
        dependent.update_values(import_values(values))
        return
    with A._collective_scope or contextlib.nullcontext():
        A.update_values(values)  # type: ignore[attr-defined]
        if isinstance(A, Matrix):  # A CsrView, whose values are in another order than its argument.
            dependent.update_values(A._get_synchronized_handle().values)
        else:
            dependent.refresh()
