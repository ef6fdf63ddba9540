"""A training step of a two-layer graph convolution network, versus torch.sparse and PyTorch Geometric, in one run.

    python benchmarks/training.py [NAME...] [--device cuda] [--scale 1] [--seed 1]

The network has 64 inputs, 64 hidden features and 16 classes, in float32. A step is the forward pass, the loss, the
backward pass and Adam's update. Each side starts from the same weights, and the gradients are checked.
"""

import importlib
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sparsa.torch
import torch
from dense import to_torch_csr
from measure import check_close, measure_microseconds
from yardstick import load_workloads, make_workload_parser, print_row

Propagate = Callable[[torch.Tensor], Any]


def make_implementations(a: Any, device: str) -> dict[str, Callable[[], Propagate]]:
    def make_pyg_propagate(kind: str) -> Propagate:
        """Returns only the message passing of a PyG layer, on either of the two sparse formats that PyG recommends."""
        package, coo = importlib.import_module("torch_geometric"), a.tocoo()
        layer = package.nn.GCNConv(1, 1, normalize=False)
        if kind == "tensor":
            return partial(lambda matrix, x: layer.propagate(matrix, x=x, edge_weight=None), to_torch_csr(a, device))
        pairs, weights = (
            torch.tensor(np.stack([coo.row, coo.col]), device=device).long(),
            torch.tensor(coo.data, device=device),
        )
        edges = package.EdgeIndex(pairs, sparse_size=a.shape, sort_order="row").fill_cache_()
        return lambda x: edges.matmul(x, weights)

    return {
        "Sparsa": lambda: partial(sparsa.torch.spmm, sparsa.Matrix(a, device)),
        "torch.sparse": lambda: partial(torch.sparse.mm, to_torch_csr(a, device)),
        "PyG, GCNConv": partial(make_pyg_propagate, "tensor"),
        "PyG, EdgeIndex": partial(make_pyg_propagate, "index"),
    }


def time_training_step(propagate: Propagate, size: int, device: str) -> tuple[float, Any]:
    """Returns the time per step, and the first layer's gradient in the first step."""
    torch.manual_seed(0)
    x, labels = torch.randn(size, 64, device=device), torch.randint(16, (size, 1), device=device)
    first, second = (torch.nn.Linear(64, outputs, bias=False, device=device) for outputs in (64, 16))
    optimizer = torch.optim.Adam([first.weight, second.weight])

    def run_step() -> Any:
        optimizer.zero_grad()
        scores = propagate(second(propagate(first(x)).relu()))
        # nll_loss sums on one multiprocessor, which for millions of rows would take longer than the rest.
        torch.autograd.backward(-scores.log_softmax(1).gather(1, labels).mean())
        optimizer.step()
        return first.weight.grad

    gradient = run_step().clone()
    return measure_microseconds(run_step, partial(sparsa.synchronize, device), 3), gradient


def main() -> None:
    args = make_workload_parser(__doc__, ["mesh_scalar", "social_weighted", "web_pattern"]).parse_args()
    print_row("matrix", *(f"{name}, ms" for name in make_implementations(None, args.device)), "speed-up")
    print_row(*["---"] * 6)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, a in load_workloads(args.names, args.scale, args.seed, args.keep or Path(temporary_directory)):
            a.data /= np.repeat(np.diff(a.indptr), np.diff(a.indptr))
            factories = make_implementations(a.astype("float32"), args.device)
            times, gradients = zip(
                *(time_training_step(factory(), a.shape[0], args.device) for factory in factories.values()), strict=True
            )
            for implementation, gradient in zip(factories, gradients, strict=True):
                check_close(implementation, gradient, gradients[0], 1e-2)
            print_row(name, *(f"{time / 1e3:.1f}" for time in times), f"{min(times[1:]) / times[0]:.2f}")


if __name__ == "__main__":
    main()
