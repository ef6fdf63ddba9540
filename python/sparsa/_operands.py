"""Adapts Vectors and other libraries' arrays to the operands of one masked or element-wise operation."""

from typing import Any

from . import _core, ops
from ._expression import Lambda, trace
from ._libraries import get_array_library, import_elements
from ._vector import Vector


class VectorOperands:
    """A context in which an array acts as a dense Vector with fill value 0.

    Host inputs are copied to `device`, by default that of the first operand. Another library may free or modify its
    arrays on its own streams, so leaving the context synchronizes the device of each borrowed array.
    """

    __slots__ = ("_borrowed_arrays", "_device")

    def __init__(self, device: _core.Device | None = None) -> None:
        self._device = device
        self._borrowed_arrays: list[_core.Array] = []

    @classmethod
    def on_device_of(cls, *operands: Any) -> "VectorOperands":
        """Creates the context for the device of the first Vector in `operands`."""
        return cls(next((operand._handle.device for operand in operands if isinstance(operand, Vector)), None))

    def __enter__(self) -> "VectorOperands":
        return self

    def __exit__(self, *exception: object) -> None:
        for array in self._borrowed_arrays:
            array.device.synchronize()

    def import_vector(self, operand: Any, *, writable: bool = False) -> _core.Vector:
        if isinstance(operand, Vector):
            vector = operand._handle
        elif hasattr(operand, "tocsr"):
            raise TypeError(
                f"expected a vector, got {type(operand).__name__}; to pass a sparse matrix, wrap it in sparsa.Matrix"
            )
        else:
            if writable:
                get_array_library(operand).check_output(operand)
            array = import_elements(operand, writable=writable)
            self._borrowed_arrays.append(array)
            if self._device and array.on_host and not writable:
                array = array.to(self._device)
            vector = _core.Vector(array, 0)
        self._device = self._device or vector.device
        return vector

    def import_mask(self, mask: Any, where: Lambda | None) -> _core.Mask:
        return _core.Mask(self.import_vector(mask), trace(where or ops.identity, 1))
