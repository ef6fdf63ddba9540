"""Adapts arrays of any library to the DenseMatrix operands of one SpMM or SDDMM."""

import math
from typing import Any

from . import _core
from ._devices import CPU
from ._libraries import get_array_library
from ._types import DType

ABSENT_OPERAND = _core.DenseMatrix()


class DenseOperands:
    """Views each array as a matrix whose rows are its first axis, and whose columns are all other axes flattened.

    Host arrays are copied to `device`, and outputs are copied back. Work is enqueued on the current stream of
    `prototype`'s library, which also allocates the outputs. `operation` is the name for error messages.
    """

    __slots__ = ("_device", "_library", "_operation", "_pending_copies", "_prototype", "_stream")

    def __init__(self, operation: str, device: _core.Device, prototype: Any) -> None:
        self._operation, self._device, self._prototype, self._library = (
            operation,
            device,
            prototype,
            get_array_library(prototype),
        )
        self._stream = (
            self._library.bind_current_stream(device) if self._library.get_device(prototype) is device else device
        )
        self._pending_copies: list[tuple[_core.DenseMatrix, _core.DenseMatrix]] = []

    def import_input(self, array: Any, dtype: DType | None = None) -> _core.DenseMatrix:
        """Returns `array` on the device, converted to `dtype` if that is given. None gives `ABSENT_OPERAND`."""
        if array is None:
            return ABSENT_OPERAND
        library, shape = get_array_library(array), _to_matrix_shape(array.shape)
        if dtype is not None and library.get_storage_dtype(array) != dtype:
            array = library.astype(array, dtype)
        if library is not self._library:
            library.bind_current_stream(library.get_device(array)).synchronize()
        return library.view_as_dense_matrix(array, shape, self._get_stream_for(array), False).to(self._stream)

    def import_output(self, out: Any, *, keeps_contents: bool = False) -> _core.DenseMatrix:
        """Returns the matrix to write for `out`. With `keeps_contents`, a staging buffer starts as a copy of `out`."""
        library = get_array_library(out)
        if library is not self._library:
            raise TypeError(
                f"{self._operation}: out must be a {self._library.name} array like the input, got {type(out).__name__}"
            )
        library.check_output(out)
        if out.ndim > 2 and not library.is_row_major(out):
            raise _core.InvalidArgument(f"{self._operation}: an out of {out.ndim} dimensions must be contiguous")
        return self._stage_on_device(
            library.view_as_dense_matrix(out, _to_matrix_shape(out.shape), self._get_stream_for(out), True),
            out,
            keeps_contents,
        )

    def allocate_output(self, shape: tuple[int, ...], dtype: DType) -> tuple[Any, _core.DenseMatrix]:
        """Returns a new flat array to pass to `get_result`, and the matrix that the product must write."""
        flat = self._library.allocate(self._prototype, math.prod(shape), dtype)
        elements = _core.Array.view(self._library.share_buffer(flat), self._get_stream_for(self._prototype), True)
        return flat, self._stage_on_device(
            _core.DenseMatrix.row_major(elements, _to_matrix_shape(shape)), self._prototype, False
        )

    def allocate_temporary(self, target: _core.DenseMatrix) -> _core.DenseMatrix:
        """Returns an uninitialized buffer, which `copy_back` copies to `target`."""
        temporary = target.allocate_like(self._stream)
        self._pending_copies.insert(0, (target, temporary))
        return temporary

    def copy_back(self) -> None:
        """Copies temporary and staging buffers to their outputs. Call it after enqueuing the product."""
        for target, source in self._pending_copies:
            target.assign(source)

    def get_result(self, flat: Any, shape: tuple[int, ...]) -> Any:
        return self._library.reshape(self._library.finalize_result(flat), shape)

    def _get_stream_for(self, array: Any) -> _core.Device:
        device = get_array_library(array).get_device(array)
        if device is not self._device and device is not CPU:
            raise _core.InvalidArgument(
                f"{self._operation}: the matrix is on {self._device.name}, but an operand is on {device.name}"
            )
        return self._stream if device is self._device else CPU

    def _stage_on_device(self, target: _core.DenseMatrix, array: Any, keeps_contents: bool) -> _core.DenseMatrix:
        if self._library.get_device(array) is self._device:
            return target
        copy = target.to(self._stream) if keeps_contents else target.allocate_like(self._stream)
        self._pending_copies.append((target, copy))
        return copy


def _to_matrix_shape(shape: Any) -> tuple[int, int]:
    return shape[0], math.prod(shape[1:])
