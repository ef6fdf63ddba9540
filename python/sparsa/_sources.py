"""Imports other libraries' sparse matrices and arrays as a core Matrix."""

import operator
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._devices import DeviceLike, find_device
from ._entry_order import EntryOrderGuard
from ._guards import Guard
from ._libraries import aliases_source_array, get_array_library, import_array, import_values, make_storage_guards


class Arrays(NamedTuple):
    """The arrays of a sparse matrix. Pickles store this class's module, name and field order.

    `major` holds the offsets of CSR or CSC, or the row indices of COO. `minor` holds the remaining indices.
    """

    format: str
    major: Any
    minor: Any
    values: Any
    shape: tuple[int, ...]
    ids: Any = None


def check_block_offsets(matrix: Any) -> None:
    """Checks that a BSR matrix's offsets do not decrease. SciPy's constructor does not, and its routines then crash."""
    indptr = matrix.indptr
    if (decreases := np.diff(indptr) < 0).any():
        i = int(decreases.argmax())
        raise _core.InvalidArgument(
            f"the offsets of a BSR matrix must be non-decreasing, but indptr[{i}] = {indptr[i]} > "
            f"indptr[{i + 1}] = {indptr[i + 1]}"
        )


def extract_arrays(matrix: Any) -> Arrays:
    """Returns the arrays of a SciPy, CuPy or PyTorch sparse matrix. SciPy's other formats are converted to CSR."""
    if hasattr(matrix, "tocsr"):
        if matrix.format == "bsr":
            check_block_offsets(matrix)
        if matrix.format == "coo":
            return Arrays("coo", matrix.row, matrix.col, matrix.data, matrix.shape)
        if matrix.format not in ("csr", "csc"):
            matrix = matrix.tocsr()
        indices, data = matrix.indices, matrix.data
        if len(data) > matrix.nnz:
            indices, data = indices[: matrix.nnz], data[: matrix.nnz]
        return Arrays(matrix.format, matrix.indptr, indices, data, matrix.shape)
    match str(getattr(matrix, "layout", None)):
        case "torch.sparse_csr":
            return Arrays("csr", matrix.crow_indices(), matrix.col_indices(), matrix.values(), matrix.shape)
        case "torch.sparse_csc":
            return Arrays("csc", matrix.ccol_indices(), matrix.row_indices(), matrix.values(), matrix.shape)
        case "torch.sparse_coo":
            get_array_library(matrix).prepare_array(matrix)  # _values() would silently drop the gradient.
            return Arrays("coo", matrix._indices()[0], matrix._indices()[-1], matrix._values(), matrix.shape)
    description = matrix.layout if hasattr(matrix, "is_sparse_csr") else type(matrix).__name__
    raise TypeError(
        f"Matrix: matrix must be a SciPy or CuPy sparse matrix, or a PyTorch one in CSR, CSC or COO, got {description};"
        " for arrays, use Matrix.from_csr or Matrix.from_coo"
    )


def import_indices(array: Any) -> _core.Array:
    library = get_array_library(array)
    array = library.prepare_array(array)
    if library.get_dtype(array).kind == "b":
        raise TypeError("indices must be integers, not booleans; for a mask, pass the indices of its true elements")
    # NumPy makes an empty list float64. A uint64 above the int64 range becomes negative, which validation rejects.
    if library.get_dtype(array) == np.uint64 or (array.shape == (0,) and library.get_dtype(array).kind == "f"):
        array = library.astype(array, np.dtype("int64"))
    return import_array(array)


def make_contiguous(view: _core.Array, device: DeviceLike | None) -> _core.Array:
    """Returns `view` with stride 1, on `device` if that is given. It is copied only if necessary."""
    view = view if device is None else view.to(find_device(device))
    return view if view.stride == 1 else view.copy(view.device)


class ImportedMatrix(NamedTuple):
    """A core matrix, the guards of the memory that it shares, and whether its values alias the caller's array."""

    handle: _core.Matrix
    guards: tuple[Guard, ...]
    shares_values: bool


def make_matrix(
    arrays: Arrays, device: DeviceLike | None, validate: bool, copy: bool | None = None, *, is_guarded: bool = True
) -> ImportedMatrix:
    """Creates a core matrix from `arrays`, on `device` or else on the arrays' device.

    `copy=True` copies all arrays, `False` shares all, and `None` copies the indices and shares the values. Pass
    `is_guarded=False` for a matrix that is used for only one call.
    """
    if len(arrays.shape) != 2:
        raise _core.InvalidArgument(f"Matrix: shape must have 2 dimensions, got {tuple(arrays.shape)}")
    rows, columns = map(operator.index, arrays.shape)
    guards: list[Guard] = []

    def copy_or_share(array: Any, view: _core.Array, copies: bool) -> _core.Array:
        memory = (
            view.copy(view.device if device is None else find_device(device))
            if copies
            else make_contiguous(view, device)
        )
        guards.extend(make_storage_guards(memory, view, array) if is_guarded and not copies else ())
        return memory

    def import_index_array(array: Any) -> _core.Array:
        return copy_or_share(array, import_indices(array), copy is not False)

    constructor = {"csr": _core.Matrix.csr, "csc": _core.Matrix.csc, "coo": _core.Matrix.coo}[arrays.format]
    major, minor = import_index_array(arrays.major), import_index_array(arrays.minor)
    values, shares_values = _core.Array(), False
    if arrays.values is not None:
        view = import_values(arrays.values)
        values = copy_or_share(arrays.values, view, copy is True)
        shares_values = aliases_source_array(values, view, arrays.values)
    matrix = constructor((rows, columns), major, minor, values, validate)
    if is_guarded and (shares_values or copy is False):
        guards.extend(_make_entry_order_guards(arrays, matrix, shares_indices=copy is False))
    if arrays.ids is not None:
        matrix = matrix.with_ids(import_index_array(arrays.ids), validate)
    return ImportedMatrix(matrix, tuple(guards), shares_values)


def _make_entry_order_guards(arrays: Arrays, matrix: _core.Matrix, *, shares_indices: bool) -> tuple[Guard, ...]:
    library = get_array_library(arrays.major)
    is_array_pair = library is get_array_library(arrays.minor) and all(
        hasattr(array, "flags") for array in (arrays.major, arrays.minor)
    )
    if (
        not library.reorders_in_place
        or not is_array_pair
        or library.get_device(arrays.major).name != matrix.device.name
    ):
        return ()
    candidates = {
        "csr": [(arrays.major, arrays.minor, matrix)],
        "csc": [(arrays.major, arrays.minor, matrix.transposed())],
        "coo": [(arrays.major, arrays.minor, matrix), (arrays.minor, arrays.major, matrix.transposed())],
    }[arrays.format]
    if arrays.format == "coo" and not matrix.columns.on_host:
        return ()  # For almost any unsorted COO matrix, the check would synchronize the device in each product.
    guards = (EntryOrderGuard(*candidate, shares_indices=shares_indices) for candidate in candidates)
    return tuple(guard for guard in guards if guard.is_needed())
