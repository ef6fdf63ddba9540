"""Keeps the buffer behind a NumPy array allocated. By itself, NumPy lets `mmap.close` or `resize` free that buffer."""

import mmap
import weakref
from typing import Any

import numpy as np

from . import _core


class _LockedView(np.ndarray[Any, Any]):
    """A view that keeps the result of `lock_buffer` alive."""

    lock: object


def lock_buffer(array: Any) -> object:
    """Returns an object that, while it is alive, makes the owner of the array's buffer reject closing and resizing.

    Raises InvalidArgument if the buffer is already closed or resized.
    """
    # Find the owner. The chain of bases may include a memoryview, or the proxy object that as_strided creates.
    base = array
    while (owner := base.obj if isinstance(base, memoryview) else getattr(base, "base", None)) is not None:
        base = owner
        array = base if isinstance(base, np.ndarray) else array
    if not isinstance(base, mmap.mmap | bytearray):
        return weakref.ref(array)  # ndarray.resize rejects a weakly referenced array, even with refcheck=False.
    try:  # An exported buffer blocks close() and resize(). The constructor checks that `array` is within its bounds.
        buffer = np.frombuffer(base, np.uint8)
        return np.ndarray(array.shape, array.dtype, buffer, array.ctypes.data - buffer.ctypes.data, array.strides)
    except (ValueError, TypeError):
        raise _core.InvalidArgument(f"the array's {type(base).__name__} has been closed or resized") from None


def make_locked_view(array: Any) -> Any:
    """Returns a view of `array` that holds a `lock_buffer` lock for as long as the core keeps the view."""
    view = array.view(_LockedView)
    view.lock = lock_buffer(array)
    return view
