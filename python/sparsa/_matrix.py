"""Sparse matrices in CSR, CSC and COO, and conversions between them."""

import base64
import html
import operator
import os
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._devices import CPU, DeviceLike, find_device
from ._expression import Lambda, to_python_number, trace_entry_function
from ._guards import Guard, StorageGuard
from ._libraries import get_array_library, import_array, import_values, wait_for_current_streams
from ._operator import OPERATORS_BY_KEY, Operator
from ._sources import Arrays, ImportedMatrix, extract_arrays, import_indices, make_matrix
from ._types import HALF_DTYPES, get_enum_member, parse_value_order, to_exact_type, to_value_type
from ._value_state import ValueState
from ._vector import Vector, export_array


class Matrix(Operator[_core.Matrix]):
    """A sparse matrix in CSR, CSC or COO.

    Conversions run on the matrix's device, do not modify it, and share the arrays that are unchanged. Each entry keeps
    its id, so a matrix without ids gains them when entries are reordered or removed. `keep_ids=False` saves that time
    and memory.

    Args:
        matrix: A SciPy, CuPy or PyTorch sparse matrix, or a Matrix.
        device: The device of the result, by default that of `matrix`.
        validate: Whether to check the indices. Without the check, invalid indices can crash the process.
        copy: By default, another library's matrix is copied, and a Matrix gives a view. True always copies. False
            shares the arrays, unless `device` differs; the caller may then modify the values in place, but not the
            structure.

    Raises:
        InvalidArgument: If the indices are invalid, or if `copy=False` and the arrays cannot be shared.
    """

    __slots__ = ("_entries_by_id", "_entry_count", "_id_count", "_value_state")
    _has_scalar_entries = True

    def _set_handle(self, handle: Any, guards: tuple[Guard, ...] = ()) -> "Matrix":
        self._value_state = ValueState(handle.values.nbytes)
        # These three are for sparsa.torch, whose compiled code can read attributes but cannot call the core.
        self._entry_count: int = handle.nnz
        self._id_count: int = handle.nnz if handle.ids.size == 0 else -1  # -1: must be computed from the explicit ids.
        self._entries_by_id: Matrix | None = None  # If ids repeat: a pattern whose row i lists the entries with id i.
        return super()._set_handle(handle)._set_guards(guards)

    def _set_value_ownership(self, is_owned: bool = True) -> "Matrix":
        """Records whether a new matrix has the only reference to its values, and returns the matrix."""
        self._value_state.is_owned, self._value_state.may_change = is_owned, not is_owned
        return self

    def _allow_value_changes(self) -> None:
        """Must precede any call that may lead to a write of the values.

        If a pending PyTorch backward pass refers to a view by its key, that key is reassigned to a snapshot.
        """
        for view in self._list_views():
            state = view._value_state
            if not state.may_change and state.is_key_in_use:
                handle = view._get_synchronized_handle()
                state.snapshot = Matrix._from_handle(handle.with_values(handle.values.copy(handle.device)))
                OPERATORS_BY_KEY[view._key] = state.snapshot
                view._assign_key()
            state.may_change = True

    def _init_from_import(self, imported: ImportedMatrix) -> "Matrix":
        return self._set_handle(imported.handle, imported.guards)._set_value_ownership(not imported.shares_values)

    @classmethod
    def _from_arrays(cls, arrays: Arrays, device: DeviceLike | None, validate: bool, copy: bool | None) -> "Matrix":
        return Matrix.__new__(Matrix)._init_from_import(make_matrix(arrays, device, validate, copy))

    def _uses_memory(self, memory: _core.Array) -> bool:
        return self._unchecked_handle.overlaps(memory)

    def _set_guards(self, guards: tuple[Guard, ...]) -> "Matrix":
        super()._set_guards(guards)
        tensors = (
            guard.tensor
            for guard in self._guards
            if isinstance(guard, StorageGuard) and guard.memory.overlaps(self._unchecked_handle.values)
        )
        self._value_state.shared_tensor = next(tensors, None)
        return self

    def _add_view(self, view: "Matrix") -> "Matrix":
        view._value_state.is_owned = self._value_state.is_owned
        view._value_state.may_change = self._value_state.may_change
        return super()._add_view(view)

    def _wrap_result(self, handle: _core.Matrix, *others: "Matrix") -> "Matrix":
        """Wraps a matrix that was computed from this one and `others`, and may share some of their arrays."""
        result = self._from_handle(handle)._set_guards(sum((other._guards for other in others), self._guards))
        aliased_sources = [source for source in (self, *others) if source._uses_memory(handle.values)]
        for source in aliased_sources:
            source._allow_value_changes()
            for view in source._list_views():
                view._value_state.is_owned = False
        return result._set_value_ownership(not aliased_sources)

    def _get_widened_handle(self) -> _core.Matrix:
        if self._dtype not in HALF_DTYPES:
            return self._handle
        widened = _core.with_value_type(self._get_synchronized_handle(), _core.Type.float32)
        self._device.synchronize()
        return widened

    def __init__(
        self, matrix: Any, device: DeviceLike | None = None, *, validate: bool = True, copy: bool | None = None
    ) -> None:
        if isinstance(matrix, Matrix):
            self._init_from_matrix(matrix, matrix._device if device is None else find_device(device), bool(copy))
            return
        if copy is False and hasattr(matrix, "tocsr") and matrix.format not in ("csr", "csc", "coo"):
            raise _core.InvalidArgument(f"Matrix: copy=False shares CSR, CSC or COO, but the format is {matrix.format}")
        arrays = extract_arrays(matrix)
        self._init_from_import(make_matrix(arrays, device, validate, copy is not False))
        if (
            copy is False
            and self._value_state.is_owned
            and self.nnz > 0
            and get_array_library(arrays.values).get_device(arrays.values) is self._device
        ):
            raise _core.InvalidArgument(
                f"Matrix: copy=False cannot share these {arrays.values.dtype} values, which must be contiguous and of "
                "a supported value type"
            )

    def _init_from_matrix(self, source: "Matrix", device: _core.Device, copies: bool) -> None:
        if device is source._device and not copies:
            source._add_view(self._set_handle(source._unchecked_handle))
            return
        handle = source._get_synchronized_handle().to(device)
        self._set_handle(
            handle.with_values(handle.values.copy(device)) if device is source._device else handle, source._guards
        )
        self._set_value_ownership()

    @classmethod
    def from_csr(
        cls,
        offsets: Any,
        columns: Any,
        values: Any = None,
        *,
        shape: tuple[int, int],
        ids: Any = None,
        device: DeviceLike | None = None,
        validate: bool = True,
        copy: bool | None = None,
    ) -> "Matrix":
        """Creates a CSR matrix.

        Args:
            offsets: The `shape[0] + 1` offsets of the rows in `columns` and `values`.
            columns: The column index of each entry.
            values: The value of each entry. None creates a pattern, whose entries count as ones.
            shape: The numbers of rows and columns.
            ids: The id of each entry, by default its index in storage order.
            device: The device of the matrix, by default that of the arrays.
            validate: Whether to check the indices. Without the check, invalid indices can crash the process.
            copy: By default the index arrays are copied and `values` is shared. True copies all, and False shares all.

        Raises:
            InvalidArgument: If the arrays are inconsistent with each other or with `shape`.
        """
        return cls._from_arrays(Arrays("csr", offsets, columns, values, shape, ids), device, validate, copy)

    @classmethod
    def from_csc(
        cls,
        offsets: Any,
        rows: Any,
        values: Any = None,
        *,
        shape: tuple[int, int],
        ids: Any = None,
        device: DeviceLike | None = None,
        validate: bool = True,
        copy: bool | None = None,
    ) -> "Matrix":
        """Creates a CSC matrix from column offsets and row indices. The other arguments are those of `from_csr`."""
        return cls._from_arrays(Arrays("csc", offsets, rows, values, shape, ids), device, validate, copy)

    @classmethod
    def from_coo(
        cls,
        rows: Any,
        columns: Any,
        values: Any = None,
        *,
        shape: tuple[int, int],
        ids: Any = None,
        device: DeviceLike | None = None,
        validate: bool = True,
        copy: bool | None = None,
    ) -> "Matrix":
        """Creates a COO matrix from row and column indices. The other arguments are those of `from_csr`.

        Entries may be in any order, and duplicates are summed in products.
        """
        return cls._from_arrays(Arrays("coo", rows, columns, values, shape, ids), device, validate, copy)

    @classmethod
    def from_dense(cls, array: Any, device: DeviceLike | None = None) -> "Matrix":
        """Creates a CSR matrix of the nonzero elements of a two-dimensional array."""
        library = get_array_library(array)
        array = library.prepare_array(array)
        if array.ndim != 2:
            raise _core.InvalidArgument(f"from_dense: array must have 2 dimensions, got shape {tuple(array.shape)}")
        elements = import_array(library.flatten(array))
        matrix = _core.from_dense(tuple(array.shape), elements if device is None else elements.to(find_device(device)))
        matrix.device.synchronize()
        return cls._from_handle(matrix)._set_value_ownership()

    @property
    def format(self) -> str:
        return self._unchecked_handle.format

    @property
    def offsets(self) -> Any:
        """The offsets of CSR or CSC, as a read-only view: a NumPy array on the CPU, and a Vector on other devices."""
        return export_array(self._handle.offsets, read_only=True)

    @property
    def rows(self) -> Any:
        """The row indices of CSC or COO, as a view like `offsets`."""
        return export_array(self._handle.rows, read_only=True)

    @property
    def columns(self) -> Any:
        """The column indices of CSR or COO, as a view like `offsets`."""
        return export_array(self._handle.columns, read_only=True)

    @property
    def values(self) -> Any:
        """A view of the values, or None for a pattern. Copy it to keep the values across `update_values`.

        For a complex `A.H` it is a conjugated copy, and 16-bit values are copied to float32.
        """
        if self.dtype.kind == "b":
            return None
        self._allow_value_changes()
        return export_array(self._call_core(_core.resolved).values)

    @property
    def ids(self) -> Any:
        """The id of each entry as a view like `offsets`, or None if the ids are implicitly 0, 1, 2 and so on."""
        ids = self._handle.ids
        return None if ids.type is _core.Type.pattern else export_array(ids, read_only=True)

    @property
    def is_sorted(self) -> bool:
        """Whether the entries are known to be in the order that `sorted` produces."""
        return self._handle.is_sorted

    def update_values(self, values: Any, *, order: Literal["stored", "id"] = "stored") -> None:
        """Copies in a new value for each entry.

        `T`, `H` and other views see the new values, while the results of earlier conversions keep the old ones. The
        array that the matrix was created from is not modified, and is no longer shared.

        Args:
            values: The new values, which are converted to the matrix's type.
            order: "stored" if `values` is ordered like `self.values`, or "id" if it is indexed by entry id.

        Raises:
            InvalidArgument: If the matrix is a pattern, the size is wrong, or a value is not representable.
        """
        if self.dtype.kind == "b":
            raise _core.InvalidArgument("update_values: the matrix is a pattern, which has no values")
        entry_order, handle = parse_value_order(order, "update_values"), self._unchecked_handle
        wait_for_current_streams(self._device)
        # arrange_values also converts the values, and rejects any that the matrix's type cannot represent.
        new_values = _core.arrange_values(handle, import_values(values), entry_order)
        self._allow_value_changes()
        if self._value_state.is_owned:
            handle.values.assign(new_values)
            return
        new_values = new_values.copy(self._device)
        for view in self._list_views():
            view._unchecked_handle = view._unchecked_handle.with_values(new_values)
            view._set_guards(view._guards)._value_state.is_owned = True
            view._assign_key()  # A CUDA graph that torch.compile has recorded reads the old array.

    def to_csr(self, *, keep_ids: bool = True) -> "Matrix":
        """Converts to CSR. Like all conversions it is stable. `A.T.to_csr()` materializes the transpose."""
        return self._convert(_core.to_csr, keep_ids)

    def to_csc(self, *, keep_ids: bool = True) -> "Matrix":
        return self._convert(_core.to_csc, keep_ids)

    def to_coo(self, order: Literal["row", "column", "id", "stored"] = "row", *, keep_ids: bool = True) -> "Matrix":
        """Converts to COO with the entries in the given `order`.

        With `order="id"`, the entry with the k-th smallest id comes k-th, and the result has no ids.
        """
        return self._convert(_core.to_coo, keep_ids, get_enum_member(_core.EntryOrder, order, "to_coo: order"))

    def sorted(self, *, keep_ids: bool = True) -> "Matrix":
        """Sorts the entries by row and then column, or for CSC by column and then row."""
        return self._convert(_core.sorted, keep_ids)

    def merged(self, *, keep_ids: bool = True) -> "Matrix":
        """Sorts the entries and merges duplicates. A merged entry has the sum of the values and the first id."""
        return self._convert(_core.merged, keep_ids)

    def without_zeros(self, *, keep_ids: bool = True) -> "Matrix":
        return self._convert(_core.without_zeros, keep_ids)

    def tril(self, k: int = 0, *, keep_ids: bool = True) -> "Matrix":
        """Returns the entries on and below diagonal `k`."""
        return self._convert(_core.lower_triangle, keep_ids, k)

    def triu(self, k: int = 0, *, keep_ids: bool = True) -> "Matrix":
        """Returns the entries on and above diagonal `k`."""
        return self._convert(_core.upper_triangle, keep_ids, k)

    def take_rows(self, rows: Any, *, keep_ids: bool = True) -> "Matrix":
        """Returns the given `rows` as a CSR matrix. The indices may be in any order, and may repeat."""
        return self._convert(_core.take_rows, keep_ids, import_indices(rows))

    def permuted(self, rows: Any = None, columns: Any = None, *, keep_ids: bool = True) -> "Matrix":
        """Returns SciPy's `A[rows][:, columns]` for the permutations `rows` and `columns`. None is the identity."""
        permutations = (_core.Array() if indices is None else import_indices(indices) for indices in (rows, columns))
        return self._convert(_core.permuted, keep_ids, *permutations)

    def astype(self, dtype: DTypeLike) -> "Matrix":
        """Converts the values, or with `bool` returns the pattern. An unrepresentable value raises InvalidArgument."""
        return self._wrap_result(self._call_core(_core.with_value_type, to_value_type(dtype), widens=False))

    def with_index_type(self, indices: DTypeLike, offsets: DTypeLike | None = None) -> "Matrix":
        """Converts the indices and the offsets to int32 or int64. Overflow raises InvalidArgument.

        `offsets` defaults to the type given for `indices`.
        """
        return self._wrap_result(
            self._call_core(
                _core.with_index_type, to_exact_type(indices), to_exact_type(offsets or indices), widens=False
            )
        )

    def diagonal(self, k: int = 0) -> Any:
        """Returns diagonal `k`, with duplicates summed: a NumPy array on the CPU, and a Vector on other devices."""
        return export_array(self._call_core(_core.diagonal, k))

    def filter(self, where: Lambda, *, keep_ids: bool = True) -> "Matrix":
        """Returns the entries for which `where(value)`, or `where(value, row, column)`, is true."""
        return self._wrap_result(
            self._call_core(_core.filter_entries, trace_entry_function(where), _get_id_policy(keep_ids))
        )

    def row(self, index: int, fill: float = 0) -> Vector:
        """Returns row `index` as a Vector with the given `fill`, with duplicates summed. A pattern gives bool."""
        return Vector._from_handle(
            self._call_core(_core.extract_row, operator.index(index), to_python_number(fill, "fill"))
        )

    def column(self, index: int, fill: float = 0) -> Vector:
        """Returns column `index` as a Vector, as `row` does for a row."""
        return Vector._from_handle(
            self._call_core(_core.extract_column, operator.index(index), to_python_number(fill, "fill"))
        )

    def to_dense(self) -> Any:
        """Returns a dense copy, with duplicates summed: a NumPy array on the CPU, and a DeviceArray elsewhere."""
        return export_array(self._call_core(_core.to_dense), self.shape)

    def spy(self, width: int = 72) -> str:
        """Returns a sparsity plot as text in Braille characters, at most `width` columns wide."""
        return self._call_core(_core.spy_text, width)

    def save_spy(self, path: str | os.PathLike[str], size: int = 800) -> None:
        """Writes a sparsity plot as a PNG file of at most `size` pixels per side."""
        _core.write_spy_png(path, self._handle, size)

    def to_scipy(self) -> Any:
        """Returns a SciPy copy in the same format. The values of a pattern become float64 ones."""
        import scipy.sparse

        host = self._to_host_view()
        values = np.ones(self.nnz) if host.values is None else host.values
        if self.format == "coo":
            return scipy.sparse.coo_array((values, (host.rows, host.columns)), shape=self.shape, copy=True)
        indices = host.columns if self.format == "csr" else host.rows
        return getattr(scipy.sparse, f"{self.format}_array")(
            (values, indices, host.offsets), shape=self.shape, copy=True
        )

    def _to_host_view(self) -> "Matrix":
        """Returns the matrix on the CPU. It may share this matrix's arrays, so the caller must not write to them."""
        return Matrix._from_handle(self._get_synchronized_handle().to(CPU))

    def __matmul__(self, x: Any) -> Any:
        return Operator.__matmul__(self, borrow_matrix(x, self.device) if hasattr(x, "tocsr") else x)

    def _convert(self, function: Callable[..., _core.Matrix], keep_ids: bool, *arguments: Any) -> "Matrix":
        return self._wrap_result(self._call_core(function, *arguments, _get_id_policy(keep_ids), widens=False))

    def __reduce__(self) -> tuple[Any, ...]:
        """Supports pickle and deepcopy, so that a PyTorch model can contain a matrix."""
        host = self._to_host_view()
        major = host.rows if self.format == "coo" else host.offsets
        minor = host.rows if self.format == "csc" else host.columns
        arrays = Arrays(self.format, major, minor, host.values, self.shape, host.ids)
        return _restored, (arrays, self._handle.type.name, self.device)

    def __repr__(self) -> str:
        return f"<sparsa.Matrix: {self.format}, {self._format_summary()}>"

    def _repr_html_(self) -> str:
        png_base64 = base64.b64encode(self._call_core(_core.spy_png, 320)).decode()
        return f'<div>{html.escape(repr(self))}</div><img alt="sparsity plot" src="data:image/png;base64,{png_base64}">'


def _get_id_policy(keep_ids: bool) -> _core.Ids:
    return _core.Ids.keep if keep_ids else _core.Ids.drop


def borrow_matrix(matrix: Any, device: DeviceLike | None = None) -> Matrix:
    """Returns `matrix` as a Matrix for the duration of one call, sharing its values where that is safe."""
    if isinstance(matrix, Matrix):
        return matrix if device is None or find_device(device) is matrix._device else Matrix(matrix, device)
    arrays = extract_arrays(matrix)
    # During the call, a callback could make SciPy or CuPy sort a non-canonical matrix in place, so that is copied.
    may_be_sorted = getattr(matrix, "format", None) in ("csr", "csc") and not matrix.has_canonical_format
    return Matrix._from_handle(make_matrix(arrays, device, True, may_be_sorted, is_guarded=False).handle)


def _restored(arrays: Arrays, type_name: str, device: str) -> Matrix:
    """Unpickles a Matrix. Existing pickles store this function's module and name, so neither may change."""
    return (
        Matrix._from_arrays(arrays, device, True, True)
        .astype(bool if arrays.values is None else type_name)
        ._set_value_ownership()
    )
