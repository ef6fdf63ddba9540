"""Block specifications, which define how each entry of an OperatorMatrix acts on a block of x."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._expression import Expression, to_node
from ._libraries import import_as
from ._sources import import_indices
from ._types import get_enum_member
from ._vector import export_array

__all__ = ["Dense", "Galerkin", "Specification", "Symmetric", "Tensor", "Traced"]


class Specification:
    """A coefficient tensor C: an entry with the values `a` computes y[i] += C[i, j, k] a[j] x[k]."""

    __slots__ = ("_handle",)

    def __init__(self, handle: _core.Specification) -> None:
        self._handle = handle

    @property
    def shape(self) -> tuple[int, int]:
        return self._handle.shape

    @property
    def size(self) -> int:
        """The number of elements of x per block, which is `shape[1]`."""
        return self.shape[1]

    @property
    def value_count(self) -> int:
        """The number of values stored per entry."""
        return self._handle.value_count

    def tensor(self) -> tuple[NDArray[Any], ...]:
        """Returns the nonzeros of C as four arrays: i, j, k and C[i, j, k]."""
        return tuple(map(export_array, self._handle.tensor()))

    def __repr__(self) -> str:
        return f"<sparsa.blocks.{type(self).__name__}: {self.shape[0]} x {self.shape[1]}, {self.value_count} values>"


class Dense(Specification):
    """A dense block of row-major values, which is square unless `columns` is given."""

    __slots__ = ()

    def __init__(self, rows: int, columns: int | None = None) -> None:
        super().__init__(_core.Specification.dense(rows, rows if columns is None else columns))


class Symmetric(Specification):
    """A symmetric block of size (size + 1) / 2 values, stored as wrapped diagonals.

    Value `g * size + r` is the element (r, (r + g) mod size).
    """

    __slots__ = ()

    def __init__(self, size: int) -> None:
        super().__init__(_core.Specification.symmetric(size))


class Tensor(Specification):
    """A block given by the nonzeros C[i, j, k] of its coefficient tensor. Duplicates are summed.

    `shape` is the extent of i, j and k: the numbers of outputs, values and inputs.
    """

    __slots__ = ()

    def __init__(self, i: Any, j: Any, k: Any, coefficients: Any, *, shape: tuple[int, int, int]) -> None:
        coefficient_array = import_as(coefficients, np.dtype("float64"), "same_kind", "Tensor: coefficients")
        arrays = import_indices(i), import_indices(j), import_indices(k), coefficient_array
        if any(array.size != coefficient_array.size for array in arrays) or len(shape) != 3:
            raise _core.InvalidArgument(
                "Tensor: i, j, k and coefficients must have equal lengths, and shape must have 3 elements, "
                f"got lengths {[array.size for array in arrays]} and shape {shape}"
            )
        super().__init__(_core.Specification.from_tensor(shape[0], shape[2], shape[1], arrays))


class Traced(Specification):
    """A block defined by `y = action(a, x)`, which must be linear in x.

    `a` has an entry's `value_count` values, and `x` has `size` elements. `action` is called once, with NumPy arrays of
    symbolic scalars, so `reshape`, slicing, `@` and similar operations work.
    """

    __slots__ = ()

    def __init__(self, action: Callable[[Any, Any], Iterable[Any]], size: int, value_count: int) -> None:
        def trace_action(a: Sequence[_core.Expression], x: Sequence[_core.Expression]) -> list[_core.Expression]:
            y = action(*(np.fromiter(map(Expression, nodes), object) for nodes in (a, x)))
            return [to_node(element) for element in np.asarray(y, object).flat]

        super().__init__(_core.Specification.traced(size, value_count, trace_action))


class Galerkin(Specification):
    """The product of polynomial chaos expansions in `variables` variables, projected onto a total degree <= `degree`.

    The basis is orthonormal: Legendre for variables that are uniform on [-1, 1], and Hermite for standard normal ones.
    """

    __slots__ = ("_basis", "_degree", "_variables")
    _handle: _core.Galerkin

    def __init__(self, variables: int, degree: int, basis: Literal["legendre", "hermite"] = "legendre") -> None:
        super().__init__(_core.Galerkin(variables, degree, get_enum_member(_core.Basis, basis, "basis")))
        self._variables, self._degree, self._basis = variables, degree, basis

    @property
    def variables(self) -> int:
        return self._variables

    @property
    def degree(self) -> int:
        return self._degree

    @property
    def basis(self) -> str:
        return self._basis

    @property
    def terms(self) -> NDArray[np.int32]:
        """The multi-indices, ordered by total degree: a row per basis polynomial, with its degree in each variable."""
        degrees: NDArray[np.int32] = export_array(self._handle.terms(), (self.size, self.variables))
        return degrees
