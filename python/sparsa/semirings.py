"""Semirings for generalized products, with the common ones predefined."""

from dataclasses import dataclass

from . import _core, ops
from ._expression import Lambda, Number, trace, trace_monoid


@dataclass(frozen=True)
class Semiring:
    """The arithmetic of a product: y[i] is the reduction by `add` of `multiply(A[i, j], x[j])` over the stored entries.

    Args:
        add: An associative and commutative function of two values.
        multiply: A function of a matrix value and an element of the other operand.
        zero: The identity of `add`. It is inferred for +, *, minimum, maximum, &, |, ^, `logical_or` and `logical_and`.
            For integers, an infinite identity becomes the type's limit.

    Raises:
        TypeError: If `add` or `multiply` cannot be traced.
    """

    add: Lambda
    multiply: Lambda
    zero: Number | None = None

    def __post_init__(self) -> None:
        self._trace()  # Reports an untraceable function at its definition rather than at its first use.

    def _trace(self) -> _core.Semiring:
        return _core.Semiring(trace_monoid(self.add, self.zero), trace(self.multiply, 2))


plus_times = Semiring(ops.plus, ops.times)
plus_one = Semiring(ops.plus, ops.one)
min_plus = Semiring(ops.minimum, ops.plus)
max_plus = Semiring(ops.maximum, ops.plus)
max_times = Semiring(ops.maximum, ops.times)
min_max = Semiring(ops.minimum, ops.maximum)
max_min = Semiring(ops.maximum, ops.minimum)
min_second = Semiring(ops.minimum, ops.second)
or_and = Semiring(ops.logical_or, ops.logical_and)
or_second = Semiring(ops.logical_or, ops.second)
