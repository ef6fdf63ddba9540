"""Element-wise operations with traced functions, on vectors and on the stored entries of matrices.

Operations apply to all elements of a vector, whatever its storage. An input vector may be an array of any library.
"""

from typing import Any, Literal, NamedTuple, overload

from . import _core, ops
from ._expression import Lambda, Number, to_python_number, trace, trace_entry_function, trace_monoid
from ._matrix import Matrix, borrow_matrix
from ._operands import VectorOperands
from ._types import DTYPE_BY_TYPE
from ._vector import Vector, convert_list, export_array


class Changes(NamedTuple):
    """The result of `update`."""

    where: Vector
    """True where the element changed."""
    values: Vector
    """The changed elements. The fill value is that of the argument `values`, or r's if r's type cannot represent it."""


def assign(r: Any, value: Any, mask: Any = None, where: Lambda | None = None, op: Lambda = ops.second) -> None:
    """Sets `r[i] = op(r[i], value)` for each i that the mask selects.

    With a sparse mask whose fill value is not selected, the cost is proportional to the mask's entries.

    Args:
        r: A Vector or a writable array, which is modified in place.
        value: A number, or a vector of r's size.
        mask: A vector of r's size. None selects all elements.
        where: The predicate on `mask[i]`. By default, nonzero elements are selected.
        op: A function of the old element and the value. The default returns the value.
    """
    if mask is None and where is not None:
        raise _core.InvalidArgument("assign: where requires a mask")
    with VectorOperands() as operands:
        target = operands.import_vector(r, writable=True)
        core_mask = (
            operands.import_mask(Vector._from_handle(target), lambda _: True)
            if mask is None
            else operands.import_mask(mask, where)
        )
        if isinstance(value, list | tuple):
            value = convert_list(value, 0, DTYPE_BY_TYPE[target.type] if op is ops.second else None)
        is_vector = getattr(value, "ndim", 0) > 0
        source = operands.import_vector(value) if is_vector else to_python_number(value, "assign: value")
        _core.assign(target, source, core_mask, trace(op, 2))


def update(r: Any, values: Any, op: Lambda) -> Changes:
    """Sets `r[i] = op(r[i], values[i])` for every i, and returns the elements that changed.

    If `values` is sparse and its fill value is the identity of `op`, such as infinity for minimum, the cost is
    proportional to its entries.
    """
    with VectorOperands() as operands:
        where, changed = _core.update(
            operands.import_vector(r, writable=True), operands.import_vector(values), trace(op, 2)
        )
    return Changes(Vector._from_handle(where), Vector._from_handle(changed))


@overload
def map(f: Lambda, A: Matrix, /) -> Matrix: ...
@overload
def map(f: Lambda, /, *vectors: Any) -> Vector: ...
def map(f: Lambda, /, *vectors: Any) -> Matrix | Vector:
    """Returns the vector of `f(u[i], v[i], ...)` for every i. Its fill value is `f` of the operands' fill values.

    For a single Matrix, returns the matrix of `f(value)` or `f(value, row, column)` for each stored entry.
    """
    if len(vectors) == 1 and isinstance(A := vectors[0], Matrix):
        return A._wrap_result(A._call_core(_core.map_entries, trace_entry_function(f)))
    with VectorOperands.on_device_of(*vectors) as operands:
        return Vector._from_handle(
            _core.map(trace(f, len(vectors)), [operands.import_vector(vector) for vector in vectors])
        )


def _apply_binary(function: Any, a: Any, b: Any, op: Lambda) -> Any:
    if isinstance(a, Matrix) != isinstance(b, Matrix):
        raise TypeError(
            f"{function.__name__}: the operands must be two matrices or two vectors, "
            f"got {type(a).__name__} and {type(b).__name__}"
        )
    if isinstance(a, Matrix):
        return a._wrap_result(a._call_core(function, b._get_widened_handle(), trace(op, 2)), b)
    with VectorOperands.on_device_of(a, b) as operands:
        return Vector._from_handle(function(operands.import_vector(a), operands.import_vector(b), trace(op, 2)))


def union(a: Any, b: Any, op: Lambda = ops.plus) -> Any:
    """Combines two vectors or two matrices: `op` where both have an entry, and the entry itself where only one has."""
    return _apply_binary(_core.union, a, b, op)


def intersection(a: Any, b: Any, op: Lambda = ops.times) -> Any:
    """Combines two vectors or two matrices by `op`, only where both have an entry."""
    return _apply_binary(_core.intersection, a, b, op)


def kronecker(A: Matrix, B: Matrix, op: Lambda = ops.times) -> Matrix:
    """Returns the Kronecker product, with `op` applied to each pair of an entry of A and an entry of B."""
    result: Matrix = _apply_binary(_core.kronecker, borrow_matrix(A), borrow_matrix(B), op)
    return result


def reduce(
    operand: Any,
    add: Lambda = ops.plus,
    zero: Number | None = None,
    *,
    by: Literal["row", "column"] | None = None,
    of: Lambda | None = None,
) -> Any:
    """Reduces a vector's elements, or a matrix's stored entries, to a number.

    Args:
        operand: A vector or a Matrix. With `of`, it may be a tuple of vectors.
        add: The reduction, as in a Semiring. Sums and products of integers are accumulated in 64 bits.
        zero: The identity of `add`, as in a Semiring.
        by: For a Matrix, reduces each "row" or each "column", and returns a Vector.
        of: A function to apply first, as in `map(of, operand)`.
    """
    monoid = trace_monoid(add, zero)
    if by not in (None, "row", "column") or (by is not None and not isinstance(operand, Matrix)):
        raise _core.InvalidArgument(
            f"reduce: by must be 'row' or 'column' and requires a Matrix, got {by!r} for {type(operand).__name__}"
        )
    if isinstance(operand, Matrix):
        A = operand if of is None else map(of, operand)
        if by is None:
            return A._call_core(_core.reduce_entries, monoid)
        return Vector._from_handle((A if by == "row" else A.T)._call_core(_core.reduce_rows, monoid))
    vectors = operand if of is not None and isinstance(operand, tuple) else (operand,)
    with VectorOperands.on_device_of(*vectors) as operands:
        return _core.reduce(
            trace(of or ops.identity, len(vectors)), [operands.import_vector(vector) for vector in vectors], monoid
        )


def count(operand: Any, where: Lambda | None = None) -> int:
    """Counts a vector's elements, or a matrix's stored entries, for which `where` is true; by default, the entries."""
    if isinstance(operand, Matrix):
        return (operand if where is None else operand.filter(where, keep_ids=False)).nnz
    with VectorOperands() as operands:
        vector = operands.import_vector(operand)
        return _core.count(vector) if where is None else _core.count(vector, trace(where, 1))


def ascending_order(keys: Any) -> Any:
    """Returns the stable argsort of non-negative integers: a NumPy array on the CPU, and a Vector on other devices."""
    with VectorOperands() as operands:
        return export_array(_core.ascending_order(operands.import_vector(keys)))
