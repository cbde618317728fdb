"""Times an exported `radius_graph` on one graph, at two sizes and the same density of points.

python benchmarks/radius_search.py
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import radius_graph

from gnnserve.export import export_model
from gnnserve.runtime import Predictor
from timing import PeakMemory, header, interleaved, row

POINTS_PER_UNIT_VOLUME = 5  # With a radius of 1, a point has about 20 neighbours.


class Search(nn.Module):
    def forward(self, pos: Tensor) -> Tensor:
        return radius_graph(pos, r=1.0, max_num_neighbors=128)


def main() -> None:
    header("Points", "Edges", "ms", "ns for each edge", "Peak MB gained")
    with TemporaryDirectory() as folder:
        path = Path(folder, "search.onnx")
        export_model(Search(), {"pos": 2 * torch.rand(40, 3)}, path)
        for points in (100_000, 1_000_000):
            side = (points / POINTS_PER_UNIT_VOLUME) ** (1 / 3)
            pos = side * np.random.default_rng(0).random((points, 3), np.float32)
            search = partial(Predictor(path, "cpu", 1).predict, [{"pos": pos}])
            with PeakMemory() as memory:
                edges = search()[0].outputs["output"].shape[1]
                (ms,) = interleaved({"search": search}).values()
            row(f"{points:,}", f"{edges:,}", ms, 1e6 * ms / edges, memory.peak - memory.before)


if __name__ == "__main__":
    main()
