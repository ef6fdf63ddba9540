"""Prints the maximum over ranks of halo size and memory use, as a row of a Markdown table.

mpirun -n 8 python benchmarks/halos.py FILE
"""

import resource
import sys

import numpy as np
import sparsa
from mpi4py import MPI
from yardstick import print_row


def get_peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    world, before = MPI.COMM_WORLD, get_peak_bytes()
    A = sparsa.DistributedMatrix.read(world, sys.argv[1])
    A @ np.ones(len(A.own_columns))
    local_statistics = A.halo.peers, A.halo.received, A.nbytes, get_peak_bytes() - before
    peer_count, received, stored_bytes, peak = np.max(world.allgather(local_statistics), axis=0)
    if world.rank == 0:
        print_row(world.size, peer_count, f"{received:,}", f"{stored_bytes / 1e6:.0f}", f"{peak / 1e6:.0f}")


if __name__ == "__main__":
    main()
