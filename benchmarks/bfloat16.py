"""Times models of the gallery in bfloat16 and float32, and measures how their answers differ.

    python benchmarks/bfloat16.py [MODEL...] [--keep FOLDER]

Only a processor with AVX-512 BF16 gains anything.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gallery_speed import exported
from gallery_workloads import draw_graphs
from gnnserve.runtime import Predictor, Result
from timing import header, interleaved, row

WIDTH_128 = ("meshgraphnets", "gns", "schnet", "dimenet-triplets")
OTHER_WIDTHS = ("egnn", "gin-virtual-node")


def all_numbers(results: list[Result]) -> np.ndarray:
    """Return every output of every graph as one vector."""
    return np.concatenate([array.ravel() for each in results for array in each.outputs.values()])


def measure(name: str, folder: Path) -> None:
    """Print one model's row."""
    path, graphs = exported(name, folder), draw_graphs(name)
    runs = {
        precision: partial(Predictor(path, "cpu", 1, precision=precision).predict, graphs)
        for precision in ("fp32", "bf16")
    }
    exact, rounded = (all_numbers(run()) for run in runs.values())
    difference = np.abs(rounded - exact).max() / np.abs(exact).max()
    ms = interleaved(runs, seconds=4)
    row(name, ms["fp32"], ms["bf16"], ms["fp32"] / ms["bf16"], f"{difference:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", default=WIDTH_128 + OTHER_WIDTHS)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exported files")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    header("Model", "float32, ms", "bfloat16, ms", "Speed-up", "Largest difference")
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name in options.models:
            measure(name, folder)


if __name__ == "__main__":
    main()
