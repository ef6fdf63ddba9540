"""Detects that SciPy or CuPy has sorted or compacted a matrix's arrays in place, which moves shared values."""

from typing import Any

from . import _core, ops
from ._expression import trace
from ._guards import Guard
from ._host_memory import lock_buffer
from ._libraries import ArrayLibrary, get_array_library, import_array


class EntryOrderGuard(Guard):
    """Checks the caller's index arrays: compaction lowers the last offset, and sorting reorders a known unsorted pair.

    `matrix` is CSR or COO. `major` holds its offsets or row indices, and `minor` its column indices. COO is checked
    too, because it may share its column indices with a CSR matrix.
    """

    __slots__ = ("_last_offset", "_locks", "_major", "_minor", "_pattern", "_unsorted_entry")

    def __init__(self, major: Any, minor: Any, matrix: _core.Matrix, *, shares_indices: bool) -> None:
        is_on_host = type(get_array_library(major)) is ArrayLibrary
        self._major, self._minor = major, minor
        self._locks = (lock_buffer(major), lock_buffer(minor)) if is_on_host else ()
        # CuPy compacts into new arrays, so only host arrays are checked for compaction.
        self._last_offset = matrix.nnz if is_on_host and matrix.format == "csr" else None
        self._unsorted_entry = matrix.find_unsorted_entry()
        self._pattern = None if shares_indices else matrix.with_values(_core.Array())
        self.memory = matrix.columns if shares_indices else matrix.values

    def is_needed(self) -> bool:
        return self._last_offset is not None or self._unsorted_entry is not None

    def find_violation(self) -> str | None:
        is_compacted = self._last_offset is not None and self._major.item(-1) != self._last_offset
        if not is_compacted and (self._unsorted_entry is None or not self._is_pair_sorted(self._unsorted_entry)):
            return None
        if self._pattern is not None and not self._has_subset_of_entries(self._pattern):
            self._last_offset = self._unsorted_entry = None  # The caller has reused the arrays for unrelated data.
            return None
        return (
            "the arrays that the matrix was created from have been sorted or compacted in place, as SciPy does in "
            "eliminate_zeros, sum_duplicates, max and other calls, so its values have moved; recreate the matrix, "
            "or create it with copy=True"
        )

    def _is_pair_sorted(self, entry: int) -> bool:
        if get_array_library(self._minor).is_capturing():
            return False
        first, second = self._minor[entry : entry + 2].tolist()
        return bool(first <= second)

    def _has_subset_of_entries(self, pattern: _core.Matrix) -> bool:
        """Whether the caller's index arrays form a valid matrix whose entries are a nonempty subset of `pattern`'s."""
        is_csr = pattern.format == "csr"
        minor = self._minor[: max(int(self._major[-1]), 0)] if is_csr else self._minor
        major, minor = (import_array(array.astype("int64")) for array in (self._major, minor))
        try:
            current = (_core.Matrix.csr if is_csr else _core.Matrix.coo)(
                pattern.shape, major, minor, _core.Array(), True
            )
        except _core.InvalidArgument:
            return False
        shared_count = _core.intersection(current, pattern, trace(ops.first, 2)).nnz
        if not is_csr and shared_count != _core.merged(pattern, _core.Ids.drop).nnz:
            return False  # A COO matrix may be sorted in place but is never compacted, so it must keep all entries.
        return 0 < shared_count == _core.merged(current, _core.Ids.drop).nnz
