"""From a large Matrix Market file to CSR, versus scipy.io.mmread(...).tocsr(), each in a new process.

    python benchmarks/reading.py [NAME...] [--scale 0.4] [--seed 1]

The entries are written column by column, as in the SuiteSparse collection.
"""

import hashlib
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import scipy.io
import sparsa
from yardstick import load_workloads, make_workload_parser, print_row


def get_peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def measure_read(reader: str, path: Path) -> tuple[float, float, bytes]:
    """Returns the seconds, the ratio of peak memory to the result's size, and a digest of the result."""
    before, start = get_peak_bytes(), time.perf_counter()
    if reader == "sparsa":
        A = sparsa.read(path)
        arrays = A.offsets, A.columns, A.values
    else:
        a = scipy.io.mmread(path, spmatrix=False).tocsr()
        arrays = a.indptr, a.indices, a.data
    elapsed, memory_ratio = (
        time.perf_counter() - start,
        (get_peak_bytes() - before) / sum(array.nbytes for array in arrays),
    )
    return elapsed, memory_ratio, b"".join(hashlib.sha256(array).digest() for array in arrays)


def measure_read_in_subprocess(reader: str, path: Path) -> tuple[float, float, bytes]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure_read, reader, path).result()


def main() -> None:
    parser = make_workload_parser(__doc__, ["mesh_scalar", "social_weighted"])
    parser.set_defaults(scale=0.4)
    args = parser.parse_args()
    print_row("matrix", "file, GB", "SciPy, s", "Sparsa, s", "speed-up", "peak memory over CSR", "SciPy's")
    print_row(*["---"] * 7)
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, "a.mtx")
        for name, a in load_workloads(args.names, args.scale, args.seed, args.keep or Path(temporary_directory)):
            sparsa.write(path, sparsa.Matrix(a).to_csc())
            scipy_runs, sparsa_runs = zip(
                *(
                    (measure_read_in_subprocess("scipy", path), measure_read_in_subprocess("sparsa", path))
                    for _ in range(3)
                ),
                strict=True,
            )
            if sparsa_runs[0][2] != scipy_runs[0][2]:
                raise AssertionError(f"{name}: the results differ")
            scipy_time, sparsa_time = (statistics.median(run[0] for run in runs) for runs in (scipy_runs, sparsa_runs))
            results = (
                path.stat().st_size / 1e9,
                scipy_time,
                sparsa_time,
                scipy_time / sparsa_time,
                sparsa_runs[0][1],
                scipy_runs[0][1],
            )
            print_row(name, *(f"{result:.2f}" for result in results))


if __name__ == "__main__":
    main()
