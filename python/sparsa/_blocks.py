"""Block sparse matrices whose dense blocks, called cells, vary in size."""

import functools
import numbers
from typing import Any

import numpy as np

from . import _core
from ._devices import CPU, DeviceLike, find_device
from ._libraries import get_array_library, import_as, make_storage_guards
from ._matrix import Matrix
from ._operator import Operator, run_product
from ._sources import check_block_offsets, import_indices, make_contiguous
from ._types import DType, get_floating_dtype
from ._vector import export_array


def _import_values(values: Any) -> _core.Array:
    library = get_array_library(values)
    values = library.prepare_array(values)
    return import_as(values, get_floating_dtype(library.get_dtype(values)), "same_kind", "BlockMatrix: values")


def import_cells(row_sizes: Any, column_sizes: Any, cells: Any, values: Any) -> list[_core.Array]:
    """Imports the row sizes, the column sizes, the three columns of `cells`, and the values, in that order."""
    cells = get_array_library(cells).prepare_array(cells)
    if tuple(cells.shape) == (0,):
        cells = np.empty((0, 3), "int32")
    if cells.ndim != 2 or cells.shape[1] != 3:
        raise _core.InvalidArgument(
            "BlockMatrix: cells must have shape (n, 3), with rows of (row block, column block, value offset), "
            f"got shape {tuple(cells.shape)}"
        )
    index_arrays = row_sizes, column_sizes, cells[:, 0], cells[:, 1], cells[:, 2]
    return [*map(import_indices, index_arrays), _import_values(values)]


def _move_to_device(blocks: _core.BlockMatrix, device: DeviceLike | None) -> _core.BlockMatrix:
    """Moves the whole matrix rather than its values, so that the core owns the copy and may update it in place."""
    return blocks if device is None else blocks.to(find_device(device))


def import_damping(damping: Any, size: int, dtype: DType, operation: str) -> _core.Array:
    """Imports the diagonal of the damping matrix D, given as None, a vector of `size` elements, or one number."""
    if damping is None:
        return _core.Array()
    vector = np.full(size, damping) if isinstance(damping, numbers.Number) else damping
    return import_as(vector, dtype, "same_kind", f"{operation}: damping")


class CsrView(Matrix):
    """A BlockMatrix converted to CSR, with its own copy of the values. `BlockMatrix.to_csr` creates one."""

    __slots__ = ("_view",)

    def __init__(self, blocks: "BlockMatrix", device: DeviceLike | None = None) -> None:
        self._view = _core.CsrView(
            blocks._get_synchronized_handle(), blocks._device if device is None else find_device(device)
        )
        self._set_handle(self._view.matrix)._value_state.is_owned = True

    @classmethod
    def _from_handle(cls, handle: Any) -> Any:
        return Matrix._from_handle(handle)  # A derived matrix has no permutation, so it is a plain Matrix.

    def _wrap_result(self, handle: _core.Matrix, *others: Matrix) -> Matrix:
        """Copies the values if the result would share them, because `update_values` overwrites them in place."""
        return super()._wrap_result(
            handle.with_values(handle.values.copy(handle.device)) if self._uses_memory(handle.values) else handle,
            *others,
        )

    @property
    def permutation(self) -> Any:
        """Value i of the BlockMatrix is value `permutation[i]` of this matrix, or -1 if it belongs to no cell."""
        return export_array(self._view.permutation, read_only=True)

    def update_values(self, values: Any) -> None:  # type: ignore[override]
        """Replaces the values, given in the BlockMatrix's order. Host values are streamed through a small buffer."""
        self._view.update_values(self._import_new_values(values))


class BlockMatrix(Operator[_core.BlockMatrix]):
    """A sparse matrix of dense, row-major cells on a grid of row blocks and column blocks of any sizes.

    `T`, `H` and `column_blocks` are views: they share the values, and see each other's updates.

    Args:
        row_sizes: The number of rows in each row block.
        column_sizes: The number of columns in each column block.
        cells: An (n, 3) array with each cell's row block, column block, and offset in `values`.
        values: The flat array of values. Integers are copied to float64.
        device: The device of the matrix. By default it is that of `values`, which are then shared.

    Raises:
        InvalidArgument: If a cell is out of range, or the values of two cells overlap.
    """

    __slots__ = ()

    def __init__(
        self, row_sizes: Any, column_sizes: Any, cells: Any, values: Any, device: DeviceLike | None = None
    ) -> None:
        row_size_array, column_size_array, rows, columns, positions, view = import_cells(
            row_sizes, column_sizes, cells, values
        )
        handle = _move_to_device(
            _core.BlockMatrix.from_cells(
                row_size_array, column_size_array, rows, columns, positions, make_contiguous(view, None)
            ),
            device,
        )
        self._set_handle(handle, make_storage_guards(handle.values, view, values))

    def _uses_memory(self, memory: _core.Array) -> bool:
        return self._unchecked_handle.values.overlaps(memory)

    @classmethod
    def from_bsr(cls, matrix: Any, device: DeviceLike | None = None) -> "BlockMatrix":
        """Copies a SciPy BSR matrix. Duplicate blocks are summed."""
        if getattr(matrix, "format", None) != "bsr":
            raise TypeError(f"from_bsr: matrix must be a SciPy BSR matrix, got {type(matrix).__name__}")
        check_block_offsets(matrix)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        cell_count = matrix.indptr[-1]
        offsets, columns = import_indices(matrix.indptr), import_indices(matrix.indices[:cell_count])
        values = _import_values(matrix.data[:cell_count].reshape(-1))
        if device is None or find_device(device) is CPU:
            values = values.copy(CPU)
        return cls._from_handle(
            _move_to_device(
                _core.BlockMatrix.from_bsr(
                    matrix.shape, matrix.blocksize, offsets, columns, make_contiguous(values, None)
                ),
                device,
            )
        )

    @property
    def cell_count(self) -> int:
        return self._unchecked_handle.cell_count

    @property
    def values(self) -> Any:
        """A view of the values: a NumPy array on the CPU, and a Vector on other devices.

        Copy it to keep the values across an update.
        """
        return export_array(self._handle.values)

    def to(self, device: DeviceLike) -> "BlockMatrix":
        """Returns a copy on `device`, or a view if the matrix is already there."""
        return self._make_view(self._get_synchronized_handle().to(find_device(device)))

    def to_csr(self, device: DeviceLike | None = None) -> CsrView:
        """Converts to CSR directly on `device`, without first copying all block values there."""
        return CsrView(self, device)

    def to_scipy(self) -> Any:
        """Returns a copy as a SciPy CSR array."""
        return self.to_csr().to_scipy()

    def column_blocks(self, first: int, end: int) -> "BlockMatrix":
        """Returns a view of the column blocks in [first, end), such as E or F of a Jacobian [E F]."""
        return self._make_view(self._call_core(_core.BlockMatrix.column_blocks, first, end))

    def update_values(self, values: Any) -> None:
        """Copies in new values. The array that the matrix was created from is not modified, and is no longer shared."""
        self._unchecked_handle.update_values(self._import_new_values(values))

    def scale_columns(self, factors: Any) -> None:
        """Replaces this matrix J by J diag(factors). As in `update_values`, the caller's array is not modified."""
        self._handle.scale_columns(import_as(factors, self.dtype, "same_kind", "scale_columns: factors"))

    def multiply_normal(self, x: Any, damping: Any = None, out: Any = None) -> Any:
        """Computes (J'J + D²) x in one pass over the values. `damping` is the diagonal of D: a vector or a number."""
        diagonal = import_damping(damping, self.shape[1], self.dtype, "multiply_normal")
        enqueue = functools.partial(self._handle.multiply_normal, make_contiguous(diagonal, self.device))
        return run_product(lambda device, _alpha, x, _beta, y: enqueue(device, x, y), self, self.shape[1], x, out)

    def squared_column_norms(self) -> Any:
        """Returns the diagonal of J'J: a NumPy array on the CPU, and a Vector on other devices."""
        return export_array(self._call_core(_core.BlockMatrix.squared_column_norms))

    def normal_block_diagonal(self, damping: Any = None) -> "BlockMatrix":
        """Returns the diagonal blocks of J'J + D², one per column block. `damping` is the diagonal of D."""
        diagonal = import_damping(damping, self.shape[1], self.dtype, "normal_block_diagonal")
        return self._from_handle(self._call_core(_core.BlockMatrix.normal_block_diagonal, diagonal))

    def diagonal(self) -> Any:
        """Returns the main diagonal: a NumPy array on the CPU, and a Vector on other devices."""
        return export_array(self._call_core(_core.BlockMatrix.diagonal))

    def block_diagonal(self) -> "BlockMatrix":
        """Returns the diagonal cells. The row blocks and the column blocks must have the same sizes."""
        return self._from_handle(self._call_core(_core.BlockMatrix.block_diagonal))._set_guards(self._guards)

    def inverse_block_diagonal(self) -> "BlockMatrix":
        """Returns the inverse of `block_diagonal()`. An exactly singular block is an error."""
        return self._from_handle(self._call_core(_core.BlockMatrix.inverse_block_diagonal))

    def __repr__(self) -> str:
        return f"<sparsa.BlockMatrix: {self.cell_count} cells, {self._format_summary()}>"
