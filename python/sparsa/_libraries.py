"""Adapters for NumPy, CuPy, PyTorch and JAX. An optional library is imported only once one of its arrays is seen."""

import functools
import importlib
from typing import Any, Literal

import numpy as np

from . import _core
from ._devices import CPU, find_device
from ._guards import Guard, StorageGuard
from ._host_memory import lock_buffer, make_locked_view
from ._types import (
    BFLOAT16,
    DTYPE_BY_TYPE,
    ELEMENT_TYPE_BY_DTYPE,
    HALF_DTYPES,
    STORAGE_TYPE_BY_DTYPE,
    DType,
    get_widened_dtype,
)


class ArrayLibrary:
    """The adapter for NumPy, and the base class of the others. It also accepts whatever `numpy.asarray` does."""

    name = "NumPy"
    reorders_in_place = True  # Whether its sparse matrices may sort their arrays in place.

    def prepare_array(self, array: Any) -> Any:
        """Validates an argument and returns it as an array that can be shared, converting it only if necessary."""
        if isinstance(array, np.ndarray) and array.base is not None:
            lock_buffer(array)  # Raises if the buffer has been freed.
        if type(array) is np.ndarray and array.flags.aligned:
            return array
        if np.ma.is_masked(array):
            raise TypeError("masked arrays with masked elements are not supported; pass array.filled(...)")
        return np.require(array, requirements=["ALIGNED", "ENSUREARRAY"])

    def get_dtype(self, array: Any) -> DType:
        """Returns the NumPy dtype of `array`. PyTorch's and JAX's bfloat16 give float16, which promotes likewise."""
        dtype: DType = array.dtype
        return dtype

    def get_storage_dtype(self, array: Any) -> DType:
        """Returns the dtype as `get_dtype` does, except that bfloat16 gives `BFLOAT16`."""
        dtype = self.get_dtype(array)
        return BFLOAT16 if dtype.itemsize == 2 and str(array.dtype).endswith("bfloat16") else dtype

    def get_device(self, array: Any) -> _core.Device:
        return CPU

    def bind_current_stream(self, device: _core.Device) -> _core.Device:
        """Returns a handle of `device` whose work is enqueued on the library's current stream."""
        return device

    def is_capturing(self) -> bool:
        """Whether the current stream is being captured in a CUDA graph, which forbids synchronizing with it."""
        return False

    def make_storage_guards(self, array: Any, memory: _core.Array) -> tuple[Guard, ...]:
        """Returns the guards to check before each use of `memory`, a persistent view of `array`."""
        return ()

    def astype(self, array: Any, dtype: DType) -> Any:
        return array.astype(dtype)

    def flatten(self, array: Any) -> Any:
        """Returns the elements as a one-dimensional array, in row-major order."""
        return array.reshape(-1)

    def reshape(self, flat: Any, shape: tuple[int, ...]) -> Any:
        return flat.reshape(shape)

    def is_row_major(self, array: Any) -> bool:
        """Whether `array` is C-contiguous, so that `flatten` returns a view."""
        return bool(array.flags.c_contiguous)

    def share_buffer(self, array: Any) -> Any:
        """Returns an object that `_core.Array.view` accepts: a buffer, a DLPack capsule or a core Array."""
        return array

    def view_as_dense_matrix(
        self, array: Any, shape: tuple[int, int], device: _core.Device, writable: bool
    ) -> _core.DenseMatrix:
        matrix = array if array.ndim == 2 else array.reshape(shape)
        return _core.DenseMatrix.view(self.share_buffer(matrix), device, writable)

    def allocate(self, prototype: Any, size: int, dtype: DType) -> Any:
        """Allocates `size` uninitialized elements on the device of `prototype`. Pass them to `finalize_result`."""
        return np.empty(size, dtype)

    def check_output(self, out: Any) -> None:
        """Raises an exception unless `out` can be the output of an operation."""
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be an array, got {type(out).__name__}")
        if out.base is not None:
            lock_buffer(out)

    def finalize_result(self, result: Any) -> Any:
        """Converts an array from `allocate` to the user's result, once the work that writes it is enqueued."""
        return result

    def stack_columns(self, columns: list[Any]) -> Any:
        return np.stack(columns, 1)

    def try_fast_multiply(self, A: Any, x: Any) -> Any:
        """Returns A @ x if it needs no conversion or transfer, and otherwise None.

        This path skips the general argument handling, which takes most of the time of a small product.
        """
        if type(x) is not np.ndarray or A._device is not CPU or (core_type := A._fast_path_types.get(x.dtype)) is None:
            return None
        if not (x.flags.carray and (x.ndim == 1 or (x.ndim == 2 and A._has_scalar_entries))):
            return None
        if x.base is not None:
            lock_buffer(x)
        y = np.empty(A._shape[0] if x.ndim == 1 else (A._shape[0], x.shape[1]), x.dtype)
        (A._handle if A._guards else A._unchecked_handle).multiply_buffers(core_type, x, y)
        return y


class CuPy(ArrayLibrary):
    name = "CuPy"

    def __init__(self) -> None:
        self.cupy = importlib.import_module("cupy")

    def prepare_array(self, array: Any) -> Any:
        return array

    def get_device(self, array: Any) -> _core.Device:
        return get_cuda_device(array.device.id)

    def bind_current_stream(self, device: _core.Device) -> _core.Device:
        stream = self.cupy.cuda.get_current_stream(get_cuda_index(device)).ptr
        return device.on_stream(stream) if stream else device

    def is_capturing(self) -> bool:
        return bool(self.cupy.cuda.get_current_stream().is_capturing())

    def share_buffer(self, array: Any) -> Any:
        return array.__dlpack__(stream=-1)  # The work is enqueued on CuPy's current stream, so no synchronization.

    def allocate(self, prototype: Any, size: int, dtype: DType) -> Any:
        with prototype.device:
            return self.cupy.ndarray(size, dtype)

    def check_output(self, out: Any) -> None:
        pass

    def stack_columns(self, columns: list[Any]) -> Any:
        return self.cupy.stack(columns, 1)

    def try_fast_multiply(self, A: Any, x: Any) -> Any:
        memory, (rows, columns) = x.data, A._shape
        if (core_type := A._fast_path_types.get(x.dtype)) is None or x.shape != (columns,) or not x.flags.c_contiguous:
            return None
        if get_cuda_device(memory.device_id) is not A._device or memory.device_id != self.cupy.cuda.runtime.getDevice():
            return None
        y = self.cupy.ndarray(rows, x.dtype)
        A._handle.multiply_pointers(self.bind_current_stream(A._device), core_type, memory.ptr, y.data.ptr)
        return y


class PyTorch(ArrayLibrary):
    name = "PyTorch"
    reorders_in_place = False

    def __init__(self) -> None:
        self.torch = importlib.import_module("torch")
        self.torch_dtypes = {dtype: getattr(self.torch, dtype.name, None) for dtype in STORAGE_TYPE_BY_DTYPE}
        self.torch_dtypes[BFLOAT16] = self.torch.bfloat16

    def prepare_array(self, array: Any) -> Any:
        if array.requires_grad and self.torch.is_grad_enabled():
            raise TypeError(
                "the tensor requires grad, but this operation has no gradients; use sparsa.torch, tensor.detach() or "
                "torch.no_grad()"
            )
        if array.layout is self.torch.strided and not array.is_meta:
            self._check_storage(array)
        # DLPack cannot represent PyTorch's lazy conjugation and negation.
        return array.resolve_conj().resolve_neg() if array.is_conj() or array.is_neg() else array

    def _check_storage(self, array: Any) -> None:
        """Rejects a tensor that exceeds its storage, which sharded training and offloading free under it."""
        if (size := array.numel()) and not array.is_contiguous():
            size = 1 + sum((extent - 1) * step for extent, step in zip(array.shape, array.stride(), strict=True))
        if size and (array.storage_offset() + size) * array.itemsize > array.untyped_storage().nbytes():
            raise _core.InvalidArgument("the tensor's storage has been freed or resized")

    def get_dtype(self, array: Any) -> DType:
        return _to_numpy_dtype(array.dtype)

    def get_device(self, array: Any) -> _core.Device:
        return get_cuda_device(array.get_device()) if array.is_cuda else find_device(array.device)

    def bind_current_stream(self, device: _core.Device) -> _core.Device:
        if device is CPU or not self.torch.cuda.is_initialized():
            return device
        stream = self.torch.cuda.current_stream(get_cuda_index(device)).cuda_stream
        return device.on_stream(stream) if stream else device

    def make_storage_guards(self, array: Any, memory: _core.Array) -> tuple[Guard, ...]:
        return (StorageGuard(array, memory),)

    def astype(self, array: Any, dtype: DType) -> Any:
        return array.to(self.torch_dtypes[dtype])

    def is_row_major(self, array: Any) -> bool:
        return bool(array.is_contiguous())

    def share_buffer(self, array: Any) -> Any:
        return self.torch.to_dlpack(array)

    def allocate(self, prototype: Any, size: int, dtype: DType) -> Any:
        return prototype.new_empty(size, dtype=self.torch_dtypes[dtype])

    def check_output(self, out: Any) -> None:
        if self.prepare_array(out) is not out:
            raise TypeError("out must not be a lazily conjugated or negated view")
        # Autograd may have saved `out` for a backward pass, and detects writes by the version counter.
        self.torch.autograd.graph.increment_version(out)

    def stack_columns(self, columns: list[Any]) -> Any:
        return self.torch.stack(columns, 1)


class Jax(ArrayLibrary):
    """JAX does not expose its stream, so a product synchronizes on its input and on its result."""

    name = "JAX"
    reorders_in_place = False

    def __init__(self) -> None:
        self.jax = importlib.import_module("jax")

    def prepare_array(self, array: Any) -> Any:
        if isinstance(array, self.jax.core.Tracer):
            raise TypeError("Sparsa cannot be traced by JAX; call it outside jit, or through jax.pure_callback")
        if len(devices := array.devices()) > 1:
            raise _core.InvalidArgument(
                f"the JAX array is sharded or replicated over {len(devices)} devices; move it to one by jax.device_put"
            )
        return array

    def get_dtype(self, array: Any) -> DType:
        return _to_numpy_dtype(array.dtype)

    def get_device(self, array: Any) -> _core.Device:
        (device,) = array.devices()
        return CPU if device.platform == "cpu" else get_cuda_device(device.local_hardware_id)

    def astype(self, array: Any, dtype: DType) -> Any:
        if self.jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"the result type is {dtype}, which JAX supports only with jax_enable_x64 set")
        return array.astype(dtype)

    def share_buffer(self, array: Any) -> Any:
        return array if isinstance(array, _core.Array) else array.block_until_ready().__dlpack__()

    def allocate(self, prototype: Any, size: int, dtype: DType) -> Any:
        return _core.Array.uninitialized(STORAGE_TYPE_BY_DTYPE[dtype], size, self.get_device(prototype))

    def check_output(self, out: Any) -> None:
        raise TypeError("JAX arrays are immutable, so out cannot be one")

    def finalize_result(self, result: Any) -> Any:
        result.device.synchronize()
        return self.jax.numpy.from_dlpack(result.export((result.size,), result.device, False))

    def stack_columns(self, columns: list[Any]) -> Any:
        return self.jax.numpy.stack(columns, 1)


@functools.cache
def _to_numpy_dtype(dtype: Any) -> DType:
    name = str(dtype).removeprefix("torch.")
    return np.dtype("float16" if name == "bfloat16" else name)  # Both widen to float32.


@functools.cache
def get_cuda_device(index: int) -> _core.Device:
    return find_device(f"cuda:{index}")


@functools.cache
def get_cuda_index(device: _core.Device) -> int:
    return int(device.name.removeprefix("cuda:"))


# The key is the top-level package that defines an array's class or one of its base classes.
LIBRARY_BY_PACKAGE: dict[str, type[ArrayLibrary]] = {"cupy": CuPy, "torch": PyTorch, "jax": Jax, "jaxlib": Jax}
_LIBRARY_INSTANCES: dict[type[ArrayLibrary], ArrayLibrary] = {}
_LIBRARY_BY_ARRAY_TYPE: dict[type, ArrayLibrary] = {}


def get_array_library(array: Any) -> ArrayLibrary:
    if (adapter := _LIBRARY_BY_ARRAY_TYPE.get(type(array))) is None:
        packages = (base.__module__.partition(".")[0] for base in type(array).__mro__)
        adapter_class = next(
            (LIBRARY_BY_PACKAGE[package] for package in packages if package in LIBRARY_BY_PACKAGE), ArrayLibrary
        )
        adapter = _LIBRARY_BY_ARRAY_TYPE[type(array)] = _LIBRARY_INSTANCES.setdefault(adapter_class, adapter_class())
    return adapter


def import_array(array: Any, dtype: DType | None = None, *, writable: bool = False) -> _core.Array:
    """Returns a persistent view of a one-dimensional array, ordered on its device's default stream.

    The array is first converted to `dtype`, by default the narrowest type that products compute in and that holds it.
    """
    library = get_array_library(array)
    array = library.prepare_array(array)
    if dtype is None:
        dtype = get_widened_dtype(library.get_dtype(array))
    if library.get_storage_dtype(array) != dtype:
        array = library.astype(array, dtype)
    device = library.get_device(array)
    library.bind_current_stream(device).synchronize()
    return _core.Array.view(
        make_locked_view(array) if isinstance(array, np.ndarray) else library.share_buffer(array), device, writable
    )


def import_values(array: Any) -> _core.Array:
    """Imports matrix values as `import_array` does, but keeps 16-bit floating-point types."""
    library = get_array_library(array)
    array = library.prepare_array(array)
    dtype = library.get_storage_dtype(array)
    return import_array(array, dtype if dtype in HALF_DTYPES else None)


def import_elements(array: Any, *, writable: bool = False) -> _core.Array:
    """Imports the elements of a Vector as `import_array` does, but keeps bool, uint32 and uint64."""
    library = get_array_library(array)
    original, array = array, library.prepare_array(array)
    dtype = library.get_dtype(array)
    if writable and (array is not original or dtype not in ELEMENT_TYPE_BY_DTYPE):
        raise TypeError(
            "an array that is changed in place must be aligned and have one of the dtypes "
            f"{', '.join(map(str, ELEMENT_TYPE_BY_DTYPE))}, got {dtype}"
        )
    native_dtype = dtype.newbyteorder("=")
    return import_array(array, native_dtype if native_dtype in ELEMENT_TYPE_BY_DTYPE else None, writable=writable)


def import_as(array: Any, dtype: DType, casting: Literal["safe", "same_kind"], argument_name: str) -> _core.Array:
    """Imports a one-dimensional array as `dtype`. Raises TypeError if NumPy's `casting` rule forbids the conversion."""
    library = get_array_library(array)
    array = library.prepare_array(array)
    if array.ndim != 1:
        raise _core.InvalidArgument(f"{argument_name} must have one dimension, got shape {tuple(array.shape)}")
    if not np.can_cast(library.get_dtype(array), dtype, casting):
        raise TypeError(f"{argument_name} must be convertible to {dtype}, which cannot hold {library.get_dtype(array)}")
    return import_array(array, dtype)


def aliases_source_array(memory: _core.Array, view: _core.Array, array: Any) -> bool:
    """Whether `memory` aliases the caller's `array` rather than a copy. `view` is the result of importing `array`."""
    library = get_array_library(array)
    is_converted = (
        isinstance(array, list | tuple)
        or library.get_storage_dtype(library.prepare_array(array)) != DTYPE_BY_TYPE[view.type]
    )
    return not is_converted and memory.overlaps(view)


def make_storage_guards(memory: _core.Array, view: _core.Array, array: Any) -> tuple[Guard, ...]:
    """Returns the guards that a matrix needs for `memory`. The arguments are those of `aliases_source_array`."""
    return (
        get_array_library(array).make_storage_guards(array, memory) if aliases_source_array(memory, view, array) else ()
    )


def wait_for_current_streams(device: _core.Device) -> bool:
    """Waits for the array libraries' current streams, so that work on the default stream is ordered after theirs.

    Returns whether any library may use another stream, in which case the caller must also wait for its own work.
    """
    if device is CPU or not device.name.startswith("cuda"):
        return False
    streams = [library.bind_current_stream(device) for library in _LIBRARY_INSTANCES.values()]
    other_streams = [stream for stream in streams if stream is not device]
    for stream in other_streams:
        stream.synchronize()
    return bool(other_streams) or Jax in _LIBRARY_INSTANCES
