"""Timing and result checks, shared by Sparsa and the peer libraries that it is compared with."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np


def measure_seconds(run: Callable[[], object], synchronize: Callable[[], object], call_count: int = 1) -> float:
    synchronize()
    start = time.perf_counter()
    for _ in range(call_count):
        run()
    synchronize()
    return (time.perf_counter() - start) / call_count


def measure_microseconds(run: Callable[[], object], synchronize: Callable[[], object], batch_count: int = 7) -> float:
    """Returns the median time per call over `batch_count` batches of back-to-back calls, each about 8 ms or longer."""
    run()
    call_count = max(1, round(8e-3 / measure_seconds(run, synchronize)))
    return 1e6 * statistics.median(measure_seconds(run, synchronize, call_count) for _ in range(batch_count))


class ReferenceProduct:
    """SciPy's a @ x in double precision. Each row's tolerance is relative to the sum of its terms' magnitudes."""

    def __init__(self, a: Any, x: Any, to_device: Callable[[Any], Any] = np.asarray) -> None:
        self.to_device = to_device
        self.y = to_device(a @ x)
        magnitudes = type(a)((np.abs(a.data), a.indices, a.indptr), shape=a.shape)
        self.scale = to_device(magnitudes @ np.abs(x))

    def check(self, name: str, y: Any) -> None:
        y = self.to_device(y)
        tolerance = 1e-5 if y.dtype == np.float32 else 1e-13
        if not (abs(y - self.y) <= tolerance * self.scale).all():
            raise AssertionError(f"{name}: the result differs from SciPy's by more than the tolerance {tolerance}")


def measure_iteration_microseconds(
    solve: Callable[[int], object], synchronize: Callable[[], object], iteration_count: int
) -> float:
    """Subtracts a solve of `iteration_count` iterations from one of three times as many, which excludes the setup."""
    solve(iteration_count)
    short_time, long_time = (
        statistics.median(measure_seconds(partial(solve, n), synchronize) for _ in range(5))
        for n in (iteration_count, 3 * iteration_count)
    )
    return 1e6 * (long_time - short_time) / (2 * iteration_count)


def check_close(name: str, actual: Any, expected: Any, tolerance: float = 1e-9) -> None:
    if not abs(actual - expected).max() <= tolerance * abs(expected).max():
        raise AssertionError(f"{name}: the results differ by more than the relative tolerance {tolerance}")


def check_truncated_solve(a: Any, b: Any, name: str, result: Any, peer_x: Any) -> None:
    """Compares final residuals, not x: Sparsa returns a better x than the last iterate if that is worse than x0."""
    peer_residual = float(np.linalg.norm(b - a @ peer_x) / np.linalg.norm(b))
    if (
        not max(abs(result.history[-1] - peer_residual), result.residual - peer_residual)
        <= 1e-6 * peer_residual + 1e-12
    ):
        raise AssertionError(f"{name}: the residual {result.residual} differs from the peer's {peer_residual}")
