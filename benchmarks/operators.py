"""Masked assignment versus a copy, semirings versus the ordinary product, and A A versus cuSPARSE or SciPy.

    python benchmarks/operators.py [NAME...] [--device cuda] [--scale 1] [--seed 1]

A A takes mesh_scalar at a quarter of the scale. Every result is checked.
"""

import importlib
import math
import operator
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sparsa
from measure import ReferenceProduct, check_close, measure_microseconds
from yardstick import load_workloads, make_workload_parser, print_row

MIN_PLUS_SEMIRINGS = {
    "ready-made min-plus": sparsa.semirings.min_plus,
    "a user's min-plus": sparsa.Semiring(sparsa.minimum, lambda a, x: a + x, math.inf),
    "the same with an add of its own": sparsa.Semiring(lambda a, b: sparsa.select(a < b, a, b), sparsa.plus, math.inf),
}


class Benchmark:
    def __init__(self, device: str) -> None:
        self.device, self.synchronize = device, partial(sparsa.synchronize, device)
        self.xp = np if device == "cpu" else importlib.import_module("cupy")
        self.rng = np.random.default_rng(0)

    def print_result(self, operation: str, peer: str, peer_time: float, sparsa_time: float) -> None:
        print_row(operation, peer, f"{peer_time:.0f}", f"{sparsa_time:.0f}", f"{peer_time / sparsa_time:.2f}")

    def measure_assign(self, size: int) -> None:
        """The baseline is a copy that moves as many bytes: one read of the mask, and a read and a write of r."""
        mask_values = self.rng.integers(0, 2, size, "int8")
        for r_type, mask_type in ("int32", "int32"), ("float32", "bool"), ("float64", "bool"):
            r = sparsa.Vector.filled(size, 0, r_type, self.device)
            mask = sparsa.Vector(mask_values.astype(mask_type), self.device)
            sparsa.assign(r, 3, mask, op=sparsa.plus)
            check_close("assign", r.to_numpy(), 3 * mask_values, 0)
            source, target = (
                self.xp.ones(size * (2 * r.dtype.itemsize + mask.dtype.itemsize) // 2, "int8") for _ in range(2)
            )
            copy_time = measure_microseconds(partial(self.xp.copyto, target, source), self.synchronize)
            for name, op in ("adding", sparsa.plus), ("replacing", sparsa.ops.second):
                sparsa_time = measure_microseconds(partial(sparsa.assign, r, 3, mask, op=op), self.synchronize)
                self.print_result(
                    f"assign to {r_type}, {name}, dense {mask_type} mask", "a copy", copy_time, sparsa_time
                )
        times = []
        for length in 10_000, size:
            r = sparsa.Vector.filled(length, 0, "int32", self.device)
            mask = sparsa.Vector.sparse(length, np.arange(1000) * (length // 1000), True, device=self.device)
            times.append(measure_microseconds(partial(sparsa.assign, r, 3, mask), self.synchronize))
            assert sparsa.reduce(r) == 3000
        self.print_result("assign, sparse mask of 1000", "the same in 10⁴ elements", *times)

    def measure_semirings(self, name: str, a: Any) -> None:
        host_x = self.rng.random(a.shape[1])
        row_minima = np.where(
            np.diff(a.indptr) > 0, np.minimum.reduceat(np.append(a.data + host_x[a.indices], np.inf), a.indptr[:-1]), -9
        )
        x, y = self.xp.asarray(host_x), self.xp.empty(a.shape[0])
        A = sparsa.Matrix(a, self.device)
        for kind, matrix in ("no plan", A), ("planned", sparsa.plan(A)):
            plus_times_time = measure_microseconds(partial(sparsa.multiply, matrix, x, y), self.synchronize)
            ReferenceProduct(a, host_x, self.xp.asarray).check(name, y)
            for label, semiring in MIN_PLUS_SEMIRINGS.items():
                sparsa_time = measure_microseconds(
                    partial(sparsa.multiply, matrix, x, y, semiring=semiring), self.synchronize
                )
                check_close(label, self.xp.nan_to_num(y, posinf=-9), self.xp.asarray(row_minima), 0)
                self.print_result(f"{name}, {kind}, {label}", "the ordinary product", plus_times_time, sparsa_time)

    def measure_spgemm(self, a: Any) -> None:
        on_cpu = self.device == "cpu"
        for dtype in "float64", "float32":
            peer_matrix = (
                a.astype(dtype) if on_cpu else importlib.import_module("cupyx.scipy.sparse").csr_matrix(a.astype(dtype))
            )
            peer = partial(
                operator.matmul if on_cpu else importlib.import_module("cupyx.cusparse").spgemm,
                peer_matrix,
                peer_matrix,
            )
            A = sparsa.Matrix(a.astype(dtype), self.device)
            expected, actual = peer().sorted_indices(), (A @ A).to_scipy()
            check_close("A A", self.xp.asarray(actual.indices), expected.indices, 0)
            check_close("A A", self.xp.asarray(actual.data), expected.data, 1e-5)
            times = (measure_microseconds(run, self.synchronize, 3) for run in (peer, partial(sparsa.multiply, A, A)))
            self.print_result(f"A A, {dtype}", "SciPy" if on_cpu else "cuSPARSE", *times)


def main() -> None:
    args = make_workload_parser(__doc__, ["mesh_scalar", "social_weighted"]).parse_args()
    benchmark = Benchmark(args.device)
    print_row("job", "peer", "its µs", "Sparsa, µs", "ratio of speeds")
    print_row(*["---"] * 5)
    benchmark.measure_assign(round(2**27 * args.scale))
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache_directory = args.keep or Path(temporary_directory)
        for name, a in load_workloads(args.names, args.scale, args.seed, cache_directory):
            benchmark.measure_semirings(name, a)
        for _, a in load_workloads(["mesh_scalar"], args.scale / 4, args.seed, cache_directory):
            benchmark.measure_spgemm(a)


if __name__ == "__main__":
    main()
