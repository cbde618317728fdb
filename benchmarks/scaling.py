"""How time and memory grow with the graph, and what a second thread gains.

python benchmarks/scaling.py [--keep FOLDER]
"""

import argparse
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import limits
import workloads
from gnnserve.export import export_model
from gnnserve.graphs import Graph
from gnnserve.model_zoo import NORMS
from gnnserve.runtime import Predictor, native
from peers import taken_by
from speed import WORK, exported
from speed_models import HEADLINE, MODELS, Residual
from timing import header, interleaved, row

_NODES, _EDGES = 235_868, 2_358_104


def star(leaves: int) -> list[Graph]:
    """Return one graph: a hub with an edge to and from each leaf."""
    spokes = np.stack([np.arange(1, leaves + 1), np.zeros(leaves, np.int64)])
    return [
        workloads.random_graph(
            np.random.default_rng(0), leaves + 1, np.hstack([spokes, spokes[::-1]])
        )
    ]


def growth(name: str, model: Path, small: list[Graph], large: list[Graph]) -> None:
    """Print how time and memory grow from `small` to `large`.

    Memory is counted from that of a process that predicts for one receipt.
    """
    predict = Predictor(model, "cpu", 1).predict
    ms = interleaved({"small": partial(predict, small), "large": partial(predict, large)}, 0, 2)
    del predict
    idle, few, many = (
        limits.peak_megabytes(model, g) for g in (workloads.receipts(1), small, large)
    )
    row(
        name,
        ms["small"],
        ms["large"],
        ms["large"] / ms["small"],
        few,
        many,
        (many - idle) / (few - idle),
    )


def second_thread(name: str, models: dict[int, Path], works: dict[str, list[Graph]]) -> None:
    """Print the speed-up from a second thread, on each workload."""
    gains = []
    for graphs in works.values():
        runs = {
            n: partial(Predictor(models[graphs[0].x.shape[1]], "cpu", n).predict, graphs)
            for n in (1, 2)
        }
        answers = [[r.outputs["output"].tobytes() for r in runs[n]()] for n in (1, 2, 2)]
        if answers[1] != answers[2]:
            raise SystemExit(f"{name}: two runs on two threads differ")
        ms = interleaved(runs, 0.8, 2)
        gains.append(ms[1] / ms[2])
    row(name, *gains)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exported files")
    keep = parser.parse_args().keep
    with TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        files = {name: {n: exported(name, n, folder)[1] for n in (16, 500)} for name in MODELS}
        agn = workloads.seeded(lambda: Residual(workloads.FEATURES, "gcn", NORMS))
        example = taken_by(agn, workloads.merged(workloads.molecules(3)))
        models = {name: own[16] for name, own in files.items()}
        models["GCN + AGN"] = export_model(agn, example, Path(scratch, "agn.onnx")).path

        columns = ("ms", "ms, 10 times", "Ratio", "Peak MB", "Peak MB, 10 times", "Ratio")
        header(f"{_NODES // 10:,} nodes, {_EDGES // 10:,} edges", *columns)
        sizes = [workloads.power_law(_NODES // share, _EDGES // share) for share in (10, 1)]
        for name, model in models.items():
            growth(name, model, *sizes)
        header("No kernels, a star of 10,000 leaves", *columns)
        # Set in the environment, so that the process whose memory is measured sees it too.
        with patch.dict(os.environ, {native.SWITCH: native.OFF}):
            for name in (HEADLINE, "GAT"):
                growth(name, models[name], star(10_000), star(100_000))

        gain = limits.gemm_rate(2) / limits.gemm_rate(1)
        works = {work: WORK[work](None) for work in list(WORK)[1:-1]}
        header(
            f"Gain from a second thread; a GEMM gains {gain:.2f}",
            *works,
        )
        for name, own in files.items():
            second_thread(name, own, works)


if __name__ == "__main__":
    main()
