"""Dense arrays and sparse or dense vectors in device memory."""

import operator
from collections.abc import Callable, Iterator
from functools import partial, partialmethod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._devices import CPU, DeviceLike, find_device
from ._expression import Lambda, to_python_number, trace, trace_monoid
from ._libraries import LIBRARY_BY_PACKAGE, ArrayLibrary, import_elements
from ._sources import import_indices
from ._types import DTYPE_BY_TYPE, ELEMENT_TYPE_BY_DTYPE, DType, to_element_type
from .ops import identity, logical_and, logical_or, maximum, minimum, plus, second

Self = TypeVar("Self", bound="DeviceArray")

DLPACK_CPU = 1


def _define_reduction(name: str, reduce_on_device: Callable[[Any], Any]) -> Callable[..., Any]:
    """Defines the reduction method `name` as NumPy has it. `np.sum(v)` and the like call it with NumPy's options."""

    def reduce(self: "DeviceArray", *arguments: Any, **options: Any) -> Any:
        if self.dtype.kind == "c" or any(option is not None for option in (*arguments, *options.values())):
            return getattr(self.to_numpy(), name)(*arguments, **options)
        return getattr(np.zeros(1, self.dtype), name)().dtype.type(reduce_on_device(self))

    reduce.__name__ = name
    reduce.__doc__ = (
        f"NumPy's `{name}` of all elements: on the device, or with options or complex values on a host copy."
    )
    return reduce


class DeviceArray:
    """A dense array on a device. `numpy.asarray` copies it, and any library's `from_dlpack` shares it."""

    __slots__ = ("_handle", "_shape")

    _handle: _core.Vector
    _shape: tuple[int, ...]

    @classmethod
    def _from_handle(cls: type[Self], vector: _core.Vector, shape: tuple[int, ...] | None = None) -> Self:
        wrapped = cls.__new__(cls)
        wrapped._handle = vector
        wrapped._shape = shape or (vector.size,)
        return wrapped

    @classmethod
    def _from_array(cls: type[Self], array: _core.Array, shape: tuple[int, ...] | None = None) -> Self:
        return cls._from_handle(_core.Vector(array, 0), shape)

    @property
    def _array(self) -> _core.Array:
        return self._handle.array()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> DType:
        return DTYPE_BY_TYPE[self._handle.type]

    @property
    def device(self) -> str:
        return self._handle.device.name

    def to_numpy(self) -> NDArray[Any]:
        """Returns a copy on the host."""
        result = np.empty(self._handle.size, self.dtype)
        _core.Array.view(result, CPU, True).assign(
            self._handle.to_dense().array() if self._handle.is_sparse else self._array
        )
        return result.reshape(self._shape)

    def __len__(self) -> int:
        return self._shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(
                "conversion to a NumPy array requires a copy, but copy=False; use from_dlpack to share memory"
            )
        return np.asarray(self.to_numpy(), dtype)

    def __dlpack__(
        self, *, stream: int | None = None, dl_device: Any = None, copy: bool | None = None, **options: Any
    ) -> Any:
        array = self._array
        array.device.synchronize()
        is_opencl = self.device.startswith("opencl")
        to_host = not array.on_host and (dl_device[0] == DLPACK_CPU if dl_device else is_opencl and bool(copy))
        if to_host and copy is False:
            raise BufferError(f"exporting an array from {self.device} to the CPU requires a copy, but copy=False")
        read_only = array.read_only and not copy
        # PyTorch and CuPy ignore DLPack's read-only flag, so they get a copy of a matrix's index arrays.
        if copy or to_host or (read_only and copy is None and not array.on_host and self.dtype.kind == "i"):
            array = array.copy(CPU if to_host else array.device)
        is_on_stream = stream is not None and stream > 0 and not array.on_host
        consumer = array.device.on_stream(stream or 0) if is_on_stream else array.device
        return array.export(self._shape, consumer, read_only).__dlpack__(dl_device=dl_device, **options)

    def __dlpack_device__(self) -> Any:
        return self._array.export(self._shape, self._array.device, False).__dlpack_device__()

    def _compare(self: Self, other: Any, comparison: Lambda) -> Self:
        """Compares element-wise with a scalar or an array, as NumPy does."""
        if np.ndim(other) == 0:
            result = _core.map(trace(lambda element: comparison(element, other), 1), [self._handle])
        else:
            if not isinstance(other, DeviceArray):
                other = Vector(other if self.ndim == 1 else np.broadcast_to(other, self._shape).ravel(), self.device)
            elif other.shape != self._shape:
                raise _core.InvalidArgument(f"cannot compare arrays of shapes {self._shape} and {other.shape}")
            result = _core.map(trace(comparison, 2), [self._handle, other._handle])
        return self._from_handle(result, self._shape)

    __eq__, __ne__ = partialmethod(_compare, comparison=operator.eq), partialmethod(_compare, comparison=operator.ne)
    __lt__, __le__ = partialmethod(_compare, comparison=operator.lt), partialmethod(_compare, comparison=operator.le)
    __gt__, __ge__ = partialmethod(_compare, comparison=operator.gt), partialmethod(_compare, comparison=operator.ge)

    def __bool__(self) -> bool:
        raise ValueError(f"a {type(self).__name__} is neither true nor false; use any(), all() or len")

    def _reduce(self, add: Lambda, transform: Lambda = identity) -> Any:
        if self._handle.size == 0 and add in (maximum, minimum):
            raise _core.InvalidArgument("an empty array has no maximum or minimum")
        return _core.reduce(trace(transform, 1), [self._handle], trace_monoid(add, None))

    def _find_first(self, value: Any) -> int:
        """Returns the first index whose element equals `value` or is NaN. If any element is NaN, so is `value`."""
        is_match = trace(lambda element: (element == value) | (element != element), 1)
        matches = Vector._from_array(_core.map(is_match, [self._handle]).array())
        return int(matches.entries()[0][0])

    sum = _define_reduction("sum", lambda self: self._reduce(plus))
    max = _define_reduction("max", lambda self: self._reduce(maximum))
    min = _define_reduction("min", lambda self: self._reduce(minimum))
    all = _define_reduction("all", lambda self: self._reduce(logical_and, lambda element: element != 0))
    any = _define_reduction("any", lambda self: self._reduce(logical_or, lambda element: element != 0))
    argmax = _define_reduction("argmax", lambda self: self._find_first(self._reduce(maximum)))
    argmin = _define_reduction("argmin", lambda self: self._find_first(self._reduce(minimum)))

    def __repr__(self) -> str:
        return f"<sparsa.{type(self).__name__}: {' x '.join(map(str, self.shape))} of {self.dtype} on {self.device}>"


class Vector(DeviceArray):
    """A vector on any device. Its entries are the elements that differ from the fill value.

    Storage is dense or sparse (a list of entries), and operations switch between the two. The storage affects their
    cost, but never their result.

    Args:
        array: A one-dimensional array or a Vector, which is copied.
        device: The device of the copy, by default that of `array`.
        fill: The fill value, by default that of a Vector, or 0 for an array.
    """

    __slots__ = ()

    def __init__(self, array: Any, device: DeviceLike | None = None, *, fill: complex | None = None) -> None:
        if isinstance(array, Vector) and fill is None:
            self._handle = array._handle.copy(find_device(device or array.device))
        else:
            source = import_elements(array)
            elements = source.copy(source.device if device is None else find_device(device))
            self._handle = _core.Vector(elements, to_python_number(fill or 0, "fill"))
        self._shape = (self._handle.size,)

    @classmethod
    def sparse(
        cls,
        size: int,
        indices: Any,
        values: Any,
        fill: float = 0,
        device: DeviceLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> "Vector":
        """Creates a sparse vector from copies of `indices` and `values`.

        Args:
            size: The number of elements.
            indices: The indices of the entries, in any order and without duplicates.
            values: A value for each index, or one number for all.
            fill: The value of all other elements.
            device: The device of the vector, by default that of `values`.
            dtype: The element type. For a list or a number, the default also represents `fill`.
        """
        fill, index_array = to_python_number(fill, "fill"), import_indices(indices)
        if dtype is not None or isinstance(values, list | tuple | int | float | np.generic):
            values = convert_list(values, fill, dtype)
            values = np.broadcast_to(values, index_array.size) if values.ndim == 0 else values
        elements = import_elements(values)
        elements = elements if device is None else elements.to(find_device(device))
        return cls._from_handle(_core.Vector.sparse(operator.index(size), index_array, elements, fill))

    @classmethod
    def filled(cls, size: int, fill: float, dtype: DTypeLike | None = None, device: DeviceLike = "cpu") -> "Vector":
        """Creates a dense vector whose elements all equal `fill`. `dtype` defaults to NumPy's type for `fill`."""
        element_type = to_element_type(np.asarray(fill).dtype if dtype is None else dtype)
        return cls._from_handle(
            _core.Vector.filled(operator.index(size), to_python_number(fill, "fill"), element_type, find_device(device))
        )

    @property
    def fill(self) -> Any:
        return self._handle.fill

    @property
    def is_sparse(self) -> bool:
        """Whether the current storage is sparse. Sharing the memory, or an ordinary product, makes it dense."""
        return self._handle.is_sparse

    def entries(self) -> tuple[Any, Any]:
        """Returns copies of the ascending indices and the values of the elements that differ from the fill value.

        Both are NumPy arrays on the CPU, and Vectors on other devices.
        """
        indices, values = self._handle.entries()
        return export_array(indices), export_array(values)

    def filter(self, where: Lambda) -> "Vector":
        """Returns a sparse vector of the entries for which `where(value)` is true, with the same fill value."""
        return self._from_handle(_core.filter(self._handle, trace(where, 1)))

    def to_dense(self) -> "Vector":
        """Returns a copy with dense storage."""
        return self._from_handle(self._handle.to_dense())

    def to_sparse(self) -> "Vector":
        """Returns a copy with sparse storage."""
        return self._from_handle(self._handle.to_sparse())

    def _normalize_index(self, index: int) -> int:
        index = operator.index(index)
        if not -len(self) <= index < len(self):
            raise IndexError(f"index {index} is out of range for a vector of {len(self)} elements")
        return index % len(self)

    def __getitem__(self, index: int) -> Any:
        return self._handle.get_element(self._normalize_index(index))

    def __setitem__(self, index: int, value: float) -> None:
        one_hot_mask = _core.Vector.single(
            len(self), self._normalize_index(index), True, False, _core.Type.boolean, self._handle.device
        )
        _core.assign(
            self._handle,
            to_python_number(value, "value"),
            _core.Mask(one_hot_mask, trace(identity, 1)),
            trace(second, 2),
        )

    def __copy__(self) -> "Vector":
        return Vector(self)

    def __deepcopy__(self, memo: Any) -> "Vector":
        return Vector(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_sparse:
            return Vector.sparse, (len(self), *Vector(self, "cpu").entries(), self.fill, self.device)
        return partial(Vector, fill=self.fill), (self.to_numpy(), self.device)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_numpy())


def convert_list(values: Any, fill: float, dtype: DTypeLike | None) -> NDArray[Any]:
    """Converts a list or a number to an array of `dtype`, by default of a dtype that also represents `fill`."""
    original = np.asarray(values)
    if dtype is None:
        return (
            original.astype(np.result_type(original, fill)) if fill and not isinstance(values, np.generic) else original
        )
    converted = np.asarray(values, dtype)
    if converted.dtype.kind in "biu" and (converted != original).any():
        raise _core.InvalidArgument(f"values has elements that {converted.dtype} cannot represent exactly")
    return converted


class SparsaArrays(ArrayLibrary):
    """The adapter for DeviceArray and Vector."""

    name = "Sparsa"
    reorders_in_place = False

    def prepare_array(self, array: Any) -> Any:
        if not isinstance(array, DeviceArray):
            raise TypeError(f"expected a dense array, got {type(array).__name__}")
        return array

    def get_device(self, array: Any) -> _core.Device:
        return find_device(array.device)

    def astype(self, array: Any, dtype: DType) -> Any:
        return Vector._from_array(array._array.astype(ELEMENT_TYPE_BY_DTYPE[dtype]))

    def flatten(self, array: Any) -> Any:
        return Vector._from_array(array._array)

    def reshape(self, flat: Any, shape: tuple[int, ...]) -> Any:
        return flat if len(shape) == 1 else DeviceArray._from_handle(flat._handle, shape)

    def is_row_major(self, array: Any) -> bool:
        return True

    def share_buffer(self, array: Any) -> Any:
        if array.ndim != 1:
            raise _core.InvalidArgument(f"the array has {array.ndim} dimensions, expected 1")
        return array._array

    def view_as_dense_matrix(
        self, array: Any, shape: tuple[int, int], device: _core.Device, writable: bool
    ) -> _core.DenseMatrix:
        return _core.DenseMatrix.row_major(array._array.to(device), shape)

    def allocate(self, prototype: Any, size: int, dtype: DType) -> Any:
        return Vector._from_array(
            _core.Array.uninitialized(ELEMENT_TYPE_BY_DTYPE[dtype], size, prototype._array.device)
        )

    def check_output(self, out: Any) -> None:
        self.prepare_array(out)


LIBRARY_BY_PACKAGE["sparsa"] = SparsaArrays


def export_array(
    array: _core.Array, shape: tuple[int, ...] | None = None, *, read_only: bool = False, fill: float = 0
) -> Any:
    """Wraps `array` without a copy: as a NumPy array on the CPU, else as a Vector or, with `shape`, a DeviceArray."""
    array = array.as_read_only() if read_only else array
    if not array.on_host:
        return (DeviceArray if shape else Vector)._from_handle(_core.Vector(array, fill), shape)
    return np.from_dlpack(array.export(shape or (array.size,), CPU, array.read_only))
