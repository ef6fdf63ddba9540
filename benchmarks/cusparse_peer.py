"""cuSPARSE's product in each of its formats and algorithms, preprocessed. It needs CuPy and a GPU."""

import ctypes as C
import math
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import cupy as cp
import cupyx.cusparse  # noqa: F401 (importing it loads libcusparse from the path that CuPy found)
import numpy as np
from cupy import cublas

lib = C.CDLL("libcusparse.so.12")
I32, I64 = 2, C.c_int64
REAL_TYPES: dict[Any, tuple[int, Any]] = {np.dtype("float32"): (0, C.c_float), np.dtype("float64"): (1, C.c_double)}


def call(name: str, *args: Any) -> None:
    pointers = [C.c_void_p(a.data.ptr) if isinstance(a, cp.ndarray) else a for a in args]
    if status := getattr(lib, "cusparse" + name)(*pointers):
        raise RuntimeError(f"cusparse{name}: status {status}")


def create_handle(name: str, *args: Any) -> C.c_void_p:
    handle = C.c_void_p()
    call("Create" + name, C.byref(handle), *args)
    return handle


HANDLE = create_handle("")


class Formats:
    """A SciPy CSR matrix on the GPU, in each format that cuSPARSE multiplies."""

    def __init__(self, a: Any, dtype: Any) -> None:
        self.shape, self.nnz = a.shape, a.nnz
        self.type = REAL_TYPES[dtype][0]
        self.ptr, self.col = cp.asarray(a.indptr, "int32"), cp.asarray(a.indices, "int32")
        self.val = cp.asarray(a.data).astype(dtype)
        self.row = (cp.searchsorted(self.ptr, cp.arange(a.nnz, dtype="int32"), "right") - 1).astype("int32")
        self.dims = I64(a.shape[0]), I64(a.shape[1]), I64(a.nnz)

    def create_csr(self) -> C.c_void_p:
        return create_handle("Csr", *self.dims, self.ptr, self.col, self.val, I32, I32, 0, self.type)

    def create_coo(self) -> C.c_void_p:
        return create_handle("Coo", *self.dims, self.row, self.col, self.val, I32, 0, self.type)

    def create_sliced_ell(self) -> C.c_void_p | None:
        """Returns None if padding would more than double the number of stored entries."""
        length = cp.pad(cp.diff(self.ptr), (0, -self.shape[0] % 32))
        offset = cp.pad(cp.cumsum(length.reshape(-1, 32).max(1).astype("int64") * 32), (1, 0))
        size = int(offset[-1])
        if size > 2 * self.nnz:
            return None
        slot = offset[self.row // 32] + (cp.arange(self.nnz) - self.ptr[self.row]) * 32 + self.row % 32
        col, val = cp.full(size, -1, "int32"), cp.zeros(size, self.val.dtype)
        col[slot], val[slot] = self.col, self.val
        self.ell = offset.astype("int32"), col, val
        return create_handle("SlicedEll", *self.dims, I64(size), I64(32), *self.ell, I32, I32, 0, self.type)

    def create_bsr(self, size: int = 3) -> C.c_void_p | None:
        """Returns None unless the matrix consists of full `size` x `size` blocks."""
        block_starts = cp.nonzero((self.row % size == 0) & (self.col % size == 0))[0]
        if self.shape[0] % size or self.shape[1] % size or block_starts.size * size**2 != self.nnz:
            return None
        length = cp.diff(self.ptr)[self.row[block_starts]]
        cells = cp.stack([block_starts + i * length + j for i in range(size) for j in range(size)], 1)
        if not (cells.max() < self.nnz and (self.col[cells] // size == self.col[block_starts, None] // size).all()):
            return None
        self.blocks = self.ptr[::size] // size**2, self.col[block_starts] // size, self.val[cells]
        dims = self.shape[0] // size, self.shape[1] // size, block_starts.size, size, size
        return create_handle("Bsr", *map(I64, dims), *self.blocks, I32, I32, 0, self.type, 2)

    def generate_spmm_variants(self, x: Any, y: Any) -> Iterator[tuple[str, Callable[[], object]]]:
        """Yields each SpMM variant, with row-major operands as the cuSPARSE documentation recommends."""
        for name, matrix, algorithm in (
            ("csr 1", self.create_csr(), 4),
            ("csr 2", self.create_csr(), 6),
            ("csr 3", self.create_csr(), 12),
            ("coo 4", self.create_coo(), 5),
        ):
            yield name, prepare_matrix_product("SpMM", 0, matrix, create_row_major(x), create_row_major(y), algorithm)

    def prepare_sddmm(self, u: Any, v: Any) -> Callable[[], Any]:
        out = cp.zeros_like(self.val)
        matrix = create_handle("Csr", *self.dims, self.ptr, self.col, out, I32, I32, 0, self.type)
        run = prepare_matrix_product("SDDMM", 1, create_row_major(u), create_row_major(v), matrix, 0)
        return lambda: (run(), out)[1]


def create_row_major(x: Any) -> C.c_void_p:
    return create_handle("DnMat", I64(x.shape[0]), I64(x.shape[1]), I64(x.shape[1]), x, REAL_TYPES[x.dtype][0], 2)


def prepare_matrix_product(
    name: str, transposes_second: int, first: Any, second: Any, result: Any, algorithm: int
) -> Callable[[], object]:
    """Preprocesses the float32 routine `name` (SpMM or SDDMM), and returns a function that runs it."""
    args = (
        HANDLE,
        0,
        transposes_second,
        C.byref(C.c_float(1)),
        first,
        second,
        C.byref(C.c_float(0)),
        result,
        0,
        algorithm,
    )
    size = C.c_size_t()
    call(name + "_bufferSize", *args, C.byref(size))
    buffer = cp.empty(size.value + 16, "uint8")
    call(name + "_preprocess", *args, buffer)
    return lambda: call(name, *args, buffer)


def prepare_spmv(
    matrix: C.c_void_p, x: Any, y: Any, transposed: bool, algorithm: int, beta: int = 0
) -> Callable[[], object]:
    """Preprocesses y = A x + beta y, and returns a function that runs it. The caller keeps the arrays alive."""
    data_type, scalar = REAL_TYPES[x.dtype]
    x_vector, y_vector = (create_handle("DnVec", I64(v.size), v, data_type) for v in (x, y))
    args = (
        HANDLE,
        int(transposed),
        C.byref(scalar(1)),
        matrix,
        x_vector,
        C.byref(scalar(beta)),
        y_vector,
        data_type,
        algorithm,
    )
    size = C.c_size_t()
    call("SpMV_bufferSize", *args, C.byref(size))
    buffer = cp.empty(size.value + 16, "uint8")
    lib.cusparseSpMV_preprocess(*args, C.c_void_p(buffer.data.ptr))  # Not all formats support preprocessing.
    call("SpMV", *args, buffer)
    return lambda: lib.cusparseSpMV(*args, C.c_void_p(buffer.data.ptr))


def generate_spmv_variants(a: Any, x: Any, y: Any, transposed: bool) -> Iterator[tuple[str, Callable[[], object]]]:
    formats = Formats(a, x.dtype)
    variants = [("csr 1", formats.create_csr, 2), ("coo", formats.create_coo, 1)]
    untransposed_variants = [
        ("csr 2", formats.create_csr, 3),
        ("sliced ell", formats.create_sliced_ell, 5),
        ("bsr", formats.create_bsr, 6),
    ]
    for name, create_matrix, algorithm in variants if transposed else [*variants, *untransposed_variants]:
        if (matrix := create_matrix()) is not None:
            yield name, prepare_spmv(matrix, x, y, transposed, algorithm)


class CeresCgnr:
    """CGNR with the cuSPARSE and cuBLAS calls that Ceres makes, including its four scalar readbacks per iteration."""

    def __init__(self, jacobian: Any, preconditioner: Any, damping: Any) -> None:
        self.formats = Formats(jacobian, damping.dtype), Formats(preconditioner, damping.dtype)
        self.damping, self.jacobian_product = damping, cp.zeros(jacobian.shape[0])
        self.r, self.z, self.p, self.rhs_plus_residual = (cp.zeros_like(damping) for _ in range(4))
        self.forward = prepare_spmv(self.formats[0].create_csr(), self.p, self.jacobian_product, False, 0, 1)
        self.backward = prepare_spmv(self.formats[0].create_csr(), self.jacobian_product, self.z, True, 0, 1)
        self.precondition = prepare_spmv(self.formats[1].create_csr(), self.r, self.z, False, 0, 1)
        self.damp = cp.ElementwiseKernel("T d, T x", "T y", "y += d * d * x")

    def solve(self, rhs: Any, iterations: int) -> Any:
        r, z, p, x, rho = self.r, self.z, self.p, cp.zeros_like(rhs), math.inf
        r[:] = rhs
        scalar = np.zeros(())
        for _ in range(iterations):
            z.fill(0)
            self.precondition()
            last_rho, rho = rho, float(cublas.dot(r, z, scalar))
            cublas.scal(rho / last_rho, p)
            cublas.axpy(1, z, p)
            z.fill(0)
            self.jacobian_product.fill(0)
            self.forward()
            self.backward()
            self.damp(self.damping, p, z)
            alpha = rho / float(cublas.dot(p, z, scalar))
            cublas.axpy(alpha, p, x)
            cublas.axpy(-alpha, z, r)
            cp.add(rhs, r, out=self.rhs_plus_residual)
            cublas.dot(x, self.rhs_plus_residual, scalar)
            cublas.nrm2(r, scalar)
        return x


class PageRank:
    """Power iteration on a stored transpose, with CSR algorithm 1, cuBLAS and two scalar readbacks per iteration."""

    def __init__(self, a: Any) -> None:
        self.formats, row_sums = Formats(a.T.tocsr(), np.dtype("float64")), cp.asarray(a.sum(1))
        self.row_scales = cp.where(row_sums > 0, 0.85 / row_sums, 0)
        self.contributions, self.inflow = cp.zeros_like(row_sums), cp.zeros_like(row_sums)
        self.product = prepare_spmv(self.formats.create_csr(), self.contributions, self.inflow, False, 2)
        self.update_scores = cp.ElementwiseKernel(
            "T inflow, T teleport", "T score, T delta", "delta = inflow + teleport - score; score = inflow + teleport"
        )

    def run(self, tolerance: float) -> tuple[Any, int]:
        """Returns the scores and the iteration count."""
        n, scalar = self.contributions.size, np.zeros(())
        scores, iterations, change = cp.full(n, 1 / n), 0, math.inf
        while change >= tolerance:
            cp.multiply(scores, self.row_scales, out=self.contributions)
            self.product()
            self.update_scores(
                self.inflow, (1 - float(cublas.asum(self.inflow, scalar))) / n, scores, self.contributions
            )
            change, iterations = float(cublas.asum(self.contributions, scalar)), iterations + 1
        return scores, iterations


class Conversions(Formats):
    """Outputs and buffers are allocated once, outside the timing."""

    def __init__(self, a: Any, ids: Any) -> None:
        super().__init__(a, a.dtype)
        self.ids = ids
        self.offsets = cp.empty(max(a.shape) + 1, "int32")
        self.output_indices, self.sorted_columns, self.sort_keys, self.order = (
            cp.empty(a.nnz, "int32") for _ in range(4)
        )
        self.values = cp.empty_like(self.val)
        self.int64_buffer = cp.empty(a.nnz + a.shape[0], "int64")
        numeric, base, algorithm = 1, 0, 1
        inputs, outputs = (self.val, self.ptr, self.col), (self.values, self.offsets, self.output_indices)
        self.transpose_arguments = (HANDLE, *a.shape, a.nnz, *inputs, *outputs, self.type, numeric, base, algorithm)
        self.sort_arguments = (HANDLE, a.nnz, a.shape[1], a.nnz, self.sort_keys, self.sorted_columns)
        sizes = C.c_size_t(), C.c_size_t()
        call("Csr2cscEx2_bufferSize", *self.transpose_arguments, C.byref(sizes[0]))
        call("Xcoosort_bufferSizeExt", *self.sort_arguments, C.byref(sizes[1]))
        self.buffer = cp.empty(max(size.value for size in sizes), "uint8")

    def to_coo(self) -> Any:
        call("Xcsr2coo", HANDLE, self.ptr, self.nnz, self.shape[0], self.output_indices, 0)
        return self.output_indices

    def write_int64_coo_bytes(self) -> None:
        """A lower bound for 64-bit CSR to COO, which cuSPARSE lacks: writes as many bytes as that reads and writes."""
        self.int64_buffer.data.memset_async(0x55, self.int64_buffer.nbytes)

    def to_csr(self) -> Any:
        call("Xcoo2csr", HANDLE, self.row, self.nnz, self.shape[0], self.offsets, 0)
        return self.offsets[: self.shape[0] + 1]

    def transpose(self) -> SimpleNamespace:
        call("Csr2cscEx2", *self.transpose_arguments, self.buffer)
        return SimpleNamespace(indptr=self.offsets[: self.shape[1] + 1], indices=self.output_indices, data=self.values)

    def sort_by_id(self) -> SimpleNamespace:
        """Uses cuSPARSE's in-place COO sort by row, with the ids passed as the row indices."""
        self.sort_keys[:], self.sorted_columns[:] = self.ids, self.col
        call("CreateIdentityPermutation", HANDLE, self.nnz, self.order)
        call("XcoosortByRow", *self.sort_arguments, self.order, self.buffer)
        return SimpleNamespace(row=self.to_coo()[self.order], col=self.sorted_columns, data=self.val[self.order])
