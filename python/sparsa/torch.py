"""SpMM and SDDMM as PyTorch operators, whose gradients need memory proportional to the number of entries.

They run on PyTorch's current stream, and work under autocast, torch.compile and CUDA graphs. A custom operator accepts
only tensors and scalars, so a matrix is passed as its key in `OPERATORS_BY_KEY`.
"""

import math
from typing import Any, Literal

import torch
from torch import Tensor

from . import _core, _dense
from ._dense import OperationName, OrderName, ReductionName, get_feature_shape, get_named_operation
from ._dense_operands import DenseOperands
from ._libraries import get_array_library, import_array
from ._matrix import Matrix
from ._operator import OPERATORS_BY_KEY, Operator
from ._plan import Plan
from ._sources import extract_arrays
from ._types import get_enum_member, parse_value_order

__all__ = ["sddmm", "spmm"]


def spmm(
    A: Matrix | Plan | Tensor,
    X: Tensor | None,
    reduce: ReductionName = "sum",
    *,
    op: OperationName = "mul",
    values: Tensor | None = None,
    order: OrderName | None = None,
) -> Tensor:
    """Computes `sparsa.spmm`, with gradients for X and `values`. The result has X's dtype, or the autocast dtype.

    If A is a sparse tensor, gradients flow to its values, but it is validated and indexed again in every call.
    """
    if isinstance(A, Tensor):
        if values is None:
            A = A.coalesce() if A.layout == torch.sparse_coo else A
        A, values = _import_pattern(A), A.values() if values is None else values
    _check_arguments(A, (Matrix, Plan), op, X, values)
    features = get_feature_shape("spmm", X, values, has_heads=True)
    x, weights = _autocast(_flatten_features(X)), _flatten_features(values)
    matrix_values = A._update_token if isinstance(A, Plan) else None
    if isinstance(A, Matrix) and A._value_state.byte_count > 0:
        if values is None:
            matrix_values = _get_matrix_values(A, x, op)
        elif order is None and A._id_count < 0:
            # The core cannot make this check: the custom operator always passes it an order, and may strip the ids.
            raise _core.InvalidArgument(
                "spmm: the matrix has ids and values of its own, so the order of the given values is ambiguous; pass "
                'order="stored" if they are ordered like A.values, or order="id" if by id'
            )
    row_count, width = A._shape[0], math.prod(features)
    y, _ = _spmm(A._key, False, row_count, width, x, weights, op, reduce, None, order or "id", matrix_values)
    return y.reshape(A._shape[0], *features)


def sddmm(
    A: Matrix | Tensor,
    U: Tensor | None,
    V: Tensor | None,
    *,
    op: Literal["dot"] | OperationName = "dot",
    order: OrderName = "id",
) -> Tensor:
    """Computes `sparsa.sddmm`, with gradients for U and V. They have one dtype, or are cast to the autocast dtype."""
    if isinstance(A, Tensor):
        A = _import_pattern(A)
    _check_arguments(A, (Matrix,), op, U, V)
    features = get_feature_shape("sddmm", U, V)
    output_features = features[:-1] if op == "dot" else features
    u, v = _autocast(_flatten_features(U)), _autocast(_flatten_features(V))
    row_count = A._entry_count if order == "stored" else A._id_count
    out = _sddmm(
        A._key, False, row_count, math.prod(output_features), u, v, "mul" if op == "dot" else op, None, order, False
    )
    return out.reshape(out.shape[0], *output_features)


def _check_arguments(A: Any, allowed_types: tuple[type, ...], op: Any, *operands: Any) -> None:
    if not isinstance(A, allowed_types):
        type_names = " or ".join(allowed.__name__ for allowed in allowed_types)
        raise TypeError(f"A must be a sparsa.{type_names}, or a sparse tensor, got {type(A).__name__}")
    if not isinstance(op, str):
        raise TypeError(
            "sparsa.torch: op must be the name of an operation; sparsa.spmm accepts functions, without gradients"
        )
    for operand in operands:
        if operand is None:
            continue
        if not isinstance(operand, Tensor) or operand.is_complex():
            description = operand.dtype if isinstance(operand, Tensor) else type(operand).__name__
            raise TypeError(
                f"sparsa.torch: operands must be real tensors, got {description}; see sparsa.spmm and sparsa.sddmm"
            )
        if torch.autograd.forward_ad.unpack_dual(operand).tangent is not None:
            raise NotImplementedError("sparsa.torch has no forward-mode derivatives")


def _import_pattern(sparse: Tensor) -> Matrix:
    return Matrix._from_arrays(extract_arrays(sparse.detach())._replace(values=None), None, True, None)


def _get_matrix_values(A: Matrix, x: Tensor | None, op: str) -> Tensor | None:
    """Returns A's values as a tensor operand if PyTorch must track them, and otherwise None.

    For a shared tensor, PyTorch then orders the product after writes to it, and detects writes before the backward
    pass. PyTorch cannot see writes to any other array, so the backward pass gets a copy of such values.
    """
    state = A._value_state
    if state.shared_tensor is not None:
        return state.shared_tensor.detach()
    if state.may_change and x is not None and x.requires_grad and torch.is_grad_enabled() and op in ("mul", "div"):
        return _copy_values(A._key, state.byte_count, x.detach())
    return None


def _flatten_features(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.reshape(tensor.shape[0], math.prod(tensor.shape[1:]))


def _autocast(tensor: Tensor | None) -> Tensor | None:
    if tensor is None or not tensor.is_floating_point() or tensor.dtype == torch.float64:
        return tensor
    if not torch.is_autocast_enabled(tensor.device.type):
        return tensor
    return tensor.to(torch.get_autocast_dtype(tensor.device.type))


def _find_matrix(key: int) -> Operator[Any]:
    if (A := OPERATORS_BY_KEY.get(key)) is None:
        raise _core.InvalidArgument(
            "sparsa.torch: the matrix no longer exists: it was freed before the backward pass of a compiled function, "
            "or it belongs to another process"
        )
    return A


def _view_as_values(tensor: Tensor, A: Operator[Any]) -> _core.Array:
    """Reinterprets the tensor's bytes in A's value type, as an Array on PyTorch's current stream."""
    library: Any = get_array_library(tensor)
    typed = tensor.contiguous().view(library.torch_dtypes[A._dtype])
    return _core.Array.view(library.share_buffer(typed), library.bind_current_stream(library.get_device(tensor)), True)


def _allocate_values(key: int, byte_count: int, prototype: Tensor) -> Tensor:
    return prototype.new_empty(byte_count, dtype=torch.uint8)


@torch.library.custom_op("sparsa::copy_values", mutates_args=())
def _copy_values(key: int, byte_count: int, prototype: Tensor) -> Tensor:
    """Copies a matrix's values to a uint8 tensor on the device of `prototype`."""
    A, copy = _find_matrix(key), _allocate_values(key, byte_count, prototype)
    library, values = get_array_library(prototype), A._handle.values
    if library.get_device(prototype) is not A._device:
        _view_as_values(copy, A).assign(values)
        return copy
    shared = values.export((values.size,), library.bind_current_stream(A._device), False)
    return copy.copy_(torch.from_dlpack(shared).view(torch.uint8))


def _prepare_matrix(key: int, transposed: bool, order: str, matrix_values: Tensor | None) -> tuple[Any, Matrix | None]:
    """Returns the core matrix for a product, and `entries_by_id` if several entries have the same id, or else None.

    Entries with the same id contribute to the same gradient. In that case the core matrix has no ids, and
    `entries_by_id`, a pattern whose row i lists the entries with id i, maps between per-id and per-entry arrays.
    """
    A, entries_by_id = _find_matrix(key), None
    handle = A._handle
    if isinstance(A, Matrix) and matrix_values is not None:
        handle = handle.with_values(_view_as_values(matrix_values, A).to(A._device))
    elif isinstance(A, Matrix):
        A._value_state.is_key_in_use = True
    if isinstance(A, Matrix) and parse_value_order(order, "sparsa.torch") is _core.EntryOrder.stored:
        handle = handle.with_ids(_core.Array(), False)
    elif isinstance(A, Matrix) and A._id_count < 0 and not _core.has_distinct_ids(handle):
        if A._entries_by_id is None:
            shape, entries = (_core.id_count(handle), A.nnz), import_array(torch.arange(A.nnz)).to(A._device)
            A._entries_by_id = Matrix._from_handle(_core.Matrix.coo(shape, handle.ids, entries, _core.Array(), False))
        handle, entries_by_id = handle.with_ids(_core.Array(), False), A._entries_by_id
    return handle.transposed() if transposed else handle, entries_by_id


def _check_is_not_exporting() -> None:
    """Must be called inside an operator: in code that PyTorch 2.11 traces, `is_exporting` is true for compile too."""
    if torch.compiler.is_exporting():
        raise _core.InvalidArgument(
            "torch.export cannot export sparsa.torch: the program would refer to a matrix of this process; use "
            "torch.compile, or save the model with torch.save"
        )


def _get_first_tensor(*tensors: Tensor | None) -> Tensor:
    return next(tensor for tensor in tensors if tensor is not None)


def _allocate_spmm_outputs(
    key: int,
    transposed: bool,
    row_count: int,
    width: int,
    x: Tensor | None,
    weights: Tensor | None,
    op: str,
    reduce: str,
    arg_index_mask: Tensor | None,
    order: str,
    matrix_values: Tensor | None,
) -> tuple[Tensor, Tensor]:
    _check_is_not_exporting()
    prototype = _get_first_tensor(x, weights)
    return prototype.new_empty(row_count, width), prototype.new_empty(
        row_count, width if reduce in ("max", "min") else 0, dtype=torch.int64
    )


@torch.library.custom_op("sparsa::spmm", mutates_args=())
def _spmm(
    key: int,
    transposed: bool,
    row_count: int,
    width: int,
    x: Tensor | None,
    weights: Tensor | None,
    op: str,
    reduce: str,
    arg_index_mask: Tensor | None,
    order: str,
    matrix_values: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """Returns Y, of shape (`row_count`, `width`), and for max and min the id of the entry that gave each element.

    In the backward pass of max and min, `arg_index_mask` holds those ids, and only the entries that it names
    contribute. `matrix_values` is the result of `_get_matrix_values`, or for a Plan its update token.
    """
    handle, entries_by_id = _prepare_matrix(key, transposed, order, matrix_values)
    if entries_by_id is not None and weights is not None:
        weights = _dense.spmm(entries_by_id.T, weights[: entries_by_id.shape[0]].detach())
    y, arg_indices = _allocate_spmm_outputs(
        key, transposed, row_count, width, x, weights, op, reduce, arg_index_mask, order, matrix_values
    )
    operands = DenseOperands("spmm", _find_matrix(key)._device, y)
    x_view, weights_view, mask_view = (operands.import_input(tensor) for tensor in (x, weights, arg_index_mask))
    target, arg_index_target = (
        operands.import_output(y),
        operands.import_output(arg_indices) if arg_indices.shape[1] else operands.import_input(None),
    )
    reduction = get_enum_member(_core.Reduction, reduce, "spmm: reduce")
    _core.spmm(
        handle,
        x_view,
        target,
        get_named_operation(op),
        reduction,
        weights_view,
        arg_index_target,
        mask_view,
        _core.EntryOrder.id,
    )
    operands.copy_back()
    return y, arg_indices


def _allocate_sddmm_output(
    key: int,
    transposed: bool,
    row_count: int,
    head_count: int,
    u: Tensor | None,
    v: Tensor | None,
    op: str,
    arg_index_mask: Tensor | None,
    order: str,
    is_gradient: bool,
) -> Tensor:
    _check_is_not_exporting()
    prototype = _get_first_tensor(u, v)
    dtype = torch.promote_types(prototype.dtype, torch.float32) if is_gradient else prototype.dtype
    return prototype.new_empty(
        row_count if row_count >= 0 else _core.id_count(_find_matrix(int(key))._handle), head_count, dtype=dtype
    )


@torch.library.custom_op("sparsa::sddmm", mutates_args=())
def _sddmm(
    key: int,
    transposed: bool,
    row_count: int,
    head_count: int,
    u: Tensor | None,
    v: Tensor | None,
    op: str,
    arg_index_mask: Tensor | None,
    order: str,
    is_gradient: bool,
) -> Tensor:
    """Returns an array of shape (`row_count`, `head_count`), where a negative `row_count` means the number of ids.

    `arg_index_mask` is as in `_spmm`. With `is_gradient`, the result is at least float32, and entries with the same id
    are summed rather than rejected.
    """
    A, (handle, entries_by_id) = _find_matrix(key), _prepare_matrix(key, transposed, order, None)
    if entries_by_id is not None and not is_gradient:
        raise _core.InvalidArgument("sddmm: entry ids must be distinct, but the matrix has duplicate ids")
    out = _allocate_sddmm_output(key, transposed, row_count, head_count, u, v, op, arg_index_mask, order, is_gradient)
    has_unused_ids = out.shape[0] != A.nnz or entries_by_id is not None
    if has_unused_ids:
        out.zero_()
    per_entry_output = out if entries_by_id is None else out.new_empty(A.nnz, head_count)
    operands = DenseOperands("sddmm", A._device, out)
    target = operands.import_output(per_entry_output, keeps_contents=has_unused_ids)
    _core.sddmm(
        handle,
        operands.import_input(u),
        operands.import_input(v),
        target,
        get_named_operation(op),
        operands.import_input(arg_index_mask),
    )
    operands.copy_back()
    if entries_by_id is not None:
        _dense.spmm(entries_by_id, per_entry_output, out=out[: entries_by_id.shape[0]])
    return out


def _save_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    """Saves what the backward pass needs. `inputs` are the arguments of `_spmm` or `_sddmm`, in their order."""
    key, ctx.transposed, _, _, first, second, ctx.op = inputs[:7]
    is_spmm = isinstance(output, tuple)
    ctx.key, ctx.reduce = key, inputs[7] if is_spmm else None
    ctx.has_arg_index_mask, ctx.order = inputs[8 if is_spmm else 7] is not None, inputs[9 if is_spmm else 8]
    ctx.matrix = OPERATORS_BY_KEY.get(key) if isinstance(key, int) else None  # Keeps the matrix alive until backward.
    ctx.shapes = [None if tensor is None else tensor.shape for tensor in (first, second)]
    # In a product, each operand is needed only for the other's gradient. A divisor is also needed for its own.
    multiplies, needs_grad = ctx.op in ("mul", "div"), ctx.needs_input_grad
    # A copy of the values cannot be modified, so it bypasses save_for_backward. Activation checkpointing must not count
    # it as a saved tensor, because the recomputation may make a copy where the original forward pass made none.
    matrix_values = inputs[10] if is_spmm and multiplies else None
    is_copy = matrix_values is not None and matrix_values.dtype == torch.uint8
    ctx.copied_values = matrix_values if is_copy else None
    ctx.save_for_backward(
        first if multiplies and needs_grad[5] else None,
        second if multiplies else None,
        output[1] if ctx.reduce in ("max", "min") else None,
        None if is_copy else matrix_values,
    )


def _get_required_gradients(ctx: Any) -> tuple[bool, bool]:
    """Returns whether the first and the second dense operand need a gradient, and are read by the operation."""
    if ctx.has_arg_index_mask:
        raise NotImplementedError("max and min have no second derivatives in sparsa.torch")
    needs_grad, op = ctx.needs_input_grad, ctx.op
    return needs_grad[4] and op not in ("copy_rhs", "one"), needs_grad[5] and op not in ("copy_lhs", "one")


def _finish_second_gradient(op: str, sums: Tensor, second: Tensor) -> Tensor:
    """Converts `sums`, the second operand's gradient for "add" or "mul", to its gradient for `op`."""
    if op == "div":
        divisor = torch.where((sums == 0) & (second == 0), 1, second)  # Avoids 0 / 0 for an unused zero divisor.
        return -sums / divisor / divisor
    return -sums if op == "sub" else sums


def _compute_spmm_gradients(ctx: Any, grad_output: Tensor, _arg_indices: Tensor) -> tuple[Tensor | None, ...]:
    (x, weights, arg_index_mask, matrix_values), (needs_grad_x, needs_grad_weights) = (
        ctx.saved_tensors,
        _get_required_gradients(ctx),
    )
    matrix_values = ctx.copied_values if matrix_values is None else matrix_values
    key, transposed, order, op, multiplies = ctx.key, ctx.transposed, ctx.order, ctx.op, ctx.op in ("mul", "div")
    if ctx.reduce == "mean":
        # The operation "one" ignores its operands, so the prototype only sets the dtype of the row lengths.
        prototype = grad_output.new_empty(0, 1, dtype=torch.promote_types(grad_output.dtype, torch.float32))
        row_lengths, _ = _spmm(
            key, transposed, grad_output.shape[0], 1, prototype, None, "one", "sum", None, order, None
        )
        grad_output = (grad_output / row_lengths.clamp(min=1)).to(grad_output.dtype)
    grad_x = grad_weights = None
    if needs_grad_x:
        row_count, width = ctx.shapes[0]
        backward_op = op if multiplies else "copy_lhs"
        grad_x, _ = _spmm(
            key,
            not transposed,
            row_count,
            width,
            grad_output,
            weights,
            backward_op,
            "sum",
            arg_index_mask,
            order,
            matrix_values,
        )
    if needs_grad_weights:
        row_count, head_count = ctx.shapes[1]
        sums = _sddmm(
            key,
            transposed,
            row_count,
            head_count,
            grad_output,
            x,
            "mul" if multiplies else "copy_lhs",
            arg_index_mask,
            order,
            True,
        )
        grad_weights = _finish_second_gradient(op, sums, weights)
    return None, None, None, None, grad_x, grad_weights, None, None, None, None, None


def _compute_sddmm_gradients(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    (u, v, *_), (needs_grad_u, needs_grad_v) = ctx.saved_tensors, _get_required_gradients(ctx)
    key, transposed, order, op = ctx.key, ctx.transposed, ctx.order, ctx.op
    backward_op = "mul" if op in ("mul", "div") else "copy_rhs"
    grad_u = grad_v = None
    if needs_grad_u:
        row_count, width = ctx.shapes[0]
        factors = 1 / v.to(torch.promote_types(v.dtype, torch.float32)) if op == "div" else v
        grad_u, _ = _spmm(
            key, transposed, row_count, width, factors, grad_output, backward_op, "sum", None, order, None
        )
    if needs_grad_v:
        row_count, width = ctx.shapes[1]
        grad_v = _finish_second_gradient(
            op,
            _spmm(key, not transposed, row_count, width, u, grad_output, backward_op, "sum", None, order, None)[0],
            v,
        )
    return None, None, None, None, grad_u, grad_v, None, None, None, None


def _make_update_token(plan: Plan) -> Tensor:
    is_on_gpu = plan.device.startswith("cuda") and torch.cuda.is_available()
    with torch.inference_mode(False):
        return torch.empty(0, device=plan.device if is_on_gpu else "cpu")


Plan._make_update_token = _make_update_token
for _operator in list(OPERATORS_BY_KEY.values()):
    if isinstance(_operator, Plan):
        _operator._update_token = _make_update_token(_operator)

_copy_values.register_fake(_allocate_values)
_spmm.register_fake(_allocate_spmm_outputs)
_sddmm.register_fake(_allocate_sddmm_output)
_spmm.register_autograd(_compute_spmm_gradients, setup_context=_save_context)
_sddmm.register_autograd(_compute_sddmm_gradients, setup_context=_save_context)
