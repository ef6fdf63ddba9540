"""The large benchmark matrices: thirteen common sparsity structures, generated from a seed.

    python3 workloads.py NAME OUT.npz [--scale 0.25] [--seed 1]

They are synthetic, because public matrices of this size are too large to ship. At scale 1
each has 50 to 130 million entries. CuPy builds them where it is installed, NumPy otherwise.
Values are random unless the name says otherwise, so that they cannot be compressed.
"""

import argparse
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
import scipy.spatial

try:
    import cupy as xp
except ImportError:
    xp = np

Array: TypeAlias = Any  # NumPy's or CuPy's
Csr: TypeAlias = Any
Random: TypeAlias = np.random.Generator


def copy_to_host(a: Array) -> Array:
    return a if xp is np else a.get()


def assemble_csr(rows: Array, cols: Array, shape: tuple[int, ...], rng: Random) -> Csr:
    """Sorted, duplicate-free CSR with random values in [-1, 1)."""
    key = xp.unique(xp.asarray(rows).astype("int64") * shape[1] + xp.asarray(cols))
    indptr = xp.searchsorted(key, xp.arange(shape[0] + 1, dtype="int64") * shape[1])
    indices = copy_to_host((key % shape[1]).astype("int32"))
    values = rng.random(indices.size) * 2 - 1
    return scipy.sparse.csr_array((values, indices, copy_to_host(indptr.astype("int32"))), shape=shape)


def symmetrize_edges(rows: Array, cols: Array) -> tuple[Array, Array]:
    rows, cols = xp.asarray(rows), xp.asarray(cols)
    return xp.concatenate([rows, cols]), xp.concatenate([cols, rows])


def expand_dofs(rows: Array, cols: Array, dofs: int) -> tuple[Array, Array]:
    """Each coupling of two nodes becomes a dense dofs x dofs block."""
    k = xp.arange(dofs * dofs)
    return (rows[:, None] * dofs + k // dofs).ravel(), (cols[:, None] * dofs + k % dofs).ravel()


def make_grid_edges(side: int, max_distance: int) -> tuple[Array, Array]:
    """Couplings of a cubic grid: 7-point for `max_distance` 1, 27-point for 3."""
    node = xp.arange(side**3)
    coords = node // side**2, node // side % side, node % side
    rows, cols = [], []
    for corner in np.ndindex(3, 3, 3):
        step = [s - 1 for s in corner]
        if sum(map(abs, step)) <= max_distance:
            inside = xp.ones(side**3, bool)
            for c, s in zip(coords, step, strict=True):
                inside &= (c + s >= 0) & (c + s < side)
            rows.append(node[inside])
            cols.append(rows[-1] + (step[0] * side + step[1]) * side + step[2])
    return xp.concatenate(rows), xp.concatenate(cols)


def make_mesh_edges(node_count: int, dims: int, neighbor_count: int, rng: Random) -> tuple[Array, Array]:
    """Nearest-neighbor couplings of random points, numbered along a space-filling curve."""
    points = rng.random((node_count, dims))
    cell, code = xp.asarray((points * 1024).astype("int64")), 0
    for bit in range(10):
        for d in range(dims):
            code = code | ((cell[:, d] >> bit) & 1) << (bit * dims + d)
    points = points[copy_to_host(xp.argsort(code))]
    tree = scipy.spatial.cKDTree(points, balanced_tree=False, compact_nodes=False)
    near = tree.query(points, neighbor_count + 1, workers=-1)[1]
    return symmetrize_edges(np.repeat(np.arange(node_count), neighbor_count + 1), near.ravel())


def make_rmat_edges(levels: int, edge_factor: int, rng: Random) -> tuple[Array, Array]:
    """The Graph500 generator, with shuffled vertex numbers."""
    device_rng = xp.random.default_rng(int(rng.integers(2**31)))
    rows = cols = 0
    for _ in range(levels):
        u = device_rng.random(edge_factor << levels, dtype="float32")
        rows = rows * 2 + (u >= 0.76)
        cols = cols * 2 + (((u >= 0.57) & (u < 0.76)) | (u >= 0.95))
    label = xp.asarray(rng.permutation(1 << levels))
    return symmetrize_edges(label[rows], label[cols])


def make_poisson7_constant(scale: float, rng: Random) -> Csr:
    side = round(250 * scale ** (1 / 3))
    a = assemble_csr(*make_grid_edges(side, 1), (side**3,) * 2, rng)
    a.data = np.where(a.indices == np.repeat(np.arange(side**3), np.diff(a.indptr)), 6.0, -1.0)
    return a


def make_grid27(scale: float, rng: Random) -> Csr:
    side = round(155 * scale ** (1 / 3))
    return assemble_csr(*make_grid_edges(side, 3), (side**3,) * 2, rng)


def make_grid_elasticity(scale: float, rng: Random) -> Csr:
    side = round(75 * scale ** (1 / 3))
    return assemble_csr(*expand_dofs(*make_grid_edges(side, 3), 3), (3 * side**3,) * 2, rng)


def make_mesh_scalar(scale: float, rng: Random) -> Csr:
    n = round(5e6 * scale)
    return assemble_csr(*make_mesh_edges(n, 3, 13, rng), (n, n), rng)


def make_mesh_elasticity(scale: float, rng: Random) -> Csr:
    n = round(7e5 * scale)
    return assemble_csr(*expand_dofs(*make_mesh_edges(n, 3, 13, rng), 3), (3 * n, 3 * n), rng)


def make_road_integer(scale: float, rng: Random) -> Csr:
    n = round(14e6 * scale)
    rows, cols = make_mesh_edges(n, 2, 3, rng)
    a = assemble_csr(rows[rows != cols], cols[rows != cols], (n, n), rng)
    a.data = rng.integers(1, 10000, a.nnz).astype(float)
    return a


def make_social_weighted(scale: float, rng: Random) -> Csr:
    levels = 22 + round(np.log2(scale))
    return assemble_csr(*make_rmat_edges(levels, 16, rng), (1 << levels,) * 2, rng)


def make_social_pattern(scale: float, rng: Random) -> Csr:
    a = make_social_weighted(scale, rng)
    a.data[:] = 1
    return a


def make_web_pattern(scale: float, rng: Random) -> Csr:
    """Heavy-tailed out-degrees; 90% of the links target a nearby page."""
    n = round(6e6 * scale)
    rows = np.repeat(np.arange(n), np.minimum(rng.pareto(1.5, n) * 9, n / 20).astype(int))
    near = (rows + rng.laplace(0, 400, rows.size).astype(int)) % n
    far = (n * rng.random(rows.size) ** 4).astype(int) * 7919 % n
    a = assemble_csr(rows, np.where(rng.random(rows.size) < 0.9, near, far), (n, n), rng)
    a.data[:] = 1
    return a


def make_uniform_random(scale: float, rng: Random) -> Csr:
    n = round(4e6 * scale)
    return assemble_csr(np.repeat(np.arange(n), 16), rng.integers(0, n, 16 * n), (n, n), rng)


def make_circuit(scale: float, rng: Random) -> Csr:
    """Short local rows, and a few supply rails that connect to a large fraction of all nodes."""
    n = round(8e6 * scale)
    local = np.repeat(np.arange(n), 2)
    rails = rng.integers(0, n, 24)[(24 * rng.random(n) ** 3).astype(int)]
    rows = np.concatenate([np.arange(n), local, np.arange(n)])
    near = (local + rng.laplace(0, 60, local.size).astype(int)) % n
    return assemble_csr(*symmetrize_edges(rows, np.concatenate([np.arange(n), near, rails])), (n, n), rng)


def make_lp_wide(scale: float, rng: Random) -> Csr:
    """A constraint matrix: few long rows over many columns."""
    m, n = round(2e4 * scale**0.5), round(6e6 * scale)
    cols = np.repeat(np.arange(n), 10)
    rows = (cols * m // n + rng.laplace(0, m / 50, cols.size).astype(int)) % m
    return assemble_csr(rows, cols, (m, n), rng)


def make_bundle_observations(scale: float, rng: Random) -> tuple[Array, Array, int, int]:
    """Returns each observation's point and camera, sorted by point, and then the point count and camera count."""
    points, cameras = round(1e6 * scale), max(16, round(1778 * scale**0.5))
    point = np.repeat(np.arange(points), np.minimum(1 + rng.geometric(0.25, points), cameras))
    camera = (rng.integers(0, cameras, points)[point] + rng.integers(0, 120, point.size)) % cameras
    key = np.unique(point * cameras + camera)
    return key // cameras, key % cameras, points, cameras


def make_bundle_jacobian(scale: float, rng: Random) -> Csr:
    """Two rows per observation: a 2x3 point cell and a 2x9 camera cell."""
    point, camera, points, cameras = make_bundle_observations(scale, rng)
    cols = np.hstack([3 * point[:, None] + np.arange(3), 3 * points + 9 * camera[:, None] + np.arange(9)])
    indices = np.repeat(cols.astype("int32"), 2, axis=0).ravel()
    indptr = np.arange(0, indices.size + 1, 12, dtype="int32")
    shape = (2 * point.size, 3 * points + 9 * cameras)
    return scipy.sparse.csr_array((rng.random(indices.size) * 2 - 1, indices, indptr), shape=shape)


WORKLOADS = {
    generator.__name__.removeprefix("make_"): generator
    for generator in (
        make_poisson7_constant,
        make_grid27,
        make_grid_elasticity,
        make_mesh_scalar,
        make_mesh_elasticity,
        make_road_integer,
        make_social_weighted,
        make_social_pattern,
        make_web_pattern,
        make_uniform_random,
        make_circuit,
        make_lp_wide,
        make_bundle_jacobian,
    )
}


def make_matrix(name: str, scale: float = 1.0, seed: int = 1) -> Csr:
    return WORKLOADS[name](scale, np.random.default_rng(seed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=WORKLOADS)
    parser.add_argument("out")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    scipy.sparse.save_npz(args.out, make_matrix(args.name, args.scale, args.seed), compressed=False)
