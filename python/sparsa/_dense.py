"""Products with dense matrices: SpMM and SDDMM."""

import functools
import operator
from typing import Any, Literal

import numpy as np

from . import _core, ops
from ._dense_operands import ABSENT_OPERAND, DenseOperands
from ._expression import Lambda, trace
from ._libraries import get_array_library
from ._matrix import Matrix, borrow_matrix
from ._operator import Operator
from ._plan import Plan
from ._types import (
    HALF_DTYPES,
    STORAGE_TYPE_BY_DTYPE,
    DType,
    get_enum_member,
    get_floating_dtype,
    get_product_dtype,
    get_widened_dtype,
    parse_value_order,
)

OrderName = Literal["id", "stored"]
ReductionName = Literal["sum", "mean", "max", "min"]
OperationName = Literal["mul", "add", "sub", "div", "copy_lhs", "copy_rhs", "one"]

_FUNCTION_BY_NAME: dict[str, Lambda] = {
    "add": operator.add,
    "sub": operator.sub,
    "div": operator.truediv,
    "copy_lhs": ops.first,
    "copy_rhs": ops.second,
    "one": lambda x, value: 1,
}


@functools.cache
def get_named_operation(name: str) -> _core.Function | None:
    """Returns the traced function for the operation `name`, or None for "mul", which is the core's default."""
    if name != "mul" and name not in _FUNCTION_BY_NAME:
        raise _core.InvalidArgument(
            f"op must be a function or one of mul, {', '.join(_FUNCTION_BY_NAME)}, got {name!r}"
        )
    return None if name == "mul" else trace(_FUNCTION_BY_NAME[name], 2)


def _trace_operation(op: str | Lambda) -> _core.Function | None:
    return get_named_operation(op) if isinstance(op, str) else trace(op, 2)


def get_feature_shape(operation: str, first: Any, second: Any, *, has_heads: bool = False) -> tuple[int, ...]:
    """Returns the shape that two operands have after their first axis. Either operand may be None.

    With `has_heads`, that of `second` may be a prefix of that of `first`, optionally followed by ones.
    """
    operands = [operand for operand in (first, second) if operand is not None]
    if not operands or any(operand.ndim == 0 for operand in operands):
        raise _core.InvalidArgument(
            f"{operation}: at least one dense operand is required, and each must have at least 1 dimension"
        )
    features, second_features = tuple(operands[0].shape[1:]), tuple(operands[-1].shape[1:])
    while has_heads and second_features[-1:] == (1,):
        second_features = second_features[:-1]
    if second_features != (features[: len(second_features)] if has_heads else features):
        shapes = " and ".join(str(tuple(operand.shape)) for operand in operands)
        raise _core.InvalidArgument(f"{operation}: operands of shapes {shapes} have incompatible feature dimensions")
    return features


def _prepare_optional(array: Any) -> Any:
    return None if array is None else get_array_library(array).prepare_array(array)


def _get_operand_dtype(array: Any) -> DType:
    dtype = get_array_library(array).get_storage_dtype(array)
    return dtype if dtype in HALF_DTYPES else get_widened_dtype(dtype)


def _prepare_output(
    operands: DenseOperands, out: Any, shape: tuple[int, ...], dtype: DType
) -> tuple[Any, _core.DenseMatrix]:
    if out is None:
        return operands.allocate_output(shape, dtype)
    if tuple(out.shape) != shape:
        raise _core.InvalidArgument(f"out must have shape {shape}, got {tuple(out.shape)}")
    return out, operands.import_output(out, keeps_contents=True)


def spmm(
    A: Any,
    X: Any,
    reduce: ReductionName = "sum",
    *,
    op: OperationName | Lambda = "mul",
    values: Any = None,
    order: OrderName | None = None,
    out: Any = None,
    return_winners: bool = False,
) -> Any:
    """Computes Y[row] = the reduction of op(X[column], value) over the row's entries. An empty row gives 0.

    A floating-point X determines the result type, and 16-bit types are accumulated in float32.

    Args:
        A: A Matrix, a Plan, or anything that Matrix accepts.
        X: An array with a row, of any shape, for each column of A. It may be None with `values` and `op="copy_rhs"`.
        reduce: The reduction over a row's entries.
        op: The name of an operation, or a function of an element of X and an entry's value.
        values: Replaces A's values. For each entry it has one number, or one per head if X has the shape (columns,
            heads, features), or one per element of a row of X.
        order: "id" if `values` is indexed by entry id, or "stored" if it is ordered like `A.values`. The default is
            "id", but a matrix with both values and ids requires an explicit order.
        out: An output array of X's library.
        return_winners: For "max" and "min", also returns the id of the entry that gave each element, or -1 in an empty
            row. In a tie, the first entry is selected.

    Raises:
        InvalidArgument: If shapes or devices do not match, or the order of `values` is ambiguous.
        TypeError: If a dtype is unsupported, or `out` cannot represent the result type.
    """
    A = A if isinstance(A, Matrix | Plan) else borrow_matrix(A)
    X, values = _prepare_optional(X), _prepare_optional(values)
    prototype = values if X is None else X
    shape = A.shape[0], *get_feature_shape("spmm", X, values, has_heads=True)
    dtype, weight_dtype = _get_operand_dtype(prototype), A._dtype if values is None else _get_operand_dtype(values)
    if op != "copy_lhs" and (dtype.kind == "i" or weight_dtype.kind == "c"):
        dtype = get_product_dtype(weight_dtype, dtype, int)
    if dtype.kind == "i" and (reduce == "mean" or op == "div"):
        dtype = get_floating_dtype(dtype)
    dtype = _resolve_output_dtype(out, dtype)

    operands = DenseOperands("spmm", A._device, prototype)
    y, target = _prepare_output(operands, out, shape, dtype)
    arg_indices, arg_index_target = (
        operands.allocate_output(shape, np.dtype("int64")) if return_winners else (None, ABSENT_OPERAND)
    )
    reduction = get_enum_member(_core.Reduction, reduce, "spmm: reduce")
    x, weights = operands.import_input(X, dtype), operands.import_input(values, weight_dtype)
    weight_order = None if order is None else parse_value_order(order, "spmm")
    _core.spmm(
        A._handle, x, target, _trace_operation(op), reduction, weights, arg_index_target, ABSENT_OPERAND, weight_order
    )
    operands.copy_back()
    y = operands.get_result(y, shape) if out is None else out
    return (y, operands.get_result(arg_indices, shape)) if return_winners else y


def _resolve_output_dtype(out: Any, dtype: DType) -> DType:
    """Returns the dtype to compute in: that of `out`, which must be able to represent `dtype`, or else `dtype`."""
    if out is None:
        return dtype
    get_array_library(out).check_output(out)
    out_dtype = get_array_library(out).get_storage_dtype(out)
    if out_dtype != dtype and (
        out_dtype in HALF_DTYPES
        or out_dtype not in STORAGE_TYPE_BY_DTYPE
        or not np.can_cast(get_widened_dtype(dtype), out_dtype)
    ):
        raise TypeError(
            f"the result type is {STORAGE_TYPE_BY_DTYPE[dtype].name}, which out of dtype {out.dtype} cannot hold"
        )
    return out_dtype


def sddmm(
    A: Any,
    U: Any,
    V: Any,
    *,
    op: Literal["dot"] | OperationName | Lambda = "dot",
    order: OrderName = "id",
    out: Any = None,
) -> Any:
    """Computes result[id] = op(U[row], V[column]) for each entry of A. An id that no entry has gives 0.

    Args:
        A: A Matrix, or anything that Matrix accepts. Its values are not used.
        U: An array with a row for each row of A.
        V: An array with a row for each column of A.
        op: "dot" sums the products over the last axis, so (rows, features) gives one number per entry, and (rows,
            heads, features) one per head. 16-bit types are accumulated in float32. Other operations are element-wise.
        order: "id" indexes the result by entry id, and "stored" orders it like `A.values`.
        out: An output array of the operands' library.

    Raises:
        InvalidArgument: If shapes or devices do not match.
        TypeError: If a dtype is unsupported, or `out` cannot represent the result type.
    """
    A = A if isinstance(A, Operator) else borrow_matrix(A)
    if not isinstance(A, Matrix):
        raise TypeError(f"sddmm: A must be a Matrix, whose entries have ids, got {type(A).__name__}")
    U, V = _prepare_optional(U), _prepare_optional(V)
    features, prototype = get_feature_shape("sddmm", U, V), V if U is None else U
    dtype = get_product_dtype(_get_operand_dtype(prototype), _get_operand_dtype(U if V is None else V), int)
    if dtype.kind == "i" and op == "div":
        dtype = get_floating_dtype(dtype)
    dtype = _resolve_output_dtype(out, dtype)

    is_stored_order = order is not None and parse_value_order(order, "sddmm") is _core.EntryOrder.stored
    handle = A._handle.with_ids(_core.Array(), False) if is_stored_order else A._handle
    shape = _core.id_count(handle), *(features[:-1] if op == "dot" else features)
    operands = DenseOperands("sddmm", A._device, prototype)
    result, target = _prepare_output(operands, out, shape, dtype)
    if shape[0] != A.nnz:
        # Unused ids need zeros. Zeroing `out` directly would destroy an operand that overlaps it, and would modify
        # `out` even if the core then rejects the call.
        target = target if out is None else operands.allocate_temporary(target)
        target.set_zero()
    combine = None if op == "dot" else _trace_operation(op)
    _core.sddmm(
        handle, operands.import_input(U, dtype), operands.import_input(V, dtype), target, combine, ABSENT_OPERAND
    )
    operands.copy_back()
    return operands.get_result(result, shape) if out is None else out
