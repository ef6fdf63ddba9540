"""-div(k grad u) = 1 on the unit square, with u = 0 on the boundary and a random coefficient k.

    python examples/random_diffusion.py [--side 63] [--variables 4] [--degree 4] [--samples 0] [--device cpu]

k = 1 + Σ ξ_m f_m(x, y), where each ξ is uniform on [-1, 1]. One Galerkin solve gives u as a polynomial in the ξ, and so
its mean and variance. With --samples, Monte Carlo estimates them too, with a solve for each sample.
"""

import argparse
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import sparsa
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]


def assemble_stiffness_matrices(side: int, variables: int) -> list[Any]:
    """Returns five-point stiffness matrices with one sparsity pattern: for k = 1, then for each f_m."""
    spacing = 1 / (side + 1)
    nodes, midpoints = spacing * np.arange(1, side + 1), spacing * (np.arange(side + 1) + 0.5)
    difference = scipy.sparse.eye_array(side + 1, side) - scipy.sparse.eye_array(side + 1, side, k=-1)
    identity = scipy.sparse.eye_array(side)
    gradient = scipy.sparse.vstack(
        [scipy.sparse.kron(difference, identity), scipy.sparse.kron(identity, difference)]
    ).tocsr()
    x = np.r_[np.repeat(midpoints, side), np.repeat(nodes, side + 1)]
    y = np.r_[np.tile(nodes, side + 1), np.tile(midpoints, side)]
    # The amplitudes sum to less than 1, so k stays positive.
    modes = [
        0.55 / m**2 * np.cos(np.pi * (m // 2) * x) * np.cos(np.pi * (m - 1 - m // 2) * y)
        for m in range(1, variables + 1)
    ]
    return [(gradient.T @ (gradient * k[:, None]) / spacing**2).tocsr() for k in [np.ones_like(x), *modes]]


def solve_galerkin(matrices: list[Any], degree: int, device: str) -> tuple[FloatArray, FloatArray]:
    """Returns the mean and the variance of u at each node."""
    block = sparsa.blocks.Galerkin(len(matrices) - 1, degree, "legendre")
    graph = matrices[0].tocoo()
    values = np.zeros((graph.nnz, block.size))
    for m, matrix in enumerate(matrices):
        # Polynomial 0 is 1, and polynomial m is √3 ξ_m.
        values[:, m] = matrix[graph.row, graph.col] / (np.sqrt(3) if m > 0 else 1)
    K = sparsa.OperatorMatrix(graph, block, values, device)
    load = np.zeros((graph.shape[0], block.size))
    load[:, 0] = 1
    result = sparsa.solve.cg(K, load, preconditioner="mean")
    if not result.converged:
        raise SystemExit(f"CG ended in {result.reason}")
    print(f"{block.size} polynomials, {K.shape[0]} unknowns, {result.iterations} iterations")
    return result.x[:, 0], (result.x[:, 1:] ** 2).sum(axis=1)


def sample_solutions(matrices: list[Any], sample_count: int) -> FloatArray:
    """Returns u for each of `sample_count` random coefficients."""
    draws = np.random.default_rng(0).uniform(-1, 1, (sample_count, len(matrices) - 1))
    load = np.ones(matrices[0].shape[0])
    systems = (sum((xi * matrix for xi, matrix in zip(draw, matrices[1:], strict=True)), matrices[0]) for draw in draws)
    return np.array([scipy.sparse.linalg.spsolve(system, load) for system in systems])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in ("side", 63), ("variables", 4), ("degree", 4), ("samples", 0), ("device", "cpu"):
        parser.add_argument(f"--{name}", type=type(default), default=default)
    args = parser.parse_args()
    matrices, center = assemble_stiffness_matrices(args.side, args.variables), args.side // 2 * (args.side + 1)
    mean, variance = solve_galerkin(matrices, args.degree, args.device)
    print(f"at the centre: mean {mean[center]:.6f}, variance {variance[center]:.4e}")
    if args.samples > 1:
        u = sample_solutions(matrices, args.samples)[:, center]
        errors = np.array([u.std(), ((u - u.mean()) ** 2).std()]) / np.sqrt(u.size)
        print(f"Monte Carlo: mean {u.mean():.6f} ± {errors[0]:.6f}, variance {u.var(ddof=1):.4e} ± {errors[1]:.1e}")


if __name__ == "__main__":
    main()
