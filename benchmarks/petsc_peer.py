"""PETSc's MatMult, in its AIJ and SELL formats. It needs Debian's petsc-dev, and the MPI that mpi4py uses."""

import ctypes as C
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from mpi4py import MPI

lib = C.CDLL("libpetsc_real.so")
INITIAL_MATRIX, DETERMINE = 0, -1


def call(name: str, *args: Any) -> None:
    pointers = [C.c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in args]
    if status := getattr(lib, name)(*pointers):
        raise RuntimeError(f"{name}: status {status}")


def generate_spmv_variants(comm: MPI.Comm, rows: Any, x: Any, y: Any) -> Iterator[tuple[str, Callable[[], object]]]:
    """`rows` holds this rank's rows in canonical CSR. `x` and `y` are the local parts of the vectors."""
    call("PetscInitializeNoArguments")
    handle = C.c_void_p(comm.handle)
    aij, sell, petsc_x, petsc_y = (C.c_void_p() for _ in range(4))
    arrays = np.asarray(rows.indptr, "int32"), np.asarray(rows.indices, "int32"), np.asarray(rows.data, "float64")
    call("MatCreateMPIAIJWithArrays", handle, len(y), len(x), DETERMINE, DETERMINE, *arrays, C.byref(aij))
    for elements, vector in (x, petsc_x), (y, petsc_y):
        call("VecCreateMPIWithArray", handle, 1, len(elements), DETERMINE, elements, C.byref(vector))
    yield "aij", lambda: call("MatMult", aij, petsc_x, petsc_y)
    call("MatConvert", aij, b"mpisell", INITIAL_MATRIX, C.byref(sell))
    yield "sell", lambda: call("MatMult", sell, petsc_x, petsc_y)
    for kind, petsc_object in ("Mat", aij), ("Mat", sell), ("Vec", petsc_x), ("Vec", petsc_y):
        call(kind + "Destroy", C.byref(petsc_object))
