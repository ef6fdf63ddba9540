"""Sparse matrices whose entries are small linear operators with a common block specification."""

from typing import Any

from . import _core
from ._devices import DeviceLike, find_device
from ._libraries import get_array_library, import_as, make_storage_guards
from ._matrix import Matrix
from ._operator import Operator
from ._types import get_floating_dtype
from ._vector import export_array
from .blocks import Specification


def _flatten_values(values: Any, entry_count: int, block: Specification, operation: str) -> Any:
    library = get_array_library(values)
    values = library.prepare_array(values)
    shape = entry_count, block.value_count
    if tuple(values.shape) not in (shape, (entry_count * block.value_count,), (entry_count, *block.shape)):
        raise _core.InvalidArgument(f"{operation}: values must have the shape {shape}, got {tuple(values.shape)}")
    return library.flatten(values)


class OperatorMatrix(Operator[_core.OperatorMatrix]):
    """A sparse matrix in which each entry of a graph is a linear operator on a block of x.

    `shape` and `nnz` are those of the assembled matrix. A vector is either flat, or has one row per block.

    Args:
        graph: The sparsity pattern, as anything that Matrix accepts. Its values and ids are not used.
        block: The specification from `sparsa.blocks` that all entries share.
        values: `block.value_count` values for each entry, in the graph's storage order. They are shared if they are on
            the matrix's device.
        device: The device of the matrix, by default that of `graph`.
    """

    __slots__ = ("_block",)

    def __init__(self, graph: Any, block: Specification, values: Any, device: DeviceLike | None = None) -> None:
        if not isinstance(block, Specification):
            raise TypeError(
                f"OperatorMatrix: block must be a specification from sparsa.blocks, got {type(block).__name__}"
            )
        pattern = Matrix(Matrix(graph).astype(bool), device)
        flat = _flatten_values(values, pattern.nnz, block, "OperatorMatrix")
        value_array = import_as(
            flat, get_floating_dtype(get_array_library(flat).get_dtype(flat)), "same_kind", "OperatorMatrix: values"
        )
        handle = _core.OperatorMatrix(pattern._get_synchronized_handle(), block._handle, value_array)
        self._set_handle(handle, pattern._guards + make_storage_guards(handle.values, value_array, flat))
        self._block = block

    def _uses_memory(self, memory: _core.Array) -> bool:
        return self._unchecked_handle.values.overlaps(memory) or self._unchecked_handle.graph.overlaps(memory)

    def _wrap_like(self, handle: _core.OperatorMatrix) -> "OperatorMatrix":
        other = self._from_handle(handle)
        other._block = self._block
        return other

    def _get_blocked_shapes(self) -> tuple[tuple[int, int], tuple[int, int]]:
        height, width = self._block.shape[::-1] if self._unchecked_handle.is_transposed else self._block.shape
        return (self._shape[0] // height, height), (self._shape[1] // width, width)

    @property
    def graph(self) -> Matrix:
        return Matrix._from_handle(self._unchecked_handle.graph)._set_guards(self._guards)

    @property
    def block(self) -> Specification:
        return self._block

    @property
    def values(self) -> Any:
        """A view of the values, a row per entry: a NumPy array on the CPU, and a DeviceArray on other devices.

        Copy it to keep the values across an update.
        """
        value_count = self._block.value_count
        return export_array(self._handle.values, (self._handle.values.size // value_count, value_count))

    def to(self, device: DeviceLike) -> "OperatorMatrix":
        """Returns a copy on `device`, or a view if the matrix is already there."""
        return self._make_view(self._get_synchronized_handle().to(find_device(device)))

    def update_values(self, values: Any) -> None:
        """Copies in new values. The array that the matrix was created from is not modified, and is no longer shared."""
        flat = _flatten_values(values, self.graph.nnz, self._block, "update_values")
        self._unchecked_handle.update_values(self._import_new_values(flat))

    def to_csr(self) -> Matrix:
        """Assembles the matrix as CSR, which may take hundreds of times more memory."""
        return Matrix._from_handle(self._call_core(_core.OperatorMatrix.to_csr))

    def to_scipy(self) -> Any:
        return self.to_csr().to_scipy()

    def diagonal(self) -> Any:
        """Returns the main diagonal: a NumPy array on the CPU, and a Vector on other devices."""
        return export_array(self._call_core(_core.OperatorMatrix.diagonal))

    def mean(self) -> Matrix:
        """For Galerkin blocks, returns the graph with each entry's mean, which is its first value."""
        return Matrix._from_handle(self._call_core(_core.OperatorMatrix.mean))._set_guards(self._guards)

    def __repr__(self) -> str:
        return (
            f"<sparsa.OperatorMatrix: {self.graph.nnz} {type(self._block).__name__} blocks, {self._format_summary()}>"
        )
