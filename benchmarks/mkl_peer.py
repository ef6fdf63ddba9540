"""Intel MKL's CSR products, plain and optimized. It needs the pip package mkl, or MKL on the library path."""

import ctypes as C
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

# MKL then shares Sparsa's OpenMP threads. With two pools, each one's idle threads would spin against the other's.
os.environ.setdefault("MKL_THREADING_LAYER", "GNU")
C.CDLL("libgomp.so.1", C.RTLD_GLOBAL)
lib = C.CDLL(str(next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"), "libmkl_rt.so")))

NON_TRANSPOSE, TRANSPOSE, GENERAL, ROW_MAJOR = 10, 11, 20, 101
Variants = Iterator[tuple[str, Callable[[], object]]]


class MatrixDescriptor(C.Structure):
    _fields_ = (("type", C.c_int), ("mode", C.c_int), ("diag", C.c_int))


def call(name: str, *args: Any) -> None:
    pointers = [C.c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in args]
    if status := getattr(lib, "mkl_sparse_" + name)(*pointers):
        raise RuntimeError(f"mkl_sparse_{name}: status {status}")


def generate_variants(a: Any, dtype: Any, run: Callable[..., None], set_hint: Callable[[C.c_void_p], None]) -> Variants:
    """Yields the plain and the optimized product. `run` takes the precision prefix, the scalar type and the handle."""
    prefix, scalar = ("d", C.c_double) if dtype == np.float64 else ("s", C.c_float)
    offsets, columns, values = np.asarray(a.indptr, "int32"), np.asarray(a.indices, "int32"), np.asarray(a.data, dtype)
    handle = C.c_void_p()
    call(prefix + "_create_csr", C.byref(handle), 0, *a.shape, offsets, offsets[1:], columns, values)
    yield "csr", lambda: run(prefix, scalar, handle)
    set_hint(handle)
    call("optimize", handle)
    yield "optimised", lambda: run(prefix, scalar, handle)
    call("destroy", handle)


def generate_spmv_variants(a: Any, x: Any, y: Any, transposed: bool) -> Variants:
    general, operation = MatrixDescriptor(GENERAL), TRANSPOSE if transposed else NON_TRANSPOSE

    def run(prefix: str, scalar: Any, handle: C.c_void_p) -> None:
        call(prefix + "_mv", operation, scalar(1), handle, general, x, scalar(0), y)

    return generate_variants(a, x.dtype, run, lambda handle: call("set_mv_hint", handle, operation, general, 100_000))


def generate_spmm_variants(a: Any, x: Any, y: Any) -> Variants:
    general, width = MatrixDescriptor(GENERAL), x.shape[1]

    def run(prefix: str, scalar: Any, handle: C.c_void_p) -> None:
        call(prefix + "_mm", NON_TRANSPOSE, scalar(1), handle, general, ROW_MAJOR, x, width, width, scalar(0), y, width)

    def set_hint(handle: C.c_void_p) -> None:
        call("set_mm_hint", handle, NON_TRANSPOSE, general, ROW_MAJOR, width, 100_000)

    return generate_variants(a, x.dtype, run, set_hint)
