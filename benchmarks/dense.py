"""SpMM and SDDMM in float32, versus the best of cuSPARSE, or on the CPU of MKL and PyTorch, in one run.

    python benchmarks/dense.py [NAME...] [--device cuda] [--scale 1] [--seed 1] [--widths 4 16 64 128]

It prints Markdown tables, and checks both sides' results on a sample of the rows or entries.
"""

import importlib
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sparsa
import workloads
from measure import ReferenceProduct, check_close, measure_microseconds
from yardstick import load_workloads, make_workload_parser, print_row

Variants = Iterator[tuple[str, Callable[[], object]]]


def to_torch_csr(a: Any, device: str) -> Any:
    torch = importlib.import_module("torch")
    return torch.sparse_csr_tensor(a.indptr, a.indices, a.data, a.shape, device=device, check_invariants=False)


class HostPeers:
    def __init__(self, a: Any, _dtype: Any) -> None:
        self.a, self.torch, self.tensor = a, importlib.import_module("torch"), to_torch_csr(a, "cpu")

    def generate_spmm_variants(self, x: Any, y: Any) -> Variants:
        yield from importlib.import_module("mkl_peer").generate_spmm_variants(self.a, x, y)
        operand, out = self.torch.from_numpy(x), self.torch.from_numpy(y)
        yield "PyTorch", lambda: self.torch.addmm(out, self.tensor, operand, beta=0, out=out)

    def prepare_sddmm(self, u: Any, v: Any) -> Callable[[], Any]:
        left, right = self.torch.from_numpy(u), self.torch.from_numpy(v).T
        return lambda: self.torch.sparse.sampled_addmm(self.tensor, left, right, beta=0).values().numpy()


class Benchmark:
    def __init__(self, a: Any, device: str) -> None:
        self.a, self.A, self.synchronize = a, sparsa.Matrix(a, device), partial(sparsa.synchronize, device)
        self.xp = np if device == "cpu" else importlib.import_module("cupy")
        self.peer = (HostPeers if device == "cpu" else importlib.import_module("cusparse_peer").Formats)(a, a.dtype)
        self.rng = np.random.default_rng(0)

    def make_random(self, rows: int, width: int) -> Any:
        return self.xp.random.default_rng(width + rows).random((rows, width), "float32") - 0.5

    def time_call(self, run: Callable[[], object]) -> float:
        return measure_microseconds(run, self.synchronize, 3)

    def measure_spmm(self, width: int) -> tuple[str, float, float]:
        """Returns the peer's fastest variant, its time, and Sparsa's time."""
        x, y = self.make_random(self.a.shape[1], width), self.xp.empty((self.a.shape[0], width), "float32")
        rows = np.r_[self.rng.integers(len(y), size=300), np.diff(self.a.indptr).argmax()]
        sample = self.a[rows].astype("float64")
        used_columns = np.unique(sample.indices)
        expected = ReferenceProduct(sample[:, used_columns], workloads.copy_to_host(x[used_columns]), self.xp.asarray)

        def time_and_check(name: str, run: Callable[[], object]) -> float:
            y[:] = 99
            time = self.time_call(run)
            expected.check(name, y[rows])
            return time

        best_time, name = min((time_and_check(name, run), name) for name, run in self.peer.generate_spmm_variants(x, y))
        return name, best_time, time_and_check("Sparsa", partial(sparsa.multiply, self.A, x, y))

    def measure_sddmm(self, width: int) -> tuple[str, float, float]:
        u, v = self.make_random(self.a.shape[0], width), self.make_random(self.a.shape[1], width)[::-1].copy()
        entries = self.rng.integers(self.a.nnz, size=3000)
        expected = (u[np.searchsorted(self.a.indptr, entries, "right") - 1] * v[self.a.indices[entries]]).sum(1)
        out = self.xp.empty(self.a.nnz, "float32")
        run_peer, run_sparsa = self.peer.prepare_sddmm(u, v), partial(sparsa.sddmm, self.A, u, v, out=out)
        for name, run in ("the peer", run_peer), ("Sparsa", run_sparsa):
            check_close(name, run()[entries], expected, 1e-5)
        return "PyTorch" if self.xp is np else "default", self.time_call(run_peer), self.time_call(run_sparsa)


def main() -> None:
    parser = make_workload_parser(__doc__, ["mesh_scalar", "social_weighted", "web_pattern"])
    parser.add_argument("--widths", nargs="+", type=int, default=[4, 16, 64, 128])
    args = parser.parse_args()
    ratios: dict[str, list[float]] = {"SpMM": [], "SDDMM": []}
    print_row("matrix", "product", "columns", "peer's best", "its µs", "Sparsa, µs", "speed-up")
    print_row(*["---"] * 7)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, a in load_workloads(args.names, args.scale, args.seed, args.keep or Path(temporary_directory)):
            benchmark = Benchmark(a.astype("float32"), args.device)
            for product, measure in ("SpMM", benchmark.measure_spmm), ("SDDMM", benchmark.measure_sddmm):
                for width in args.widths:
                    variant, peer_time, sparsa_time = measure(width)
                    ratios[product].append(peer_time / sparsa_time)
                    print_row(
                        name,
                        product,
                        str(width),
                        variant,
                        f"{peer_time:.0f}",
                        f"{sparsa_time:.0f}",
                        f"{peer_time / sparsa_time:.2f}",
                    )
    for product, all_ratios in ratios.items():
        print(f"{product}: geometric mean {statistics.geometric_mean(all_ratios):.2f}, least {min(all_ratios):.2f}")


if __name__ == "__main__":
    main()
