"""The graph algorithms on SuiteSparse:GraphBLAS, after LAGraph, through the C interface of suitesparse-graphblas."""

from typing import Any

import numpy as np
import suitesparse_graphblas
from suitesparse_graphblas import ffi, lib

suitesparse_graphblas.initialize(blocking=False)
ALL = lib.GrB_ALL
C_TYPES = {"uint64": "GrB_Index[]", "float64": "double[]"}


def call(name: str, *arguments: Any) -> None:
    def to_c(argument: Any) -> Any:
        if isinstance(argument, np.ndarray):
            return ffi.from_buffer(C_TYPES[argument.dtype.name], argument)
        return ffi.NULL if argument is None else argument.handle[0] if isinstance(argument, Object) else argument

    if status := getattr(lib, name)(*map(to_c, arguments)):
        raise RuntimeError(f"{name}: status {status}")


def call_for_scalar(name: str, c_type: str, *arguments: Any) -> Any:
    """Calls a function that returns a scalar through its first argument."""
    result = ffi.new(f"{c_type}*")
    call(name, result, *arguments)
    return result[0]


class Object:
    def __init__(self, kind: str, constructor: str, *arguments: Any) -> None:
        self.handle = ffi.gc(ffi.new(f"GrB_{kind}*"), getattr(lib, f"GrB_{kind}_free"))
        call(f"GrB_{kind}_{constructor}", self.handle, *arguments)


class Graph:
    """A graph with its transpose, degrees and row sums, all computed outside the timing."""

    def __init__(self, a: Any) -> None:
        self.n, self.is_pattern = a.shape[0], bool((a.data == 1).all())
        self.adjacency, self.transpose = self.import_matrix(a), self.import_matrix(a.T.tocsr())
        self.degrees, row_sums = np.diff(a.indptr), a.sum(1)
        self.bucket_width = 16 * a.data.mean()
        self.row_scales = self.create_vector(lib.GrB_FP64)
        row_scales = np.divide(0.85, row_sums, where=row_sums > 0, out=np.zeros(self.n))
        call("GrB_Vector_build_FP64", self.row_scales, np.arange(self.n, dtype="uint64"), row_scales, self.n, None)

    def import_matrix(self, a: Any) -> Object:
        arrays, sizes = (a.indptr.astype("uint64"), a.indices.astype("uint64"), a.data), (self.n + 1, a.nnz, a.nnz)
        imported = Object("Matrix", "import_FP64", lib.GrB_FP64, *a.shape, *arrays, *sizes, lib.GrB_CSR_FORMAT)
        matrix = self.create_matrix(lib.GrB_FP64)
        call(
            "GrB_Matrix_apply",
            matrix,
            None,
            None,
            lib.GxB_ONE_FP64 if self.is_pattern else lib.GrB_IDENTITY_FP64,
            imported,
            None,
        )
        for array in lib.GxB_COLINDEX_INTEGER_HINT, lib.GxB_OFFSET_INTEGER_HINT:
            call("GrB_Matrix_set_INT32", matrix, 32, array)
        call("GrB_Matrix_wait", matrix, lib.GrB_MATERIALIZE)
        return matrix

    def create_matrix(self, kind: Any) -> Object:
        return Object("Matrix", "new", kind, self.n, self.n)

    def create_vector(self, kind: Any, fill: float | None = None) -> Object:
        vector = Object("Vector", "new", kind, self.n)
        if fill is not None:
            self.assign(vector, None, fill)
        return vector

    def assign(self, vector: Object, accumulate: Any, number: float) -> None:
        call("GrB_Vector_assign_FP64", vector, None, accumulate, number, ALL, self.n, None)

    def to_numpy(self, vector: Object, fill: float) -> Any:
        call("GrB_Vector_assign_FP64", vector, vector, None, fill, ALL, self.n, lib.GrB_DESC_SC)
        elements = np.empty(self.n)
        call("GrB_Vector_extractTuples_FP64", None, elements, ffi.new("GrB_Index*", self.n), vector)
        return elements

    def bfs(self, source: int, pull_threshold: float) -> Any:
        """Uses the pull direction while the frontier holds more than the fraction `pull_threshold` of the vertices."""
        levels, frontier, level = self.create_vector(lib.GrB_INT32), self.create_vector(lib.GrB_BOOL), 0
        call("GrB_Vector_set_INT32", levels, lib.GxB_BITMAP, lib.GxB_SPARSITY_CONTROL)
        call("GrB_Vector_setElement_BOOL", frontier, True, source)
        while size := call_for_scalar("GrB_Vector_nvals", "GrB_Index", frontier):
            call("GrB_Vector_assign_INT32", levels, frontier, None, level, ALL, self.n, lib.GrB_DESC_S)
            use_pull = size > pull_threshold * self.n
            call(
                "GrB_Vector_set_INT32",
                frontier,
                lib.GxB_BITMAP if use_pull else lib.GxB_SPARSE,
                lib.GxB_SPARSITY_CONTROL,
            )
            operands = (self.transpose, frontier) if use_pull else (frontier, self.adjacency)
            call(
                "GrB_mxv" if use_pull else "GrB_vxm",
                frontier,
                levels,
                None,
                lib.GxB_ANY_PAIR_BOOL,
                *operands,
                lib.GrB_DESC_RSC,
            )
            level += 1
        return self.to_numpy(levels, -1)

    def sssp(self, source: int, pull_threshold: float) -> Any:
        """Like Sparsa's SSSP, settles all distances up to `bucket_limit` before it advances to the next bucket."""
        distances, frontier = self.create_vector(lib.GrB_FP64, np.inf), self.create_vector(lib.GrB_FP64)
        is_closer, min_plus, bucket_limit = (
            self.create_vector(lib.GrB_BOOL),
            lib.GrB_MIN_PLUS_SEMIRING_FP64,
            self.bucket_width,
        )
        for vector in distances, frontier:
            call("GrB_Vector_setElement_FP64", vector, 0, source)
        while bucket_limit < np.inf:
            while size := call_for_scalar("GrB_Vector_nvals", "GrB_Index", frontier):
                use_pull = size > pull_threshold * self.n
                operands = (self.transpose, frontier) if use_pull else (frontier, self.adjacency)
                call("GrB_mxv" if use_pull else "GrB_vxm", frontier, None, None, min_plus, *operands, None)
                call("GrB_Vector_eWiseMult_BinaryOp", is_closer, None, None, lib.GrB_LT_FP64, frontier, distances, None)
                call("GrB_Vector_assign", frontier, is_closer, None, frontier, ALL, self.n, lib.GrB_DESC_R)
                call("GrB_Vector_assign", distances, None, lib.GrB_MIN_FP64, frontier, ALL, self.n, None)
                call("GrB_Vector_select_FP64", frontier, None, None, lib.GrB_VALUELE_FP64, frontier, bucket_limit, None)
            call("GrB_Vector_select_FP64", frontier, None, None, lib.GrB_VALUEGT_FP64, distances, bucket_limit, None)
            call("GrB_Vector_select_FP64", frontier, None, None, lib.GrB_VALUELT_FP64, frontier, np.inf, None)
            bucket_limit = self.bucket_width + call_for_scalar(
                "GrB_Vector_reduce_FP64", "double", None, lib.GrB_MIN_MONOID_FP64, frontier, None
            )
        return self.to_numpy(distances, np.inf)

    def pagerank(self, tolerance: float) -> Any:
        scores, contributions, inflow = (self.create_vector(lib.GrB_FP64, 1 / self.n) for _ in range(3))
        semiring, change = lib.GxB_PLUS_SECOND_FP64 if self.is_pattern else lib.GrB_PLUS_TIMES_SEMIRING_FP64, 2.0

        def compute_sum(vector: Object) -> float:
            return float(
                call_for_scalar("GrB_Vector_reduce_FP64", "double", None, lib.GrB_PLUS_MONOID_FP64, vector, None)
            )

        while change >= tolerance:
            call(
                "GrB_Vector_eWiseMult_BinaryOp",
                contributions,
                None,
                None,
                lib.GrB_TIMES_FP64,
                scores,
                self.row_scales,
                None,
            )
            self.assign(inflow, None, 0)
            call("GrB_mxv", inflow, None, lib.GrB_PLUS_FP64, semiring, self.transpose, contributions, None)
            self.assign(inflow, lib.GrB_PLUS_FP64, (1 - compute_sum(inflow)) / self.n)
            call("GrB_Vector_assign", scores, None, lib.GrB_MINUS_FP64, inflow, ALL, self.n, None)
            call("GrB_Vector_apply", scores, None, None, lib.GrB_ABS_FP64, scores, None)
            change, scores, inflow = compute_sum(scores), inflow, scores
        return self.to_numpy(scores, 0)

    def count_triangles(self, use_dot_products: bool, sort_by_degree: bool) -> int:
        """Requires a symmetric graph, and so skips the symmetrization that Sparsa performs."""
        ones, upper, lower, paths = (self.create_matrix(kind) for kind in [lib.GrB_BOOL] * 3 + [lib.GrB_INT64])
        call("GrB_Matrix_apply", ones, None, None, lib.GxB_ONE_BOOL, self.adjacency, None)
        if sort_by_degree:
            order = np.argsort(self.degrees, kind="stable").astype("uint64")
            call("GrB_Matrix_extract", ones, None, None, ones, order, self.n, order, self.n, None)
        call("GrB_Matrix_select_INT64", upper, None, None, lib.GrB_TRIU, ones, 1, None)
        if use_dot_products:
            call("GrB_Matrix_select_INT64", lower, None, None, lib.GrB_TRIL, ones, -1, None)
            call("GrB_mxm", paths, lower, None, lib.GxB_PLUS_PAIR_INT64, lower, upper, lib.GrB_DESC_ST1)
        else:
            call("GrB_mxm", paths, upper, None, lib.GxB_PLUS_PAIR_INT64, upper, upper, lib.GrB_DESC_S)
        return int(call_for_scalar("GrB_Matrix_reduce_INT64", "int64_t", None, lib.GrB_PLUS_MONOID_INT64, paths, None))
