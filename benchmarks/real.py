"""Back-to-back products with small real matrices, where per-call overhead matters.

    python benchmarks/real.py FILE... [--device cuda]

From Python the peer is `A @ x` of CuPy, or on the CPU of SciPy. From C++ it is the best of cuSPARSE, through
`sparsa bench`. It prints a Markdown table, and checks every result.
"""

import argparse
import importlib
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import sparsa
from measure import ReferenceProduct, measure_microseconds
from yardstick import print_row


def time_from_python(path: Path, device: str) -> tuple[int, list[float]]:
    """Returns nnz, and the times of the peer, the planned product and the unplanned product."""
    a = sparsa.read(path).to_scipy().tocsr()
    a = a.astype(np.result_type(a.dtype, "float64"))
    a.sum_duplicates()
    xp = np if device == "cpu" else importlib.import_module("cupy")
    peer = a if device == "cpu" else importlib.import_module("cupyx.scipy.sparse").csr_matrix(a)
    host_x = np.random.default_rng(0).random(a.shape[1]).astype(a.dtype)
    x, expected, matrix = xp.asarray(host_x), ReferenceProduct(a, host_x, xp.asarray), sparsa.Matrix(a, device)

    def time_product(operator: Any) -> float:
        expected.check(f"{path.name}, {type(operator).__name__}", operator @ x)
        return measure_microseconds(lambda: operator @ x, lambda: sparsa.synchronize(device))

    return a.nnz, [time_product(operator) for operator in (peer, sparsa.plan(matrix), matrix)]


def time_from_cpp(path: Path, device: str) -> list[float]:
    report = subprocess.run(["sparsa", "bench", path, "--device", device, "--json"], check=True, capture_output=True)
    planned, unplanned, _, peer = (1e6 * product["seconds"] for product in json.loads(report.stdout)["products"])
    return [peer, planned, unplanned]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    args = parser.parse_args()
    peers = ["SciPy"] if args.device == "cpu" else ["CuPy", "cuSPARSE"]
    headers = [
        "Matrix",
        "entries",
        *(header for peer in peers for header in (f"{peer}, µs", "speed-up", "with no plan")),
    ]
    print_row(*headers)
    print_row(*["---"] * len(headers))
    rows = []
    for path in args.files:
        nnz, times = time_from_python(path, args.device)
        comparisons = [times] if args.device == "cpu" else [times, time_from_cpp(path, args.device)]
        rows.append(
            [value for peer, planned, unplanned in comparisons for value in (peer, peer / planned, peer / unplanned)]
        )
        print_row(path.name.partition(".")[0], nnz, *(f"{value:.2f}" for value in rows[-1]))
    print_row(
        "**geometric mean**",
        "",
        *(f"**{statistics.geometric_mean(column):.2f}**" for column in zip(*rows, strict=True)),
    )


if __name__ == "__main__":
    main()
