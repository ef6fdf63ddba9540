"""Block products, a CGNR iteration and streamed updates, versus cuSPARSE or on the CPU versus MKL, in one run.

    python benchmarks/blocks.py [--device cuda] [--scale 1] [--seed 1]

Values are float64. It prints a Markdown table, and checks both sides' results.
"""

import argparse
import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sparsa
import workloads
from measure import ReferenceProduct, check_close, measure_iteration_microseconds, measure_microseconds
from yardstick import print_row


def make_bundle_jacobian(scale: float, rng: np.random.Generator) -> sparsa.BlockMatrix:
    """The bundle_jacobian workload in Ceres's layout: all point cells, followed by all camera cells."""
    point, camera, point_count, camera_count = workloads.make_bundle_observations(scale, rng)
    row, count = np.arange(point.size), point.size
    cells = np.concatenate([np.c_[row, point, 6 * row], np.c_[row, point_count + camera, 6 * count + 18 * row]])
    return sparsa.BlockMatrix(
        np.full(count, 2), np.repeat([3, 9], [point_count, camera_count]), cells, rng.uniform(-1, 1, 24 * count)
    )


def make_dozen_sizes(scale: float, rng: np.random.Generator) -> sparsa.BlockMatrix:
    """Row blocks of 2, 3 or 6, and column blocks of 1, 3, 6 or 9. Each row block has four cells near the diagonal."""
    count = round(1.4e6 * scale)
    heights, widths = rng.choice([2, 3, 6], count), rng.choice([1, 3, 6, 9], count // 4)
    rows = np.repeat(np.arange(count), 4)
    columns = (rows // 4 + rng.integers(1, 200, (count, 4)).cumsum(1).ravel()) % widths.size
    rows, columns = np.divmod(np.unique(rows * widths.size + columns), widths.size)
    sizes = heights[rows] * widths[columns]
    cells = np.c_[rows, columns, sizes.cumsum() - sizes]
    return sparsa.BlockMatrix(heights, widths, cells, rng.uniform(-1, 1, sizes.sum()))


class Benchmark:
    def __init__(self, name: str, blocks: sparsa.BlockMatrix, device: str) -> None:
        self.name, self.host_matrix, self.J, self.a = name, blocks, blocks.to(device), blocks.to_scipy()
        self.peer = importlib.import_module("mkl_peer" if device == "cpu" else "cusparse_peer")
        self.xp = np if device == "cpu" else importlib.import_module("cupy")
        self.rng = np.random.default_rng(0)

    def synchronize(self) -> None:
        sparsa.synchronize(self.J.device)

    def print_result(self, operation: str, peer: str, peer_time: float, sparsa_time: float) -> None:
        print_row(
            self.name, operation, peer, f"{peer_time:.0f}", f"{sparsa_time:.0f}", f"{peer_time / sparsa_time:.2f}"
        )

    def time_peer(self, a: Any, x: Any, expected: ReferenceProduct, transposed: bool = False) -> float:
        times, y = [], self.xp.zeros(len(expected.y))
        for variant, run in self.peer.generate_spmv_variants(a, x, y, transposed):
            times.append(measure_microseconds(run, self.synchronize))
            expected.check(variant, y)
        return min(times)

    def time_sparsa(self, run: Callable[[Any], object], size: int, check: Callable[[Any], None]) -> float:
        y = self.xp.full(size, np.nan)
        time = measure_microseconds(lambda: run(y), self.synchronize)
        check(y)
        return time

    def measure_products(self) -> None:
        J, Jt, a, (rows, columns) = self.J, self.J.T, self.a, self.a.shape
        host_x = self.rng.uniform(-1, 1, columns)
        reference = ReferenceProduct(a, host_x, self.xp.asarray)
        normal_reference = ReferenceProduct(a.T, a @ host_x, self.xp.asarray)
        x, t = self.xp.asarray(host_x), reference.y

        forward_time = self.time_peer(a, x, reference)
        sparsa_time = self.time_sparsa(lambda y: sparsa.multiply(J, x, y), rows, lambda y: reference.check("Jx", y))
        self.print_result("Jx", "best format", forward_time, sparsa_time)
        sparsa_time = self.time_sparsa(
            lambda y: sparsa.multiply(Jt, t, y), columns, lambda y: normal_reference.check("J'y", y)
        )
        self.print_result("J'y", "transposed product", self.time_peer(a, t, normal_reference, True), sparsa_time)
        pair_time = forward_time + self.time_peer(a.T.tocsr(), t, normal_reference)
        sparsa_time = self.time_sparsa(
            lambda y: J.multiply_normal(x, out=y), columns, lambda y: check_close("J'Jx", y, normal_reference.y)
        )
        self.print_result("J'Jx", "best pair, stored transpose", pair_time, sparsa_time)

    def measure_cgnr(self) -> None:
        b, damping = (
            self.xp.asarray(self.rng.uniform(-1, 1, self.a.shape[0])),
            self.xp.full(self.a.shape[1], 0.01),
        )
        inverse = self.J.normal_block_diagonal(damping).inverse_block_diagonal()
        peer, rhs = self.peer.CeresCgnr(self.a, inverse.to_scipy(), damping), self.J.T @ b

        def solve_with_sparsa(iterations: int) -> Any:
            result = sparsa.solve.cgnr(self.J, b, damping=damping, rtol=0, max_iterations=iterations)
            assert result.iterations == iterations
            return result.x

        check_close("CGNR", solve_with_sparsa(10), peer.solve(rhs, 10))
        times = (
            measure_iteration_microseconds(run, self.synchronize, 20)
            for run in (lambda n: peer.solve(rhs, n), solve_with_sparsa)
        )
        self.print_result("CGNR iteration", "Ceres's calls", *times)

    def measure_updates(self) -> None:
        pageable = self.rng.uniform(-1, 1, self.host_matrix.values.size)
        pinned = importlib.import_module("cupyx").empty_like_pinned(pageable)
        pinned[:] = -pageable
        device_buffer, x = self.xp.empty(pageable.size), self.xp.ones(self.a.shape[1])
        targets: dict[str, Any] = {
            "blocks": self.J,
            "view": self.host_matrix.to_csr(self.J.device),
            "plan": sparsa.plan(self.host_matrix, device=self.J.device),
        }
        for memory, values in ("pinned", pinned), ("pageable", pageable):
            self.host_matrix.update_values(values)
            expected = self.xp.asarray(self.host_matrix @ x.get())
            copy_time = measure_microseconds(partial(device_buffer.set, values), self.synchronize, 3)
            for kind, target in targets.items():
                sparsa_time = measure_microseconds(partial(target.update_values, values), self.synchronize, 3)
                check_close(kind, target @ x, expected)
                self.print_result(f"update of the {kind}, {memory}", "plain copy", copy_time, sparsa_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    print_row("structure", "job", "peer", "its µs", "Sparsa, µs", "speed-up")
    print_row(*["---"] * 6)
    for generator in make_bundle_jacobian, make_dozen_sizes:
        benchmark = Benchmark(
            generator.__name__.removeprefix("make_"),
            generator(args.scale, np.random.default_rng(args.seed)),
            args.device,
        )
        benchmark.measure_products()
        if generator is make_bundle_jacobian and args.device != "cpu":
            benchmark.measure_cgnr()
            benchmark.measure_updates()


if __name__ == "__main__":
    main()
