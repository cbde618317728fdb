"""Measures the peak memory and the time of a MeshGraphNet on one large mesh, beside eager's.

    python benchmarks/mesh_memory.py [--edges 1000000] [--steps 4]

Memory is what the process gains while the model runs, so it leaves out the libraries, the weights
and the input. With under three steps, ours never holds two tensors of edge states at once.
"""

import argparse
import math
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import grid, remove_self_loops

from gallery import MODELS
from gallery.simulation import MeshGraphNet
from gnnserve.export import export_model
from gnnserve.export.verification.comparing import TOLERANCE, relative_error
from gnnserve.runtime import Predictor
from timing import PeakMemory, header, row

WIDTH = 128
NEIGHBOURS = 8


def square_mesh(edges: int) -> Data:
    """Return a grid of ordinary nodes with about this many edges."""
    side = round(math.sqrt(edges / NEIGHBOURS)) + 1
    edge_index, pos = grid(side, side)
    x = torch.cat([torch.zeros(len(pos), 1), torch.randn(len(pos), 2)], dim=1)
    return Data(x, remove_self_loops(edge_index)[0], pos=pos)


def measure(name: str, run: Callable[[], np.ndarray]) -> np.ndarray:
    """Print one run's row of the table, and return its output."""
    with PeakMemory() as memory:
        start = time.perf_counter()
        output = run()
        seconds = time.perf_counter() - start
    row(name, memory.peak - memory.before, seconds)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edges", type=int, default=1_000_000)
    parser.add_argument("--steps", type=int, default=4, help="message-passing steps")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    module = MeshGraphNet(lambda usual, _: WIDTH if usual == WIDTH else options.steps).eval()
    with TemporaryDirectory() as folder:
        path = Path(folder, "mesh.onnx")
        export_model(module, MODELS["meshgraphnets"].example(small=True), path)
        predictor = Predictor(path, "cpu", 1)

    mesh = square_mesh(options.edges)
    header(f"{mesh.num_nodes:,} nodes, {mesh.num_edges:,} edges", "Peak MB", "Seconds")
    with torch.inference_mode():
        expected = measure("eager", lambda: module(mesh).numpy())
    actual = measure("gnnserve", lambda: predictor.predict([mesh])[0].outputs["output"])
    if relative_error(actual, expected) > TOLERANCE:
        raise SystemExit("our answer differs from eager's")


if __name__ == "__main__":
    main()
