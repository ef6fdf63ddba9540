"""Converts between NumPy dtypes and the core's types. The promotion rules are in sparsa/core/promotion.hpp."""

import enum
import functools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from . import _core

DType: TypeAlias = np.dtype[Any]
Member = TypeVar("Member", bound=enum.Enum)

BFLOAT16: DType = np.dtype([("bfloat16", "u2")])  # NumPy has no bfloat16. This placeholder is never returned to users.
HALF_DTYPES: frozenset[DType] = frozenset({np.dtype("float16"), BFLOAT16})

_DTYPE_BY_SPECIAL_NAME: dict[str, DTypeLike] = {"pattern": bool, "boolean": bool, "bfloat16": BFLOAT16}
DTYPE_BY_TYPE: dict[_core.Type, DType] = {
    member: np.dtype(_DTYPE_BY_SPECIAL_NAME.get(member.name, member.name)) for member in _core.Type
}
# Three nested sets: the types of arrays shared with the core, those of Vectors, and those of ordinary products.
STORAGE_TYPE_BY_DTYPE: dict[DType, _core.Type] = {
    dtype: member
    for member, dtype in DTYPE_BY_TYPE.items()
    if member not in (_core.Type.pattern, _core.Type.int8, _core.Type.int16)
}
ELEMENT_TYPE_BY_DTYPE: dict[DType, _core.Type] = {
    dtype: member for dtype, member in STORAGE_TYPE_BY_DTYPE.items() if dtype not in HALF_DTYPES
}
VALUE_TYPE_BY_DTYPE: dict[DType, _core.Type] = {
    dtype: member for dtype, member in ELEMENT_TYPE_BY_DTYPE.items() if dtype.kind in "ifc"
}

_KIND_BY_SCALAR_TYPE: dict[type, _core.Type] = {
    int: _core.Type.int64,
    float: _core.Type.float64,
    complex: _core.Type.complex128,
}


def to_exact_type(dtype: DTypeLike, supported: dict[DType, _core.Type] = VALUE_TYPE_BY_DTYPE) -> _core.Type:
    """Returns the core's type for `dtype`, without widening. Raises TypeError unless `dtype` is in `supported`."""
    if (core_type := supported.get(np.dtype(dtype))) is None:
        raise TypeError(f"dtype must be one of {', '.join(map(str, supported))}, got {np.dtype(dtype)}")
    return core_type


def to_element_type(dtype: DTypeLike) -> _core.Type:
    """Returns the core's type for the elements of a Vector or for an expression."""
    return to_exact_type(dtype, ELEMENT_TYPE_BY_DTYPE)


def to_value_type(dtype: DTypeLike) -> _core.Type:
    """Returns the core's type for matrix values. `dtype` may also be PyTorch's, "bfloat16", or `bool` for a pattern."""
    dtype = str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else dtype
    if isinstance(dtype, str) and dtype == "bfloat16":
        return _core.Type.bfloat16
    if np.dtype(dtype) == np.float16:
        return _core.Type.float16
    return _core.Type.pattern if np.dtype(dtype).kind == "b" else to_exact_type(dtype)


def get_enum_member(enum_type: type[Member], name: str, argument_name: str) -> Member:
    if name not in enum_type.__members__:
        raise _core.InvalidArgument(f"{argument_name} must be one of {', '.join(enum_type.__members__)}, got {name!r}")
    return enum_type[name]


def parse_value_order(order: str, operation: str) -> _core.EntryOrder:
    """Parses the `order` of an array that has an element for each entry of a matrix."""
    if order not in ("id", "stored"):
        raise _core.InvalidArgument(f"{operation}: order must be 'id' or 'stored', got {order!r}")
    return _core.EntryOrder[order]


def _to_promotion_type(dtype: DType, is_unsigned_promotion: bool) -> _core.Type | None:
    """Returns a core type that promotes as `dtype` does, or None if there is none."""
    if dtype in STORAGE_TYPE_BY_DTYPE:
        return STORAGE_TYPE_BY_DTYPE[dtype]
    if dtype.kind == "u" and dtype.itemsize <= 2:
        # The core has no uint8 or uint16. They fit in float32 and int32 as int16 does, but also in uint64.
        return _core.Type.uint32 if is_unsigned_promotion else _core.Type.int16
    if dtype.kind in "iufc" and dtype.name in _core.Type.__members__ and dtype.name != "float16":
        return _core.Type[dtype.name]
    # Byte-swapped float16, and extension types such as JAX's int4 and float8, promote as the type they convert to.
    return next((_core.Type[name] for name in ("int16", "float32") if np.can_cast(dtype, name)), None)


def _apply_promotion_rule(rule: Callable[..., _core.Type | None], *dtypes: DType, **options: _core.Type) -> DType:
    """Calls one of the core's promotion rules on `dtypes`. Raises TypeError if Sparsa has no type for the result."""
    has_uint64 = any(dtype.name == "uint64" for dtype in dtypes)
    core_types = [_to_promotion_type(dtype, has_uint64) for dtype in dtypes]
    if None not in core_types and (result := rule(*core_types, **options)) is not None:
        return DTYPE_BY_TYPE[result]
    unsupported = dtypes[core_types.index(None)] if None in core_types else "uint64"
    supported = ", ".join(map(str, VALUE_TYPE_BY_DTYPE))
    raise TypeError(f"Sparsa has no type that holds {unsupported}; convert the array to one of {supported}")


@functools.cache
def get_widened_dtype(dtype: DType) -> DType:
    """Returns the narrowest dtype that products compute in and that represents every value of `dtype`."""
    return _apply_promotion_rule(_core.widen_to_value_type, dtype)


@functools.cache
def get_floating_dtype(dtype: DType) -> DType:
    """Returns `dtype` widened to a real or complex floating-point dtype. Integers give float64."""
    return _apply_promotion_rule(_core.widen_to_floating_type, dtype)


@functools.cache
def get_product_dtype(value_dtype: DType, x_dtype: DType, scalar_type: type) -> DType:
    """Returns the dtype of alpha A x + beta y. `scalar_type` is int, float or complex: the type of alpha + beta."""
    scalar_kind = _KIND_BY_SCALAR_TYPE[scalar_type]
    return _apply_promotion_rule(_core.promote_for_product, value_dtype, x_dtype, scalar_kind=scalar_kind)


@functools.cache
def get_solve_dtype(value_dtype: DTypeLike, rhs_dtype: DType) -> DType:
    """Returns the dtype in which A x = b is solved. `value_dtype` is `bool` for an operator that declares none."""
    return _apply_promotion_rule(_core.promote_for_solve, np.dtype(value_dtype), rhs_dtype)


@functools.cache
def get_fast_path_types(value_dtype: DType) -> dict[DType, _core.Type]:
    """Returns the dtypes of x for which A @ x has x's dtype, and so needs no conversion, with their core types."""
    return {
        x_dtype: core_type
        for x_dtype, core_type in VALUE_TYPE_BY_DTYPE.items()
        if get_product_dtype(value_dtype, x_dtype, int) == x_dtype
    }
