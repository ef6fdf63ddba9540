"""Krylov solvers that stay on the device.

A is any of Sparsa's matrices or a Plan, anything that Matrix takes, or an operator of the caller's: an object with
`matvec` (and for `cgnr`, `rmatvec`) such as SciPy's LinearOperator, or a function. That gets arrays of b's kind.
With a DistributedMatrix a solve is collective, and vectors are this rank's parts.
"""

import contextlib
import functools
import inspect
import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Concatenate, Literal, ParamSpec

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._blocks import import_damping
from ._distributed import together
from ._libraries import get_array_library, wait_for_current_streams
from ._matrix import Matrix
from ._operator import Operator
from ._solver_operands import VectorConverter, import_if_sparse, update_dependent, wrap_callbacks
from ._types import DType, get_solve_dtype
from .preconditioners import Preconditioner

__all__ = ["Result", "Solver", "bicgstab", "cg", "cgnr", "fgmres", "gmres", "minres", "solve_system"]

Parameters = ParamSpec("Parameters")
ProgressCallback = Callable[[int, float], Any]


@dataclass(frozen=True)
class Result:
    """The solution of a solve, and how the solve ended.

    `residual` is |b - Ax| / |b|, computed from x; for `cgnr`, that of the normal equations. `history` has the method's
    estimate of it at the start and after each iteration. `method` and `preconditioner` name what the solve used.

    For several right-hand sides, `columns` has a Result without x for each. The other fields describe the worst:
    `converged` holds only if all have converged, and `iterations`, `residual` and `history` are maxima.
    """

    x: Any = field(repr=False)
    converged: bool
    reason: Literal["converged", "iteration_limit", "breakdown", "stagnation", "divergence"]
    iterations: int
    residual: float
    history: NDArray[np.float64] = field(repr=False)
    method: str = ""
    preconditioner: str = ""
    columns: tuple["Result", ...] = field(default=(), repr=False)


def _make_result(x: Any, outcome: Any) -> Result:
    return Result(
        x,
        outcome.reason == "converged",
        outcome.reason,
        outcome.iterations,
        outcome.residual,
        np.array(outcome.history),
        outcome.method,
        outcome.preconditioner,
    )


def _combine_results(x: Any, outcomes: list[_core.Result]) -> Result:
    columns = tuple(_make_result(None, outcome) for outcome in outcomes)
    if not columns:
        return Result(x, True, "converged", 0, 0.0, np.zeros(1))
    worst = min(columns, key=lambda column: column.converged)
    history = np.array([max(row) for row in itertools.zip_longest(*(each.history for each in columns), fillvalue=0.0)])
    return Result(
        x,
        worst.converged,
        worst.reason,
        len(history) - 1,
        max(column.residual for column in columns),
        history,
        worst.method,
        worst.preconditioner,
        columns,
    )


def _enter_collective_scope(A: Any, comm: Any) -> contextlib.AbstractContextManager[None]:
    """Returns a context within which an exception on one rank is raised on all."""
    scope = A._collective_scope if isinstance(A, Operator) else None if comm is None else together(comm)
    return scope or contextlib.nullcontext()


@dataclass
class _Problem:
    """The operators and options of a solve, as the caller gave them."""

    A: Any
    method: str
    rtol: float | None
    atol: float
    max_iterations: int | None
    preconditioner: Any
    block_size: int
    damping: Any
    plan: bool
    progress: ProgressCallback | None
    comm: Any
    restart: int
    converter: VectorConverter | None = None  # That of the solve in progress, which the callbacks use.

    @property
    def name(self) -> str:
        return "solve" if self.method == "auto" else self.method

    def get_dtype(self, rhs_dtype: DType) -> DType:
        declared = getattr(self.A, "dtype", None)
        return get_solve_dtype(declared if isinstance(declared, np.dtype) else bool, rhs_dtype)

    def get_shape(self, row_count: int) -> tuple[int, int]:
        """Returns this rank's shape of A, which for a function is square."""
        rows, columns = self.A._shape if isinstance(self.A, Operator) else getattr(self.A, "shape", 2 * [row_count])
        return rows, columns

    def import_operands(
        self, row_count: int, damping_dtype: DType, device: _core.Device, *, is_kept: bool
    ) -> tuple[_core.LinearOperator, _core.SolveOptions]:
        """`is_kept` says whether the results outlive the caller's call."""
        if self.comm is not None and isinstance(self.A, Operator):
            raise _core.InvalidArgument(f"{self.name}: comm is for a function; a matrix must be a DistributedMatrix")
        shape = self.get_shape(row_count)
        preconditioner = "none" if self.preconditioner is None else self.preconditioner
        if not isinstance(preconditioner, str):
            self.preconditioner = import_if_sparse(preconditioner, device.name, is_kept=is_kept)
            preconditioner = self._import_operator(self.preconditioner, (shape[1], shape[1]), None)
        options = _core.SolveOptions(
            self.rtol,
            self.atol,
            None if self.max_iterations is None else int(self.max_iterations),
            preconditioner,
            self.block_size,
            import_damping(self.damping, shape[1], damping_dtype, self.name),
            self.plan,
            self.progress,
            self.restart,
        )
        return self._import_operator(self.A, shape, self.comm), options

    def _import_operator(self, A: Any, default_shape: tuple[int, int], comm: Any) -> _core.LinearOperator:
        if isinstance(A, Preconditioner):
            return A._handle
        if isinstance(A, Operator):
            return _core.LinearOperator(A._get_synchronized_handle())
        return wrap_callbacks(
            A, default_shape, self._get_converter, None if comm is None else together(comm).communicator
        )

    def _get_converter(self) -> VectorConverter:
        assert self.converter is not None
        return self.converter

    def solve(self, b: Any, x0: Any, get_core_solve: Callable[[int, VectorConverter], Callable[..., Any]]) -> Result:
        """`get_core_solve(row_count, converter)` returns a function of b, x and whether x holds a guess."""
        library = get_array_library(b)
        b = library.prepare_array(b)
        block_widths = self._find_block_widths(b)
        device = self.A._device if isinstance(self.A, Operator) else library.get_device(b)
        converter = VectorConverter(b, self.get_dtype(library.get_dtype(b)), device, block_widths)
        has_several_columns = b.ndim == 2 and b.shape[1] != 1 and not block_widths
        if has_several_columns:
            row_count, column_count = b.shape
            rhs = converter.import_matrix(b, (row_count, column_count), f"{self.name}: b")
        else:
            rhs = converter.import_vector(b, f"{self.name}: b")
            row_count, column_count = rhs.size, 1
        x_shape = self.get_shape(row_count)[1], column_count
        x, finalize = converter.allocate_result(
            x_shape if b.ndim == 2 and not block_widths else converter.get_vector_shape(x_shape[0])
        )
        if x0 is not None:
            name = f"{self.name}: x0"
            guess = (
                converter.import_matrix(x0, x_shape, name) if has_several_columns else converter.import_vector(x0, name)
            )
            if guess.size != x.size:
                raise _core.InvalidArgument(f"{name} must have {x.size} elements, got {guess.size}")
            x.assign(guess)
        outer_converter, self.converter = self.converter, converter
        try:
            solve = get_core_solve(row_count, converter)
            if has_several_columns:
                as_matrix = _core.DenseMatrix.row_major
                outcomes = solve(as_matrix(rhs, (row_count, column_count)), as_matrix(x, x_shape), x0 is not None)
                return _combine_results(finalize(), outcomes)
            outcome = solve(rhs, x, x0 is not None)
            return _make_result(finalize(), outcome)
        finally:
            self.converter = outer_converter

    def _find_block_widths(self, b: Any) -> tuple[int, ...]:
        """Returns the block widths of b and x if b has a row for each block, and otherwise nothing."""
        shapes = self.A._get_blocked_shapes() if isinstance(self.A, Operator) and b.ndim == 2 else None
        if shapes is None:
            return ()
        is_single_element_blocks = b.shape[1] == shapes[0][1] == 1
        has_row_per_equation = self.A._is_true_on_all_ranks(b.shape[1] == 1 or b.shape[0] == self.A._shape[0])
        return () if has_row_per_equation and not is_single_element_blocks else (shapes[0][1], shapes[1][1])


class Solver:
    """Solves many systems with one matrix. It builds the plan, the preconditioner and the workspace once.

    `method` is "cg", "cgnr", "bicgstab", "gmres", "fgmres", "minres" or "auto". The other options are those of `cg`.
    Like a plan, it takes a snapshot of a Matrix or of another library's matrix. It refers to every other kind of A.
    """

    def __init__(
        self,
        A: Any,
        method: str = "auto",
        preconditioner: Any = "auto",
        *,
        rtol: float | None = None,
        atol: float = 0,
        max_iterations: int | None = None,
        block_size: int = 0,
        damping: Any = None,
        plan: bool = True,
        progress: ProgressCallback | None = None,
        comm: Any = None,
        restart: int = 30,
    ) -> None:
        A = import_if_sparse(A, is_kept=getattr(A, "format", None) == "bsr")  # The core copies a Matrix itself.
        self._problem = _Problem(
            A, method, rtol, atol, max_iterations, preconditioner, block_size, damping, plan, progress, comm, restart
        )
        self._lock = threading.RLock()
        self._handle: _core.Solver | None = None  # For a function, the first solve gives the size and the device.
        if isinstance(A, Operator):
            with _enter_collective_scope(A, comm):
                self._get_handle(A._shape[0], A._device)

    def solve(self, b: Any, x0: Any = None) -> Result:
        """Solves for b of shape (n,), (n, 1) or (n, k), from x0 or zero. The result's x is of b's kind.

        A second call with the same dtype and k does no setup.
        """
        with self._lock, _enter_collective_scope(self._problem.A, self._problem.comm):
            for operand in self._get_referenced_matrix(), self._problem.preconditioner:
                if isinstance(operand, Operator):
                    operand._get_synchronized_handle()  # It checks the memory that the matrix shares with the caller.
            return self._problem.solve(
                b, x0, lambda row_count, converter: self._get_handle(row_count, converter.device).solve
            )

    def update_values(self, values: Any) -> None:
        """Replaces A's values, given as `A.update_values` takes them, and recomputes a preconditioner that was named.

        The caller's Matrix is left unchanged. The other kinds of matrix receive the values too.
        """
        if self._handle is None or not isinstance(self._problem.A, Operator):
            raise _core.InvalidArgument("update_values: A is not a matrix, so it has no values to replace")
        with self._lock:
            wait_for_current_streams(self._problem.A._device)
            update_dependent(self._handle, self._get_referenced_matrix(), values)

    def refresh(self) -> None:
        """Recomputes a preconditioner that was named, after an update of a matrix that the solver refers to."""
        if self._handle is not None and (A := self._get_referenced_matrix()) is not None:
            A._get_synchronized_handle()
            with self._lock:
                self._handle.refresh()

    def _get_referenced_matrix(self) -> Operator[Any] | None:
        A = self._problem.A
        return A if isinstance(A, Operator) and type(A) is not Matrix else None

    def _get_handle(self, row_count: int, device: _core.Device) -> _core.Solver:
        if self._handle is None:
            # The core rounds the damping to the type of each solve.
            damping_dtype = self._problem.get_dtype(np.dtype("float64"))
            A, options = self._problem.import_operands(row_count, damping_dtype, device, is_kept=True)
            self._handle = _core.Solver(A, self._problem.method, options)
        return self._handle


def _solve_once(
    method: str,
    /,
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float | None = None,
    atol: float = 0,
    max_iterations: int | None = None,
    preconditioner: Literal["auto", "none", "jacobi", "block_jacobi", "mean"] | Any = "auto",
    block_size: int = 0,
    damping: Any = None,
    plan: bool = True,
    progress: ProgressCallback | None = None,
    comm: Any = None,
    restart: int = 30,
) -> Result:
    """Iterates from x0, or zero, until |b - Ax| <= max(rtol |b|, atol). The result's x is of b's kind.

    The residual with each row divided by its norm must be small too. Without convergence, x is close to the best
    iterate, and its residual is never above that of x0. If b has the shape (n, k), x has k columns too.

    Args:
        rtol: By default 1e-8, or in single precision 1e-5.
        max_iterations: By default ten times the unknowns, and at least 100. For GMRES it counts products, not restarts.
        preconditioner: The name of one to build on the device, an object from `sparsa.preconditioners`, or the caller's
            approximation to the inverse, in any form that A may have.
        block_size: The rows in each block, for block Jacobi on a Matrix.
        damping: The diagonal of D, for `cgnr`.
        plan: Whether a large Matrix is planned once that saves time.
        progress: Called with the iterations so far and the estimated residual, at most once a millisecond.
        comm: The communicator of a function that is distributed, as one that calls a DistributedMatrix is.
        restart: The iterations between the restarts of GMRES.

    Raises:
        InvalidArgument: The arguments do not fit together, or an element of A, b or x0 is infinite or NaN.
    """
    problem = _Problem(
        import_if_sparse(A),
        method,
        rtol,
        atol,
        max_iterations,
        preconditioner,
        block_size,
        damping,
        plan,
        progress,
        comm,
        restart,
    )

    def get_core_solve(row_count: int, converter: VectorConverter) -> Callable[..., Any]:
        linear_operator, options = problem.import_operands(row_count, converter.dtype, converter.device, is_kept=False)
        return lambda rhs, x, uses_guess: _core.solve_system(linear_operator, rhs, x, method, options, uses_guess)

    return problem.solve(b, x0, get_core_solve)


# The names that SciPy and other libraries give the options.
_FOREIGN_OPTION_NAMES = {
    "maxiter": "max_iterations",
    "max_iter": "max_iterations",
    "tol": "rtol",
    "M": "preconditioner",
    "callback": "progress",
    "damp": "damping",
}


def _check_call(name: str, signature: inspect.Signature, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
    for option in options.keys() & _FOREIGN_OPTION_NAMES.keys():
        raise TypeError(f"{name}() has no argument {option!r}; use {_FOREIGN_OPTION_NAMES[option]}")
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        raise TypeError(f"{name}(): {error}") from None


def _bind_method(
    solve: Callable[Concatenate[str, Parameters], Result], method: str, summary: str
) -> Callable[Parameters, Result]:
    """Returns a plain function for one method, so that help() shows its own summary and the shared options."""
    name = "solve_system" if method == "auto" else method
    signature = inspect.signature(functools.partial(solve, method))

    def solve_with_method(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        _check_call(name, signature, arguments, options)
        with _enter_collective_scope(arguments[0] if arguments else options["A"], options.get("comm")):
            return solve(method, *arguments, **options)

    solve_with_method.__name__ = solve_with_method.__qualname__ = name
    solve_with_method.__doc__ = f"{summary}\n\n{inspect.getdoc(solve)}"
    vars(solve_with_method)["__signature__"] = signature
    return solve_with_method


solve_system = _bind_method(
    _solve_once, "auto", "CG for a Hermitian A, BiCGStab for another square one, and otherwise CGNR."
)
cg = _bind_method(_solve_once, "cg", "Conjugate gradients, for a Hermitian definite A and preconditioner.")
cgnr = _bind_method(
    _solve_once, "cgnr", "Conjugate gradients on (A'A + D²) x = A'b, which minimizes |b - Ax|² + |Dx|²."
)
bicgstab = _bind_method(_solve_once, "bicgstab", "Stabilized biconjugate gradients, for any square A.")
gmres = _bind_method(
    _solve_once, "gmres", "Restarted GMRES, for any square A. With a function to precondition, it is `fgmres`."
)
fgmres = _bind_method(_solve_once, "fgmres", "Flexible GMRES, whose preconditioner may change between iterations.")
minres = _bind_method(
    _solve_once, "minres", "MINRES, for a Hermitian A that may be indefinite, and a definite preconditioner."
)
