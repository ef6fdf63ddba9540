"""Reads and writes matrices and vectors."""

import operator
import os
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._devices import CPU, DeviceLike, find_device
from ._libraries import import_array
from ._matrix import Matrix, borrow_matrix
from ._types import get_enum_member, to_exact_type, to_value_type
from ._vector import Vector

PathLike: TypeAlias = str | os.PathLike[str]
FormatName: TypeAlias = Literal["mtx", "edges", "metis", "dimacs", "npz", "npy"]
Columns: TypeAlias = Sequence[str | int]


def _parse_file_format(name: FormatName | None) -> _core.FileFormat | None:
    return None if name is None else get_enum_member(_core.FileFormat, name, "format")


def parse_read_options(
    dtype: DTypeLike | None, format: FormatName | None
) -> tuple[_core.Type | None, _core.FileFormat | None]:
    return None if dtype is None else to_value_type(dtype), _parse_file_format(format)


def parse_columns(columns: Columns | None) -> list[str | int]:
    if isinstance(columns, str):
        raise TypeError(f"read: columns must be a list of names or indices, such as {columns.split(',')}, not a string")
    return (
        [] if columns is None else [column if isinstance(column, str) else operator.index(column) for column in columns]
    )


def read(
    path: PathLike,
    device: DeviceLike | None = None,
    dtype: DTypeLike | None = None,
    *,
    format: FormatName | None = None,
    undirected: bool = False,
    columns: Columns | None = None,
) -> Matrix:
    """Reads a matrix as CSR, or as COO if it has very many rows and nearly all are empty.

    Args:
        path: A Matrix Market file, an edge list, a METIS or DIMACS graph, or an .npz or .npy file. It may be compressed
            or in an archive.
        device: The device of the result, by default the CPU.
        dtype: The value type, by default that of the file. `bool` reads only the pattern.
        format: The file format, by default detected from the content and the name.
        undirected: Whether to add the reverse of each edge of an edge list.
        columns: An edge list's source, target and optional weight columns, each as a header name or a zero-based index.
            By default they are selected by the names in the header.

    Raises:
        FileError: If the file cannot be read, is malformed, or has an ambiguous header.
    """
    target_device = CPU if device is None else find_device(device)
    return Matrix._from_handle(
        _core.read(path, target_device, *parse_read_options(dtype, format), undirected, parse_columns(columns))
    )._set_value_ownership()


def read_vector(path: PathLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Reads a vector from a .npy or Matrix Market file of one row or column, or from text with a number per line."""
    return Vector._from_array(_core.read_vector(path, CPU, None if dtype is None else to_exact_type(dtype))).to_numpy()


def write(path: PathLike, content: Any, *, format: FormatName | None = None) -> None:
    """Writes a sparse matrix or a dense vector atomically. The extension of `path` selects the format and compression.

    Args:
        path: The output file.
        content: A Matrix, anything that Matrix accepts, or a vector.
        format: Overrides the extension. It is allowed only for a matrix.

    Raises:
        FileError: If the file cannot be written.
    """
    if isinstance(content, np.ndarray) and content.shape[1:] == (1,):
        content = content.ravel()
    if getattr(content, "ndim", 1) != 1:
        _core.write(path, borrow_matrix(content)._call_core(lambda handle: handle), _parse_file_format(format))
    elif format is None:
        _core.write_vector(path, import_array(content))
    else:
        raise _core.InvalidArgument(
            f"write: format must be None for a vector, got {format!r}; the extension selects .npy, .csv, .tsv, .txt, "
            "or else Matrix Market"
        )
