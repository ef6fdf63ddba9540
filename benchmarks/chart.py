"""Draws the README's chart from the tables of planned products in docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parents[1] / "docs"


def parse_speedups(page: str, dtype: str) -> dict[str, float]:
    table = page.partition(f"| {dtype} | best cuSPARSE")[2].partition("\n\n")[0]
    return {name: float(ratio) for name, ratio in re.findall(r"^\| (\w+) \|[^|]+\|[^|]+\| ([\d.]+) ", table, re.M)}


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sparsa"})
    figure, axes = plt.subplots(figsize=(7, 4.6), layout="constrained")
    for shift, dtype in (-0.2, "float64"), (0.2, "float32"):
        ratios = parse_speedups((DOCS / "performance.md").read_text(), dtype)
        bars = axes.barh(np.arange(len(ratios)) + shift, list(ratios.values()), 0.4, label=dtype)
        axes.bar_label(bars, fmt="%.2f", fontsize=7, padding=2)
        axes.set_yticks(range(len(ratios)), list(ratios))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("A planned product's speed-up over the best of cuSPARSE, on an H100")
    axes.legend()
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
