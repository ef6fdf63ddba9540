"""The cases of `multiply` with a semiring, a mask, or a second sparse matrix."""

from typing import Any, Protocol

from . import _core, ops
from ._expression import Lambda, trace
from ._libraries import get_array_library, wait_for_current_streams
from ._operands import VectorOperands
from ._types import DTYPE_BY_TYPE, ELEMENT_TYPE_BY_DTYPE, get_widened_dtype
from ._vector import DeviceArray, Vector
from .semirings import Semiring


class _LeftOperand(Protocol):
    """The members of an Operator that a product with a vector uses."""

    _device: _core.Device

    @property
    def _handle(self) -> Any: ...

    @property
    def shape(self) -> tuple[int, int]: ...


def multiply_matrices(A: Any, B: Any, semiring: Semiring, mask: Any) -> Any:
    operands = (A, B) if mask is None else (A, B, mask)
    for operand in operands:
        if not isinstance(getattr(operand, "_handle", None), _core.Matrix):
            raise TypeError(
                f"multiply: each operand of a sparse matrix product must be a Matrix, got {type(operand).__name__}"
            )
    pattern = None if mask is None else mask._get_widened_handle()
    return A._wrap_result(
        A._call_core(_core.multiply_matrices, B._get_widened_handle(), semiring._trace(), pattern), *operands[1:]
    )


def multiply_vector(A: _LeftOperand, x: Any, out: Any, semiring: Semiring, mask: Any, where: Lambda | None) -> Any:
    """Computes A x in `semiring`, for the rows that `mask` and `where` select. A must not have 16-bit values."""
    if isinstance(A._handle, _core.BlockMatrix | _core.OperatorMatrix):
        raise TypeError("multiply: a block matrix takes no semiring or mask; pass its to_csr() or a plan of it")
    traced_semiring, library = semiring._trace(), get_array_library(x)
    x = library.prepare_array(x)
    if x.ndim != 1:
        raise _core.InvalidArgument(
            f"multiply: with a semiring or a mask, x must be a vector, got shape {tuple(x.shape)}"
        )
    if not isinstance(x, DeviceArray) and mask is None and library.get_device(x) is A._device:
        return _multiply_into_array(A, x, out, traced_semiring)

    wait_for_current_streams(A._device)
    with VectorOperands(A._device) as operands:
        core_mask = None if mask is None else operands.import_mask(mask, where)
        y = _core.multiply_vector(A._handle, operands.import_vector(x), traced_semiring, core_mask)
        if out is not None:
            _assign_masked(A, y, out, mask, where)
            return out
    if isinstance(x, DeviceArray):
        return Vector._from_handle(y)
    result = library.allocate(x, y.size, DTYPE_BY_TYPE[y.type])
    _core.Array.view(library.share_buffer(result), library.get_device(x), True).assign(y.array())
    return library.finalize_result(result)


def _assign_masked(A: _LeftOperand, y: _core.Vector, out: Any, mask: Any, where: Lambda | None) -> None:
    """Copies the elements of `y` that the mask selects to `out`, and leaves the other elements unchanged."""
    with VectorOperands() as operands:
        target = operands.import_vector(out, writable=True)
        if isinstance(A._handle, _core.Matrix) and not target.is_sparse and A._handle.overlaps(target.array()):
            raise _core.InvalidArgument("multiply: y overlaps the matrix's arrays")
        source = Vector._from_handle(y if target.device.name == y.device.name else y.copy(target.device))
        if isinstance(mask, Vector) and mask.device != source.device:
            mask = Vector(mask, source.device)
        core_mask = operands.import_mask(source, lambda _: True) if mask is None else operands.import_mask(mask, where)
        _core.assign(target, source._handle, core_mask, trace(ops.second, 2))


def _multiply_into_array(A: _LeftOperand, x: Any, out: Any, semiring: _core.Semiring) -> Any:
    """Computes an unmasked product with a dense array on its library's current stream, like an ordinary product."""
    library = get_array_library(x)
    if library.get_dtype(x) not in ELEMENT_TYPE_BY_DTYPE:
        x = library.astype(x, get_widened_dtype(library.get_dtype(x)))
    if out is None:
        y = library.allocate(
            x,
            A.shape[0],
            DTYPE_BY_TYPE[semiring.product_type(A._handle.type, ELEMENT_TYPE_BY_DTYPE[library.get_dtype(x)])],
        )
    elif get_array_library(y := out) is library:
        library.check_output(out)
    else:
        raise TypeError(f"multiply: out must be a {library.name} array like x, got {type(out).__name__}")
    stream = library.bind_current_stream(A._device)
    x_view, y_view = (
        _core.Array.view(library.share_buffer(x), stream, False),
        _core.Array.view(library.share_buffer(y), stream, True),
    )
    _core.multiply_arrays(A._handle, x_view, y_view, semiring)
    return library.finalize_result(y)
