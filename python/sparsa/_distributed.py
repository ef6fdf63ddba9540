"""Matrices whose rows are distributed over the ranks of an mpi4py communicator."""

import contextlib
import operator
from types import TracebackType
from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from . import _core
from ._blocks import import_cells
from ._devices import DeviceLike, find_device
from ._files import Columns, FormatName, PathLike, parse_columns, parse_read_options
from ._guards import Guard
from ._libraries import get_array_library, make_storage_guards
from ._matrix import Matrix, borrow_matrix
from ._operator import Operator
from ._operator_matrix import OperatorMatrix
from ._sources import make_contiguous
from ._types import to_value_type


def _import_communicator(comm: Any) -> _core.Communicator:
    if not (hasattr(comm, "py2f") and hasattr(comm, "Barrier")):
        raise TypeError(f"comm must be an mpi4py communicator, such as MPI.COMM_WORLD, got {type(comm).__name__}")
    return _core.Communicator.from_fortran(comm.py2f())


class CollectiveScope:
    """A context that propagates an exception on one rank to all ranks, whichever collective call they reach next."""

    __slots__ = ("communicator",)

    def __init__(self, communicator: _core.Communicator) -> None:
        self.communicator = communicator

    def __enter__(self) -> None:
        self.communicator.enter()

    def __exit__(
        self, exception_type: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        if exception_type is None:
            self.communicator.leave_with_success()
        else:
            message = ""
            with contextlib.suppress(Exception):
                message = str(error).encode(errors="replace").decode()
            self.communicator.leave_with_error(exception_type.__name__, message)

    def select_device(self, device: DeviceLike | None) -> _core.Device:
        return find_device(self.communicator.device("" if device is None else str(device)).name)


def together(comm: Any) -> CollectiveScope:
    """Returns a context for all ranks of `comm`, in which an exception on one rank is raised on all, with its message.

    The ranks confirm success once, at the end of the `with` block, rather than after each product. Code in the block
    must therefore not catch exceptions from collective calls. It must also not wait, in direct MPI calls or on another
    communicator, for a rank that may have failed.
    """
    return CollectiveScope(_import_communicator(comm))


def local_device(comm: Any, device: DeviceLike | None = None) -> str:
    """Returns the name of this rank's device, selected by its node-local rank.

    `device` is a back end such as "cuda" or "opencl", and defaults to the best available one.
    """
    return together(comm).select_device(device).name


class Halo(NamedTuple):
    """A rank's halo exchange in one product: the number of peer ranks, and the elements sent and received."""

    peers: int
    sent: int
    received: int


class DistributedMatrix(Operator[_core.DistributedMatrix]):
    """A matrix distributed by rows. Construction, products, solves and `update_values` are collective.

    `shape` and `nnz` are global. Vectors are local: x has the elements `own_columns`, and y the elements `own_rows`.

    Args:
        comm: An mpi4py communicator.
        rows: This rank's rows with global column indices, as an OperatorMatrix or anything that Matrix accepts. They
            are copied.
        device: Selects each rank's device as `local_device` does. By default the matrix stays on the device of `rows`.
        own_columns: The number of columns that this rank owns. The default is its row count if the global matrix is
            square, and otherwise an equal share.
        dtype: The expected type of the vectors, as for `plan`.
    """

    __slots__ = ("_block_shape", "_collective_scope")

    _collective_scope: CollectiveScope
    _block_shape: tuple[int, int] | None

    def __init__(
        self,
        comm: Any,
        rows: Any,
        device: DeviceLike | None = None,
        *,
        own_columns: int | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self._collective_scope, self._block_shape = together(comm), None
        with self._collective_scope:
            communicator, column_count = (
                self._collective_scope.communicator,
                None if own_columns is None else operator.index(own_columns),
            )
            target_device = None if device is None else self._collective_scope.select_device(device).name
            if isinstance(rows, OperatorMatrix):
                self._block_shape = rows.block.shape
                rows = rows.to(target_device or rows.device)
                self._set_handle(
                    _core.DistributedMatrix(communicator, rows._get_synchronized_handle(), column_count), rows._guards
                )
            elif isinstance(rows, Operator) and not isinstance(rows, Matrix):
                raise TypeError(
                    f"DistributedMatrix: rows cannot be a {type(rows).__name__}; for block matrices, use from_blocks"
                )
            else:
                vector_type = _core.Type.pattern if dtype is None else to_value_type(dtype)
                self._set_handle(
                    _core.DistributedMatrix(
                        communicator,
                        borrow_matrix(rows, target_device)._get_synchronized_handle(),
                        column_count,
                        vector_type,
                    )
                )

    @classmethod
    def from_blocks(
        cls, comm: Any, row_sizes: Any, column_sizes: Any, cells: Any, values: Any, device: DeviceLike | None = None
    ) -> "DistributedMatrix":
        """Creates a distributed block matrix from the arguments of BlockMatrix, and shares `values` as that does.

        `row_sizes` and `column_sizes` describe this rank's blocks. A cell's row block index is local, and its column
        block index is global.
        """
        self = cls.__new__(cls)
        self._collective_scope, self._block_shape = together(comm), None
        with self._collective_scope:
            *index_arrays, view = import_cells(row_sizes, column_sizes, cells, values)
            value_array = (
                make_contiguous(view, None)
                if device is None
                else make_contiguous(view, None).to(self._collective_scope.select_device(device))
            )
            row_size_array, column_size_array, rows, columns, positions = index_arrays
            communicator = self._collective_scope.communicator
            return self._set_handle(
                _core.DistributedMatrix.from_cells(
                    communicator, row_size_array, column_size_array, rows, columns, positions, value_array
                ),
                make_storage_guards(value_array, view, values),
            )

    @classmethod
    def read(
        cls,
        comm: Any,
        path: PathLike | None,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        format: FormatName | None = None,
        undirected: bool = False,
        columns: Columns | None = None,
        row_multiple: int = 1,
    ) -> "DistributedMatrix":
        """Reads a file as `sparsa.read` does, and partitions the rows to balance the entries.

        Each rank's first row is a multiple of `row_multiple`. Only rank 0 needs `path`, and it scatters the entries as
        it reads them.
        """
        with (scope := together(comm)):
            target_device = scope.select_device("cpu" if device is None else device)
            value_type, file_format = parse_read_options(dtype, format)
            rows = _core.read_own_rows(
                scope.communicator,
                path or "",
                target_device,
                value_type,
                file_format,
                undirected,
                parse_columns(columns),
                row_multiple,
            )
            return cls(comm, Matrix._from_handle(rows))

    def _set_handle(self, handle: Any, guards: tuple[Guard, ...] = ()) -> "DistributedMatrix":
        super()._set_handle(handle, guards)
        self._shape = len(self.own_rows), len(self.own_columns)
        return self

    def _wrap_like(self, handle: _core.DistributedMatrix) -> "DistributedMatrix":
        other = self.__new__(type(self))
        other._collective_scope, other._block_shape = self._collective_scope, self._block_shape
        return other._set_handle(handle)

    def _get_blocked_shapes(self) -> tuple[tuple[int, int], tuple[int, int]] | None:
        if self._block_shape is None:
            return None
        height, width = self._block_shape[::-1] if self._unchecked_handle.is_transposed else self._block_shape
        return (self._shape[0] // height, height), (self._shape[1] // width, width)

    def _is_true_on_all_ranks(self, condition: bool) -> bool:
        """All-reduces `condition`. The ranks must agree on the layout of x, which an empty local part leaves open."""
        return self._collective_scope.communicator.sum(not condition) == 0

    def __rmatmul__(self, x: Any) -> Any:
        with self._collective_scope:
            return super().__rmatmul__(x)

    @property
    def shape(self) -> tuple[int, int]:
        return self._unchecked_handle.shape

    @property
    def own_rows(self) -> range:
        """The global indices of this rank's rows, and of its elements of y."""
        return range(*self._unchecked_handle.own_rows)

    @property
    def own_columns(self) -> range:
        """The global indices of this rank's elements of x."""
        return range(*self._unchecked_handle.own_columns)

    @property
    def halo(self) -> Halo:
        return Halo(*self._unchecked_handle.halo)

    def update_values(self, values: Any) -> None:
        """Replaces this rank's values, given in the order used at construction."""
        with self._collective_scope:
            library = get_array_library(values)
            self._handle.update_values(self._import_new_values(library.flatten(library.prepare_array(values))))

    def __repr__(self) -> str:
        rows = self.own_rows
        return f"<sparsa.DistributedMatrix: {self._format_summary()}, with rows {rows.start} to {rows.stop} here>"
