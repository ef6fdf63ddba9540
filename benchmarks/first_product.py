"""The time from an open device to the first product's result, in a new process, on a cold and a warm kernel cache.

python benchmarks/first_product.py FILE [--device cuda]
"""

import argparse
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import sparsa
from measure import ReferenceProduct, measure_seconds
from yardstick import print_row


def measure_first_product_ms(path: str, device: str, use_plan: bool) -> float:
    a = sparsa.read(path).to_scipy()
    x, results = np.ones(a.shape[1]), list[Any]()
    device_x = sparsa.Vector(x, device)  # Initializes the driver outside the timing.

    def run_first_product() -> None:
        matrix = sparsa.Matrix(a, device)
        results.append((sparsa.plan(matrix) if use_plan else matrix) @ device_x)

    elapsed = measure_seconds(run_first_product, lambda: sparsa.synchronize(device))
    ReferenceProduct(a, x).check(path, results[0].to_numpy())
    return 1e3 * elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # Disables the NVIDIA driver's separate JIT cache.
    print_row("The first product, ms", "cold", "warm")
    print_row("---", "---", "---")
    for use_plan in False, True:
        with tempfile.TemporaryDirectory() as os.environ["SPARSA_CACHE_DIR"]:
            times = []
            for _ in range(2):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    times.append(process.submit(measure_first_product_ms, args.file, args.device, use_plan).result())
        print_row("With a plan" if use_plan else "Without a plan", *(f"{time:.0f}" for time in times))


if __name__ == "__main__":
    main()
