"""Constant-time checks of memory that a matrix shares with the caller. They run before each use of the matrix."""

from typing import Any

from . import _core


class Guard:
    """Checks `memory`, a view of a caller's array. A guard applies to every matrix that still uses that memory."""

    __slots__ = ("memory",)

    memory: _core.Array

    def find_violation(self) -> str | None:
        """Returns an error message if `memory` was moved or reordered, and otherwise None."""
        raise NotImplementedError


class StorageGuard(Guard):
    """Detects that PyTorch has reallocated a tensor, as `resize_` and `share_memory_` do despite other references."""

    __slots__ = ("_address", "_byte_count", "tensor")

    def __init__(self, tensor: Any, memory: _core.Array) -> None:
        self.tensor, self.memory = tensor, memory
        self._address, self._byte_count = tensor.data_ptr(), tensor.untyped_storage().nbytes()

    def find_violation(self) -> str | None:
        if self.tensor.data_ptr() == self._address and self.tensor.untyped_storage().nbytes() >= self._byte_count:
            return None
        return (
            "the storage of a tensor that the matrix shares has moved, as after resize_, share_memory_ or an "
            "assignment to .data; recreate the matrix, or copy values into it with update_values"
        )
