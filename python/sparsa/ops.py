"""Functions that a traced lambda can call. Each can also be passed in place of a lambda: `add=sparsa.minimum`."""

from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from ._core import Operation
from ._expression import Expression, apply, make_cast, make_select, register_ufunc
from ._types import to_element_type


def _define_function(operation: Operation) -> Callable[..., Expression]:
    def function(*operands: Any) -> Expression:
        return apply(operation, *operands)

    function.__name__ = function.__qualname__ = operation.name
    return function


plus = _define_function(Operation.add)
minus = _define_function(Operation.subtract)
times = _define_function(Operation.multiply)
minimum = _define_function(Operation.minimum)
maximum = _define_function(Operation.maximum)
bit_count = _define_function(Operation.bit_count)
floor = _define_function(Operation.floor)
ceil = _define_function(Operation.ceil)
trunc = _define_function(Operation.trunc)
rint = _define_function(Operation.rint)
sqrt = _define_function(Operation.sqrt)
exp = _define_function(Operation.exp)
expm1 = _define_function(Operation.expm1)
log = _define_function(Operation.log)
log1p = _define_function(Operation.log1p)
log2 = _define_function(Operation.log2)
log10 = _define_function(Operation.log10)
sin = _define_function(Operation.sin)
cos = _define_function(Operation.cos)
tan = _define_function(Operation.tan)
asin = _define_function(Operation.asin)
acos = _define_function(Operation.acos)
atan = _define_function(Operation.atan)
atan2 = _define_function(Operation.atan2)
sinh = _define_function(Operation.sinh)
cosh = _define_function(Operation.cosh)
tanh = _define_function(Operation.tanh)
erf = _define_function(Operation.erf)


def select(condition: Any, a: Any, b: Any) -> Expression:
    """Returns `a if condition else b`. Both are evaluated, which is safe because no operation can trap."""
    return make_select(condition, a, b)


def cast(a: Any, dtype: DTypeLike) -> Expression:
    """Converts `a` to `dtype`. Integers wrap around. Floating point to integer truncates and saturates; NaN gives 0."""
    return make_cast(a, to_element_type(dtype))


def identity(a: Any) -> Any:
    return a


def first(a: Any, b: Any) -> Any:
    return a


def second(a: Any, b: Any) -> Any:
    return b


def one(a: Any, b: Any) -> int:
    return 1


@register_ufunc
def logical_not(a: Any) -> Expression:
    return ~cast(a, bool)


@register_ufunc
def logical_and(a: Any, b: Any) -> Expression:
    return cast(a, bool) & cast(b, bool)


@register_ufunc
def logical_or(a: Any, b: Any) -> Expression:
    return cast(a, bool) | cast(b, bool)


@register_ufunc
def logical_xor(a: Any, b: Any) -> Expression:
    return cast(a, bool) ^ cast(b, bool)


@register_ufunc
def isnan(a: Any) -> Expression:
    return apply(Operation.not_equal, a, a)


@register_ufunc
def isfinite(a: Any) -> Expression:
    return apply(Operation.equal, times(a, 0), 0)  # Infinity or NaN times 0 is NaN.


@register_ufunc
def isinf(a: Any) -> Expression:
    return ~isfinite(a) & ~isnan(a)
