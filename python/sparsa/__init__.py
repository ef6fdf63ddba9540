"""Sparse linear algebra for CUDA, OpenCL and the CPU."""

import importlib
from types import ModuleType

from . import blocks, graph, ops, preconditioners, semirings, solve
from ._blocks import BlockMatrix, CsrView
from ._core import DeviceError, DeviceInfo, Error, FileError, InvalidArgument, OutOfMemory, devices
from ._core import version as __version__
from ._dense import sddmm, spmm
from ._devices import release_cached_memory, synchronize
from ._distributed import DistributedMatrix, local_device, together
from ._files import read, read_vector, write
from ._masked import Changes, ascending_order, assign, count, intersection, kronecker, map, reduce, union, update
from ._matrix import Matrix
from ._operator import Operator, multiply
from ._operator_matrix import OperatorMatrix
from ._plan import Plan, plan
from ._vector import DeviceArray, Vector
from .ops import cast, maximum, minimum, plus, select, times
from .semirings import Semiring

__all__ = [
    "BlockMatrix",
    "Changes",
    "CsrView",
    "DeviceArray",
    "DeviceError",
    "DeviceInfo",
    "DistributedMatrix",
    "Error",
    "FileError",
    "InvalidArgument",
    "Matrix",
    "Operator",
    "OperatorMatrix",
    "OutOfMemory",
    "Plan",
    "Semiring",
    "Vector",
    "__version__",
    "ascending_order",
    "assign",
    "blocks",
    "cast",
    "count",
    "devices",
    "graph",
    "intersection",
    "kronecker",
    "local_device",
    "map",
    "maximum",
    "minimum",
    "multiply",
    "ops",
    "plan",
    "plus",
    "preconditioners",
    "read",
    "read_vector",
    "reduce",
    "release_cached_memory",
    "sddmm",
    "select",
    "semirings",
    "solve",
    "spmm",
    "synchronize",
    "times",
    "together",
    "union",
    "update",
    "write",
]


def __getattr__(name: str) -> ModuleType:
    """Imports `sparsa.torch`, and with it PyTorch, on first access."""
    if name != "torch":
        raise AttributeError(f"module 'sparsa' has no attribute {name!r}")
    return importlib.import_module("sparsa.torch")
