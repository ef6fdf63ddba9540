"""Trains a two-layer graph convolution network to find the communities that were planted in a graph.

    python examples/graph_convolution.py [--vertices 100000] [--communities 8] [--device cpu]

A vertex's features are only weakly correlated with its community, and one vertex in ten is labeled.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import sparsa.torch
import torch
from numpy.typing import NDArray


def make_planted_graph(labels: NDArray[np.int64], rng: np.random.Generator) -> Any:
    """Returns D^-½ (A + I) D^-½ for a graph in which each vertex has 8 random edges, 6 within its community."""
    size, communities = labels.size, labels.max() + 1
    sources, targets = np.repeat(np.arange(size), 8), rng.integers(size - communities, size=8 * size)
    targets += np.where(np.arange(8 * size) % 8 < 6, (labels[sources] - labels[targets]) % communities, 0)
    edges = scipy.sparse.coo_array((np.ones(8 * size), (sources, targets)), shape=(size, size))
    adjacency = (edges + edges.T + scipy.sparse.eye_array(size)).astype(bool)
    scale = scipy.sparse.diags_array(adjacency.sum(axis=1) ** -0.5)
    return (scale @ adjacency @ scale).tocsr().astype("float32")


class Network(torch.nn.Module):
    """A two-layer graph convolution network. `propagate` multiplies by the normalized adjacency matrix."""

    def __init__(
        self, propagate: Callable[[torch.Tensor], torch.Tensor], features: int, hidden: int, classes: int
    ) -> None:
        super().__init__()
        self.propagate = propagate
        self.first, self.second = torch.nn.Linear(features, hidden), torch.nn.Linear(hidden, classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.propagate(self.second(self.propagate(self.first(x)).relu()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in ("vertices", 100_000), ("communities", 8), ("device", "cpu"):
        parser.add_argument(f"--{name}", type=type(default), default=default)
    args = parser.parse_args()
    torch.manual_seed(0)
    communities = np.arange(args.vertices) % args.communities
    A = sparsa.Matrix(make_planted_graph(communities, np.random.default_rng(0)), args.device)
    labels = torch.tensor(communities, device=args.device)
    features = (0.2 * torch.randn(args.communities, 32)[communities] + torch.randn(args.vertices, 32)).to(args.device)
    labeled_count = args.vertices // 10

    network = Network(lambda x: sparsa.torch.spmm(A, x), 32, 64, args.communities).to(args.device)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
    for step in range(1, 61):
        optimizer.zero_grad()
        scores = network(features)
        loss = torch.nn.functional.cross_entropy(scores[:labeled_count], labels[:labeled_count])
        torch.autograd.backward(loss)
        optimizer.step()
        if step % 10 == 0:
            accuracy = (scores[labeled_count:].argmax(1) == labels[labeled_count:]).float().mean()
            print(f"step {step}: loss {loss.item():.3f}, accuracy {accuracy.item():.3f} on the unlabelled vertices")


if __name__ == "__main__":
    main()
