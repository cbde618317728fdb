"""Times `Predictor` on 128 graphs against the bare session on the same graphs, already merged.

    python benchmarks/predictor_overhead.py [MODEL ...] [--small] [--exports FOLDER]

The graphs are given as `forward` takes them, in torch tensors. Both sides run on one thread, in
turns, and the least CPU time of each counts. Gallery models that cannot merge are left out.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from gallery import MODELS, file_name
from gnnserve.export import ExportError, export_model
from gnnserve.graphs import Batch
from gnnserve.runtime import Predictor, open_session
from timing import header, row

GRAPHS = 128
MIN_ROUNDS, MAX_ROUNDS, SECONDS = 3, 40, 3


def least_milliseconds(*works: Callable[[], object]) -> list[float]:
    """Run each of `works` in turn, several times over, and return the least CPU time of each."""
    times: list[list[float]] = [[] for _ in works]
    while len(times[0]) < MIN_ROUNDS or (len(times[0]) < MAX_ROUNDS and sum(times[0]) < SECONDS):
        for work, own_times in zip(works, times, strict=True):
            start = time.process_time()
            work()
            own_times.append(time.process_time() - start)
    return [1000 * min(own_times) for own_times in times]


def measure(name: str, small: bool, path: Path) -> list[str] | None:
    """Return the model's cells of the table, or `None` if it does not export or merge."""
    entry = MODELS[name]
    if not path.exists():
        try:
            export_model(entry.build(small), entry.example(small), path, **entry.options(small))
        except ExportError:
            return None
    predictor = Predictor(path, "cpu", 1)
    if not predictor.model.metadata.mergeable:
        return None
    graphs = [entry.graph(seed, small) for seed in range(GRAPHS)]
    checked = [predictor.check(graph) for graph in graphs]
    inputs = Batch(checked, predictor.schema).inputs
    session = open_session(path, "cpu", 1)
    bare, whole = least_milliseconds(
        lambda: session.run(None, inputs), lambda: predictor.predict(graphs)
    )
    rows = sum(map(predictor.schema.rows, checked)) // GRAPHS
    return [f"{rows:,}", f"{bare:.1f}", f"{whole:.1f}", f"{whole / bare:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--small", action="store_true", help="use the tests' small versions")
    parser.add_argument("--exports", type=Path, help="a folder to keep and reuse the files in")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - MODELS.keys():
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)

    header("Model", "Nodes and edges in a graph", "Session, ms", "`Predictor`, ms", "Ratio")
    left_out = []
    with TemporaryDirectory() as scratch:
        folder = arguments.exports or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.models or MODELS:
            path = folder / file_name(name, arguments.small)
            cells = (
                None if MODELS[name].missing_packages() else measure(name, arguments.small, path)
            )
            if cells is None:
                left_out.append(name)
            else:
                row(name, *cells)
    if left_out:
        print(f"\nNot exported, or not merged: {', '.join(left_out)}.")


if __name__ == "__main__":
    main()
