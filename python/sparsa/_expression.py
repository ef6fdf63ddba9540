"""Traces a user's function by calling it once with symbolic arguments, which record an expression graph."""

import builtins
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np

from . import _core
from ._core import Operation
from ._types import ELEMENT_TYPE_BY_DTYPE

Lambda: TypeAlias = Callable[..., Any]
Number: TypeAlias = bool | int | float
Composite = TypeVar("Composite", bound=Lambda)

# The ufuncs whose Operation has a different name, and the comparisons that need their operands swapped.
_NAME_BY_UFUNC = {
    "divide": "true_divide",
    "remainder": "modulo",
    "fmod": "remainder",
    "fabs": "absolute",
    "invert": "bit_not",
    "left_shift": "shift_left",
    "right_shift": "shift_right",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
}
_SWAPPED_COMPARISONS = {"greater": Operation.less, "greater_equal": Operation.less_equal}
_COMPOSITE_UFUNCS: dict[str, Lambda] = {}


def register_ufunc(function: Composite) -> Composite:
    """Registers `function` as the traced form of the NumPy ufunc of its name, for a ufunc with no single Operation."""
    _COMPOSITE_UFUNCS[function.__name__] = function
    return function


def _is_array(operand: Any) -> bool:
    return isinstance(operand, np.ndarray) and operand.ndim > 0


def _apply_elementwise(function: Lambda, *operands: Any) -> Any:
    """Broadcasts `function` over object arrays of Expressions, such as the arguments of a `blocks.Traced` action."""
    return np.frompyfunc(function, len(operands), 1)(*(np.asarray(operand, object) for operand in operands))


def _make_binary_method(
    operation: Operation, swaps_operands: bool = False
) -> Callable[["Expression", Any], "Expression"]:
    def method(a: "Expression", b: Any) -> Any:
        if _is_array(b):
            return _apply_elementwise(method, a, b)
        return apply(operation, b, a) if swaps_operands else apply(operation, a, b)

    return method


def _make_unary_method(operation: Operation) -> Callable[["Expression"], "Expression"]:
    return lambda a: apply(operation, a)


class Expression:
    """A symbolic scalar that represents every element at once. Its operators have NumPy's semantics."""

    __slots__ = ("_node",)

    def __init__(self, node: _core.Expression) -> None:
        self._node = node

    __add__, __radd__ = _make_binary_method(Operation.add), _make_binary_method(Operation.add, True)
    __sub__, __rsub__ = _make_binary_method(Operation.subtract), _make_binary_method(Operation.subtract, True)
    __mul__, __rmul__ = _make_binary_method(Operation.multiply), _make_binary_method(Operation.multiply, True)
    __truediv__, __rtruediv__ = (
        _make_binary_method(Operation.true_divide),
        _make_binary_method(Operation.true_divide, True),
    )
    __floordiv__, __rfloordiv__ = (
        _make_binary_method(Operation.floor_divide),
        _make_binary_method(Operation.floor_divide, True),
    )
    __mod__, __rmod__ = _make_binary_method(Operation.modulo), _make_binary_method(Operation.modulo, True)
    __pow__, __rpow__ = _make_binary_method(Operation.power), _make_binary_method(Operation.power, True)
    __and__, __rand__ = _make_binary_method(Operation.bit_and), _make_binary_method(Operation.bit_and, True)
    __or__, __ror__ = _make_binary_method(Operation.bit_or), _make_binary_method(Operation.bit_or, True)
    __xor__, __rxor__ = _make_binary_method(Operation.bit_xor), _make_binary_method(Operation.bit_xor, True)
    __lshift__, __rlshift__ = _make_binary_method(Operation.shift_left), _make_binary_method(Operation.shift_left, True)
    __rshift__, __rrshift__ = (
        _make_binary_method(Operation.shift_right),
        _make_binary_method(Operation.shift_right, True),
    )
    __lt__, __gt__ = _make_binary_method(Operation.less), _make_binary_method(Operation.less, True)
    __le__, __ge__ = _make_binary_method(Operation.less_equal), _make_binary_method(Operation.less_equal, True)
    __eq__, __ne__ = _make_binary_method(Operation.equal), _make_binary_method(Operation.not_equal)  # type: ignore[assignment]
    __neg__, __abs__, __invert__ = (
        _make_unary_method(Operation.negative),
        _make_unary_method(Operation.absolute),
        _make_unary_method(Operation.bit_not),
    )
    __floor__, __ceil__, __trunc__ = (
        _make_unary_method(Operation.floor),
        _make_unary_method(Operation.ceil),
        _make_unary_method(Operation.trunc),
    )
    __round__ = _make_unary_method(Operation.rint)

    def __pos__(self) -> "Expression":
        return self

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a traced function cannot branch on a value, because it is called once for all elements. Write"
            " sparsa.select(condition, a, b) for `a if condition else b`; (p) & (q), (p) | (q) and ~(p) for `and`, `or`"
            " and `not`; and sparsa.minimum(a, b) and sparsa.maximum(a, b) for min and max"
        )

    def __hash__(self) -> NoReturn:
        raise TypeError(
            "a traced function cannot use a value as a key. Write sparsa.select(a == key, if_equal, otherwise)"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "a traced function's argument is symbolic and cannot be converted to a Python number. Write"
            " sparsa.ops.exp(a) or numpy.exp(a) for math.exp(a), and sparsa.cast(a, dtype) for int(a) or float(a)"
        )

    __int__ = __index__ = __float__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        name = _NAME_BY_UFUNC.get(ufunc.__name__, ufunc.__name__.replace("bitwise_", "bit_"))
        if method == "__call__" and not options:
            if any(map(_is_array, operands)):
                return _apply_elementwise(ufunc, *operands)
            if name in _SWAPPED_COMPARISONS:
                return apply(_SWAPPED_COMPARISONS[name], *reversed(operands))
            if name in Operation.__members__:
                return apply(Operation[name], *operands)
            if composite := _COMPOSITE_UFUNCS.get(name):
                return composite(*operands)
        raise TypeError(f"a traced function cannot call numpy.{ufunc.__name__}; see sparsa.ops for what is supported")

    def __getattr__(self, name: str) -> Lambda:
        """Provides each ufunc as a method, which is how NumPy applies it to the elements of an object array."""
        if not isinstance(function := vars(np).get(name), np.ufunc):
            raise AttributeError(f"a traced function's argument has no attribute {name!r}")
        return lambda *others: function(self, *others)

    def __array_function__(self, function: Lambda, types: Any, arguments: Any, options: Any) -> "Expression":
        if function is not np.where or len(arguments) != 3:
            raise TypeError(
                f"a traced function cannot call numpy.{function.__name__}; see sparsa.ops for what is supported"
            )
        return make_select(*arguments)


def to_python_number(number: Any, argument_name: str) -> Any:
    if isinstance(number, np.generic) or (isinstance(number, np.ndarray) and number.ndim == 0):
        number = number.item()
    if not isinstance(number, int | float | complex):
        raise TypeError(f"{argument_name} must be a number, got {type(number).__name__}")
    if isinstance(number, int) and not -(2**63) <= number < 2**64:
        raise _core.InvalidArgument(f"{argument_name} must fit in a 64-bit integer, got {number}; pass it as a float")
    return number


def to_node(operand: Any) -> _core.Expression:
    """Returns the core's expression for an Expression or a number."""
    if type(operand) is Expression:
        return operand._node
    number = _core.Expression(to_python_number(operand, "each operand and result of a traced function"))
    # As in NumPy, a Python number adopts the type of the other operand, but a NumPy scalar keeps its dtype.
    declared_type = ELEMENT_TYPE_BY_DTYPE.get(operand.dtype) if isinstance(operand, np.generic | np.ndarray) else None
    return number if declared_type is None else number.cast(declared_type)


def apply(operation: Operation, a: Any, *others: Any) -> Expression:
    return Expression(to_node(a).apply(operation, *map(to_node, others)))


def make_select(condition: Any, a: Any, b: Any) -> Expression:
    return Expression(to_node(condition).select(to_node(a), to_node(b)))


def make_cast(a: Any, target: _core.Type) -> Expression:
    return Expression(to_node(a).cast(target))


_FUNCTION_BY_BUILTIN: dict[Any, Lambda] = {
    builtins.min: _make_binary_method(Operation.minimum),
    builtins.max: _make_binary_method(Operation.maximum),
}


def trace(function: Lambda, arity: int) -> _core.Function:
    """Traces `function` of `arity` arguments. Captured numbers are read now, and new values need no recompilation."""
    if not callable(function):
        raise TypeError(f"expected a function, such as a lambda or sparsa.minimum, got {type(function).__name__}")
    if inspect.isbuiltin(function):
        function = _FUNCTION_BY_BUILTIN.get(function, function)
    arguments = (Expression(_core.Expression.argument(position)) for position in range(arity))
    return _core.Function(to_node(function(*arguments)), arity)


def trace_entry_function(function: Lambda) -> _core.Function:
    """Traces a function of a matrix entry, whose parameters are either (value) or (value, row, column)."""
    parameters = (
        inspect.signature(function).parameters.values()
        if callable(function) and not isinstance(function, np.ufunc)
        else ()
    )
    return trace(function, 3 if sum(parameter.default is parameter.empty for parameter in parameters) == 3 else 1)


def trace_monoid(add: Lambda, zero: Number | None) -> _core.Monoid:
    return _core.Monoid(trace(add, 2), None if zero is None else to_python_number(zero, "zero"))
