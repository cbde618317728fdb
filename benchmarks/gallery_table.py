"""Exports and serves each model of the gallery, and prints the table in docs/gallery.md.

    python benchmarks/gallery_table.py [MODEL ...] [--small] [--no-stock] [--exports FOLDER]

A model is served rightly if `Predictor` gives torch's answer for each of 6 fresh graphs, to 1e-4
of the output's scale. The graphs go in one call, so they are merged where the file allows it.
"""

import argparse
import io
import logging
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import nn

from gallery import MODELS, answer, file_name, stock
from gnnserve.export import export_model
from gnnserve.runtime import Predictor
from timing import header, row

GRAPHS = 6
TOLERANCE = 1e-4
RIGHT, WRONG = "right", "**wrong**"


def verdict(module: nn.Module, graphs: list[Any], outputs: list[list[np.ndarray]]) -> str:
    """Say whether `outputs` hold torch's answer for each graph."""
    expected = [[tensor.numpy() for tensor in answer(module, graph)] for graph in graphs]
    scales = [
        max(np.abs(array).max() for array in arrays) for arrays in zip(*expected, strict=True)
    ]
    for actual, wanted in zip(outputs, expected, strict=True):
        for ours, torchs, scale in zip(actual, wanted, scales, strict=True):
            if ours.shape != torchs.shape or not np.abs(ours - torchs).max() <= TOLERANCE * scale:
                return WRONG
    return RIGHT


def served(path: Path, graphs: list[Any]) -> list[list[np.ndarray]]:
    """Return `Predictor`'s outputs for each graph."""
    results = Predictor(path, "cpu").predict(graphs)
    return [list(result.outputs.values()) for result in results]


def stock_verdict(name: str, small: bool, graphs: list[Any], path: Path, dynamo: bool) -> str:
    module = MODELS[name].build(small)
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            stock.export(module, MODELS[name].example(small), graphs, path, dynamo)
    except Exception:
        return "refused"
    try:
        outputs = stock.run(path, graphs)
    except Exception:
        return "fails to run"
    return verdict(MODELS[name].build(small), graphs, outputs)


def measure(name: str, small: bool, with_stock: bool, folder: Path) -> tuple[list[Any], str]:
    """Return the model's cells of the table, and the message of its refusal if there was one."""
    entry = MODELS[name]
    path = folder / file_name(name, small)
    module = entry.build(small)
    graphs = [entry.graph(seed, small) for seed in range(GRAPHS)]
    cells, message = ["refused", "", "", ""], ""
    try:
        start = time.perf_counter()
        report = export_model(module, entry.example(small), path, **entry.options(small))
        seconds = round(time.perf_counter() - start)
        cells = ["exported", "refused", "yes" if report.mergeable else "no", seconds]
        cells[1] = verdict(module, graphs, served(path, graphs))
    except ValueError as error:  # An ExportError, or the refusal of a graph by Predictor.
        message = str(error)
    for dynamo in (True, False) if with_stock else ():
        cells.append(stock_verdict(name, small, graphs, folder / "stock.onnx", dynamo))
    return cells, message


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--small", action="store_true", help="use the tests' small versions")
    parser.add_argument("--no-stock", action="store_true", help="leave out torch's own exporters")
    parser.add_argument("--exports", type=Path, help="a folder to keep the exported files in")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - MODELS.keys():
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)

    stock_titles = [] if arguments.no_stock else ["Stock", "Stock, `dynamo=False`"]
    header("Model", "Export", "Served", "Merged", "Export, s", *stock_titles)
    verdicts, notes = [], []
    for name in arguments.models or MODELS:
        if missing := MODELS[name].missing_packages():
            notes.append(f"- {name} was left out, as it needs {', '.join(missing)}.")
            continue
        with TemporaryDirectory() as scratch:
            folder = arguments.exports or Path(scratch)
            folder.mkdir(parents=True, exist_ok=True)
            cells, message = measure(name, arguments.small, bool(stock_titles), folder)
        row(name, *cells)
        verdicts.append(cells[1])
        if message:
            notes.append(f"- {name}: {' '.join(message.split())}")
    right, wrong = verdicts.count(RIGHT), verdicts.count(WRONG)
    print(f"\n{right} of {len(verdicts)} models are served rightly, and {wrong} wrongly.")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
