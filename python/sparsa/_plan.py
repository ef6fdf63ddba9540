"""Plans: matrices repacked into a layout that is optimized for repeated products."""

import sys
from collections.abc import Callable
from typing import Any, ClassVar

from numpy.typing import DTypeLike

from . import _core
from ._blocks import BlockMatrix
from ._devices import DeviceLike, find_device
from ._guards import Guard
from ._matrix import borrow_matrix
from ._operator import Operator
from ._types import to_value_type


class Plan(Operator[_core.Plan]):
    """A lossless, repacked copy of a matrix. See `sparsa.plan` for the arguments.

    The first product with `T` or `H` also packs the transpose, which roughly doubles `nbytes`.
    """

    __slots__ = ("_update_token",)
    _has_scalar_entries = True

    # Set by sparsa.torch. A token is an empty tensor whose version counter `update_values` increments, so that autograd
    # detects an update between the forward and backward passes.
    _make_update_token: ClassVar[Callable[["Plan"], Any] | None] = None

    def _set_handle(self, handle: Any, guards: tuple[Guard, ...] = ()) -> "Plan":
        super()._set_handle(handle, guards)
        self._update_token: Any = None if Plan._make_update_token is None else Plan._make_update_token(self)
        return self

    def __init__(self, A: Any, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> None:
        vector_type = _core.Type.pattern if dtype is None else to_value_type(dtype)
        if isinstance(A, BlockMatrix):
            target_device = A._device if device is None else find_device(device)
            self._set_handle(_core.plan_blocks(A._get_synchronized_handle(), target_device, vector_type))
        else:
            matrix = borrow_matrix(A, device)
            self._set_handle(_core.plan(matrix._get_synchronized_handle(), vector_type))
            self._dtype = matrix._dtype  # The plan reports 16-bit values as float32, but promotes as the matrix does.

    def _wrap_like(self, handle: _core.Plan) -> "Plan":
        other = self._from_handle(handle)
        other._dtype = self._dtype
        return other

    @property
    def layout(self) -> str:
        """A short, human-readable description of the selected layout."""
        return self._handle.describe()

    def update_values(self, values: Any) -> None:
        """Replaces the values, given in the source matrix's storage order, without analyzing the structure again."""
        if self.dtype.kind == "b":
            raise _core.InvalidArgument("update_values: the planned matrix is a pattern, which has no values")
        self._handle.update_values(self._import_new_values(values))
        for view in self._list_views():
            if view._update_token is not None:
                sys.modules["torch"].autograd.graph.increment_version(view._update_token)

    def __repr__(self) -> str:
        return f"<sparsa.Plan: {self._format_summary()}; {self.layout}>"


def plan(A: Any, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Plan:
    """Analyzes a matrix and repacks it for fast products.

    Args:
        A: A Matrix, a BlockMatrix, or anything that Matrix accepts.
        dtype: The expected type of the vectors, by default A's. Other types also work, but may be slower.
        device: The device of the plan, by default that of A.
    """
    return Plan(A, dtype, device)
