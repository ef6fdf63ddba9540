"""Looks up devices by name. Matrices, plans and Vectors all use their device's default stream."""

import functools
from typing import Protocol, TypeAlias

from . import _core


class SupportsDeviceName(Protocol):
    """An object whose str() is a device name: a str, a DeviceInfo or a torch.device."""

    def __str__(self) -> str: ...


DeviceLike: TypeAlias = str | SupportsDeviceName

CPU = _core.Device("cpu")


@functools.cache
def _find_device_by_name(name: str) -> _core.Device:
    device = _core.Device(name)
    # "cuda" and "cuda:0" must be one object, so that devices compare with `is`.
    return CPU if device.name == "cpu" else device if device.name == name else _find_device_by_name(device.name)


def find_device(device: DeviceLike) -> _core.Device:
    return _find_device_by_name(str(device))


def synchronize(device: DeviceLike) -> None:
    """Waits for all work on the device's default stream, which includes products with Vectors.

    Products with other libraries' arrays run on those libraries' current streams.
    """
    find_device(device).synchronize()


def release_cached_memory(device: DeviceLike) -> None:
    """Returns the free blocks of the device's memory pool to the driver."""
    find_device(device).release_cached_memory()
