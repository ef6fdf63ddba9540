"""The base class of all matrices and plans, and their products."""

import functools
import itertools
import numbers
import secrets
import weakref
from collections.abc import Callable
from typing import Any, Generic, Literal, NoReturn, TypeVar

import numpy as np

from . import _core
from ._dense_operands import DenseOperands
from ._devices import CPU, find_device
from ._expression import Lambda
from ._guards import Guard
from ._libraries import ArrayLibrary, get_array_library, import_as, wait_for_current_streams
from ._semiring_products import multiply_matrices, multiply_vector
from ._types import (
    BFLOAT16,
    DTYPE_BY_TYPE,
    HALF_DTYPES,
    VALUE_TYPE_BY_DTYPE,
    DType,
    get_fast_path_types,
    get_product_dtype,
    get_widened_dtype,
)
from ._vector import Vector
from .semirings import Semiring, plus_times

Handle = TypeVar("Handle", _core.Matrix, _core.Plan, _core.BlockMatrix, _core.OperatorMatrix, _core.DistributedMatrix)
Result = TypeVar("Result")
Self = TypeVar("Self", bound="Operator[Any]")
MethodName = Literal["balanced", "warp_per_row"]

# Enqueues y = alpha A x + beta y. Its arguments are the device with its stream, alpha, x, beta and y.
EnqueueProduct = Callable[[_core.Device, complex, Any, complex, Any], None]

# sparsa.torch passes a matrix to its custom operators as an integer key. The first key is random, because PyTorch
# caches compiled graphs, and the keys in them, between runs.
OPERATORS_BY_KEY: "weakref.WeakValueDictionary[int, Operator[Any]]" = weakref.WeakValueDictionary()
_KEY_COUNTER = itertools.count(secrets.randbits(60))


class Operator(Generic[Handle]):
    """The base class of Matrix, Plan and the block and distributed matrices. SciPy accepts each as a LinearOperator."""

    __slots__ = (
        "__weakref__",
        "_device",
        "_dtype",
        "_fast_path_types",
        "_guards",
        "_key",
        "_shape",
        "_transpose",
        "_unchecked_handle",
        "_views",
    )
    __array_ufunc__ = None  # Makes NumPy defer `x @ A` to __rmatmul__.
    ndim = 2

    _unchecked_handle: Handle  # Skips the guards, so it is only for metadata. Use `_handle` to read the arrays.
    _guards: tuple[Guard, ...]
    # This object and all others that share its values, keyed by id(). None until the first view is created.
    _views: "weakref.WeakValueDictionary[int, Any] | None"
    _device: _core.Device
    _dtype: DType
    _shape: tuple[int, int]  # The shape of this rank's part, which differs from `shape` only if distributed.
    _key: int
    _fast_path_types: dict[DType, _core.Type]  # The dtypes of x that `try_fast_multiply` accepts.
    _transpose: Any

    # For a DistributedMatrix, the CollectiveScope around each call, so that the call fails on all ranks or on none.
    _collective_scope: Any = None
    _has_scalar_entries = False  # Whether the entries are scalars rather than blocks, which SpMM requires.

    def _set_handle(self: Self, handle: Any, guards: tuple[Guard, ...] = ()) -> Self:
        """Initializes this object as a wrapper of the core's `handle`, and returns it."""
        self._unchecked_handle, self._guards = handle, guards
        self._shape = handle.shape
        self._dtype = DTYPE_BY_TYPE[handle.type]
        self._fast_path_types = get_fast_path_types(self._dtype) if self._collective_scope is None else {}
        self._device = find_device(handle.device.name)
        self._transpose = self._views = None
        self._assign_key()
        return self

    def _assign_key(self) -> None:
        self._key = next(_KEY_COUNTER)
        OPERATORS_BY_KEY[self._key] = self

    @property
    def _handle(self) -> Handle:
        """The core's object. Raises InvalidArgument if a guard finds that shared memory has moved."""
        for guard in self._guards:
            if (message := guard.find_violation()) is not None and self._uses_memory(guard.memory):
                raise _core.InvalidArgument(message)
        return self._unchecked_handle

    def _uses_memory(self, memory: _core.Array) -> bool:
        """Whether this matrix still refers to `memory`. The default assumes that it does."""
        return True

    def _set_guards(self: Self, guards: tuple[Guard, ...]) -> Self:
        """Stores those of `guards` whose memory this matrix uses, and returns the matrix."""
        self._guards = tuple(guard for guard in guards if self._uses_memory(guard.memory))
        return self

    def _wrap_like(self: Self, handle: Any) -> Self:
        """Wraps `handle` in this object's class. Subclasses also copy the attributes that the core does not store."""
        return self._from_handle(handle)

    def _make_view(self: Self, handle: Any) -> Self:
        """Wraps `handle`, which shares this matrix's values, as a view that follows their updates."""
        return self._add_view(self._wrap_like(handle))

    def _add_view(self: Self, view: Self) -> Self:
        if self._views is None:
            self._views = weakref.WeakValueDictionary({id(self): self})
        view._views = self._views
        view._views[id(view)] = view
        return view._set_guards(self._guards)

    def _list_views(self: Self) -> list[Self]:
        return [self] if self._views is None else list(self._views.values())

    @classmethod
    def _from_handle(cls: type[Self], handle: Any) -> Self:
        return cls.__new__(cls)._set_handle(handle)

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def dtype(self) -> DType:
        """The value type. It is bool for a pattern, which multiplies vectors of any type.

        NumPy has no bfloat16, so that type is reported as float32.
        """
        dtype = DTYPE_BY_TYPE[self._unchecked_handle.type]
        return get_widened_dtype(dtype) if dtype == BFLOAT16 else dtype

    @property
    def device(self) -> str:
        return self._device.name

    @property
    def nnz(self) -> int:
        return self._unchecked_handle.nnz

    @property
    def nbytes(self) -> int:
        return self._unchecked_handle.nbytes

    @property
    def T(self: Self) -> Self:
        """The transpose, as a view that shares this matrix's memory."""
        if self._transpose is None:
            self._transpose = self._make_view(self._unchecked_handle.transposed())
        transpose: Self = self._transpose
        return transpose

    @property
    def H(self: Self) -> Self:
        """The conjugate transpose, as a view that shares this matrix's memory."""
        return self._make_view(self._unchecked_handle.adjoint()) if self._dtype.kind == "c" else self.T

    def __matmul__(self, x: Any) -> Any:
        y = get_array_library(x).try_fast_multiply(self, x)
        return multiply(self, x) if y is None else y

    def __rmatmul__(self, x: Any) -> Any:
        x = get_array_library(x).prepare_array(x)
        if x.ndim == 1 or (
            (blocked_shapes := self._get_blocked_shapes())
            and self._is_true_on_all_ranks(tuple(x.shape) == blocked_shapes[0])
        ):
            return multiply(self.T, x)
        if not hasattr(x, "T"):
            raise TypeError(f"a two-dimensional {type(x).__name__} is supported only as the right operand of @")
        return multiply(self.T, x.T).T

    def __copy__(self: Self) -> Self:
        return self._make_view(self._unchecked_handle)

    def __eq__(self, other: object) -> bool:
        """Rejects comparison with numbers and arrays: Python's identity test would look like an element-wise one."""
        if not isinstance(other, numbers.Number | list) and not hasattr(other, "shape"):
            return NotImplemented
        raise TypeError(f"a {type(self).__name__} has no == or !=; compare the results of to_scipy(), or use `is`")

    __hash__ = object.__hash__

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError(
            f"a sparsa.{type(self).__name__} is not a dense array; use Matrix.to_dense(), or to_scipy() for SciPy"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"a {type(self).__name__} cannot be pickled or deep-copied; save its source data instead")

    def matvec(self, x: Any) -> Any:
        """Returns A x."""
        return self @ x

    def rmatvec(self, x: Any) -> Any:
        """Returns Aᴴ x."""
        return multiply(self.H, x)

    def _get_blocked_shapes(self) -> tuple[tuple[int, int], tuple[int, int]] | None:
        """Returns the (block count, block size) shapes of y and x, or None if vectors must be flat."""
        return None

    def _is_true_on_all_ranks(self, condition: bool) -> bool:
        return condition

    def _get_synchronized_handle(self) -> Handle:
        """Returns `_handle` after waiting for writes to the values that array libraries have enqueued."""
        wait_for_current_streams(self._device)
        return self._handle

    def _get_widened_handle(self) -> Handle:
        """Returns `_handle` with 16-bit values as float32, for operations other than products and conversions."""
        return self._handle

    def _call_core(self, function: Callable[..., Result], *arguments: Any, widens: bool = True) -> Result:
        """Returns `function(handle, *arguments)`, ordered with the array libraries' current streams.

        With `widens`, the function receives 16-bit values as float32.
        """
        must_synchronize = wait_for_current_streams(self._device)
        result = function(self._get_widened_handle() if widens else self._handle, *arguments)
        if must_synchronize:
            self._device.synchronize()
        return result

    def _import_new_values(self, values: Any) -> _core.Array:
        """Imports the argument of `update_values` in this matrix's dtype. The cast must be safe by NumPy's rules."""
        wait_for_current_streams(self._device)
        return import_as(values, self.dtype, "safe", "update_values: values")

    def _format_summary(self) -> str:
        values = "a pattern" if self.dtype.kind == "b" else self._unchecked_handle.type.name
        return f"{self.shape[0]} x {self.shape[1]}, {self.nnz} entries of {values}, on {self.device}"


def multiply(
    A: Operator[Any],
    x: Any,
    out: Any = None,
    alpha: complex = 1,
    beta: complex = 0,
    method: MethodName = "balanced",
    *,
    semiring: Semiring | None = None,
    mask: Any = None,
    where: Lambda | None = None,
) -> Any:
    """Computes alpha A x + beta out. On a GPU, the product is enqueued on the current stream of x's library.

    Args:
        A: A Sparsa matrix or a Plan.
        x: A NumPy, CuPy, PyTorch or JAX array or a Vector, with one dimension, or two in any layout. A host array is
            copied to A's device, and the result is copied back. If x is a Matrix, so is the result.
        out: An output array of x's library. It is required if `beta` is nonzero.
        alpha: The factor of A x.
        beta: The factor of the initial contents of `out`.
        method: "warp_per_row" selects the classic CSR kernel, as a baseline for a Matrix.
        semiring: The arithmetic to use in place of + and *.
        mask: A vector that selects the rows to compute. Other rows get the semiring's zero, or are unchanged in `out`.
            If x is a Matrix, the mask is a Matrix whose stored entries are the positions allowed in the result.
        where: The predicate on `mask[i]` that selects row i. By default, nonzero elements are selected.

    Returns:
        `out`, or else a new array of x's library, with NumPy's result type.

    Raises:
        InvalidArgument: If shapes or devices do not match, or if `alpha`, `beta` or `method` is combined with a
            semiring, a mask or a sparse x.
        TypeError: If a dtype is unsupported, or `out` cannot represent the result type.
    """
    if not isinstance(A, Operator):
        raise TypeError(f"multiply: A must be a sparsa.Matrix or a plan, got {type(A).__name__}")
    if A._collective_scope is not None:
        with A._collective_scope:
            if semiring or mask is not None or where or method != "balanced" or isinstance(x, Operator):
                raise _core.InvalidArgument("multiply: a DistributedMatrix takes no semiring, mask, method or matrix")
            return run_product(A._handle.multiply, A, A._shape[0], x, out, alpha, beta)
    if where is not None and (mask is None or isinstance(x, Operator)):
        raise _core.InvalidArgument("multiply: where requires a mask that is a vector")
    if semiring is not None or mask is not None or isinstance(x, Operator):
        if alpha != 1 or beta != 0 or method != "balanced":
            raise _core.InvalidArgument(
                "multiply: a semiring, a mask or a sparse x requires alpha=1, beta=0 and method='balanced', "
                f"got alpha={alpha}, beta={beta} and method={method!r}"
            )
        if not isinstance(semiring := semiring or plus_times, Semiring):
            raise TypeError(f"multiply: semiring must be a sparsa.Semiring, got {type(semiring).__name__}")
        if not isinstance(x, Operator):
            A = A._from_handle(A._get_widened_handle()) if A._dtype in HALF_DTYPES else A
            return multiply_vector(A, x, out, semiring, mask, where)
        if out is not None:
            raise _core.InvalidArgument("multiply: out must be None if x is a sparse matrix")
        return multiply_matrices(A, x, semiring, mask)
    if method == "balanced":
        is_fast_path = type(x) is Vector is type(out) and type(alpha) is int is type(beta) and alpha == 1 and beta == 0
        if is_fast_path and A._handle.multiply_vectors(x._handle, out._handle):
            return out
        return run_product(A._handle.multiply, A, A._shape[0], x, out, alpha, beta)
    if method != "warp_per_row":
        raise _core.InvalidArgument(f"multiply: method must be 'balanced' or 'warp_per_row', got {method!r}")
    if type(A._handle) is not _core.Matrix:
        raise _core.InvalidArgument(f"multiply: method='warp_per_row' requires a Matrix, got {type(A).__name__}")
    return run_product(A._handle.multiply_warp_per_row, A, A._shape[0], x, out, alpha, beta)


def run_product(
    enqueue: EnqueueProduct, A: Operator[Any], row_count: int, x: Any, out: Any, alpha: complex = 1, beta: complex = 0
) -> Any:
    """Converts and transfers the operands as `multiply` does, and calls `enqueue` to compute `row_count` rows."""
    library = get_array_library(x)
    x = library.prepare_array(x)
    if (
        x.ndim != 1
        and (blocked_shapes := A._get_blocked_shapes())
        and A._is_true_on_all_ranks(tuple(x.shape) == blocked_shapes[1])
    ):
        if out is None:
            return library.reshape(
                run_product(enqueue, A, row_count, library.flatten(x), None, alpha, beta), blocked_shapes[0]
            )
        run_product(enqueue, A, row_count, library.flatten(x), _flatten_output(out, blocked_shapes[0]), alpha, beta)
        return out
    if x.ndim != 1:
        _check_dense_shapes(x, row_count, out)
        if blocked_shapes and x.shape[0] != A._shape[1]:
            raise _core.InvalidArgument(
                f"multiply: x must have the shape {blocked_shapes[1]}, or {A._shape[1]} rows, got {tuple(x.shape)}"
            )
        if not A._has_scalar_entries:
            multiply_column = functools.partial(run_product, enqueue, A, row_count, alpha=alpha, beta=beta)
            return _multiply_columns(multiply_column, library, x, out)

    scalar_type: type = int
    if type(alpha) is not int or type(beta) is not int:
        alpha, beta = _to_python_scalar(alpha), _to_python_scalar(beta)
        scalar_type = type(alpha + beta)
    x_dtype = library.get_storage_dtype(x)
    if out is None:
        if beta != 0:
            raise _core.InvalidArgument(f"multiply: beta scales out, so out is required with beta={beta}")
        dtype = get_product_dtype(A._dtype, x_dtype, scalar_type)
    else:
        dtype = _get_output_dtype(A, library, x, out)
    if x.ndim != 1:
        return _multiply_dense(A, x, out, alpha, beta, dtype)
    if x_dtype != dtype:
        x = library.astype(x, dtype)
    y = library.allocate(x, row_count, dtype) if out is None else out

    device = library.get_device(x)
    if device is A._device:
        enqueue(library.bind_current_stream(device), alpha, library.share_buffer(x), beta, library.share_buffer(y))
    elif device is CPU:
        device = A._device
        y_host = _core.Array.view(library.share_buffer(y), CPU, True)
        y_device = y_host.to(device) if beta != 0 else _core.Array.uninitialized(y_host.type, y_host.size, device)
        enqueue(device, alpha, _core.Array.view(library.share_buffer(x), CPU, False).to(device), beta, y_device)
        y_host.assign(y_device)
    else:
        raise _core.InvalidArgument(f"multiply: the matrix is on {A.device}, but x is on {device.name}")
    return library.finalize_result(y)


def _flatten_output(out: Any, shape: tuple[int, int]) -> Any:
    library = get_array_library(out)
    library.check_output(out)
    if tuple(out.shape) != shape or not library.is_row_major(out):
        raise _core.InvalidArgument(
            f"multiply: out must be contiguous and row-major with shape {shape}, got shape {tuple(out.shape)}"
        )
    return library.flatten(out)


def _to_python_scalar(number: Any) -> complex:
    if isinstance(number, numbers.Integral):
        return int(number)
    if isinstance(number, numbers.Complex):
        return float(number) if isinstance(number, numbers.Real) else complex(number)
    raise TypeError(f"multiply: alpha and beta must be numbers, got {type(number).__name__}")


def _get_output_dtype(A: Operator[Any], library: ArrayLibrary, x: Any, out: Any) -> DType:
    """Validates `out` and returns its dtype, in which the product is then computed."""
    if get_array_library(out) is not library:
        raise TypeError(f"multiply: out must be a {library.name} array like x, got {type(out).__name__}")
    library.check_output(out)
    dtype, x_dtype = library.get_storage_dtype(out), library.get_storage_dtype(x)
    result_dtype = get_widened_dtype(get_product_dtype(A._dtype, x_dtype, int))
    if A._has_scalar_entries and dtype in HALF_DTYPES and x_dtype == dtype and result_dtype == np.float32:
        return dtype
    if dtype is not result_dtype and (dtype not in VALUE_TYPE_BY_DTYPE or not np.can_cast(result_dtype, dtype)):
        raise TypeError(f"multiply: the result type is {result_dtype}, which out of dtype {out.dtype} cannot hold")
    return dtype


def _check_dense_shapes(x: Any, row_count: int, out: Any) -> None:
    if x.ndim != 2:
        raise _core.InvalidArgument(f"multiply: x must have 1 or 2 dimensions, got shape {tuple(x.shape)}")
    if out is None:
        return
    get_array_library(out).check_output(out)
    if tuple(out.shape) != (row_count, x.shape[1]):
        raise _core.InvalidArgument(f"multiply: out must have shape {row_count, x.shape[1]}, got {tuple(out.shape)}")


def _multiply_dense(A: Operator[Any], x: Any, out: Any, alpha: complex, beta: complex, dtype: DType) -> Any:
    operands, shape = DenseOperands("multiply", A._device, x), (A._shape[0], x.shape[1])
    y, target = (
        operands.allocate_output(shape, dtype)
        if out is None
        else (out, operands.import_output(out, keeps_contents=beta != 0))
    )
    _core.multiply_dense(alpha, A._handle, operands.import_input(x, dtype), beta, target)
    operands.copy_back()
    return operands.get_result(y, shape) if out is None else out


def _multiply_columns(multiply_column: Callable[[Any, Any], Any], library: ArrayLibrary, x: Any, out: Any) -> Any:
    """Multiplies a two-dimensional x column by column, for block and distributed matrices, which have no SpMM."""
    if x.shape[1] == 0:
        raise _core.InvalidArgument(
            f"multiply: for a block or distributed matrix, x must have at least one column, got shape {tuple(x.shape)}"
        )
    if out is not None:
        x = x * 1  # Copies x, because a column of out may alias a different column of x.
    columns = [multiply_column(x[:, j], None if out is None else out[:, j]) for j in range(x.shape[1])]
    return library.stack_columns(columns) if out is None else out
