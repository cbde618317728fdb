"""The `evaluate` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from .messages import printable
from .options import Data, Device, Json, Threads


def evaluate(
    model: Annotated[Path, typer.Argument(metavar="RUN_DIR|MODEL.onnx")],
    data: Data = None,
    split: Annotated[str, typer.Option(help="train, val or test.")] = "test",
    as_json: Json = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Score a run or an exported model."""
    from ..train import evaluation

    result = evaluation.evaluate(model, data, split, device, threads)
    if as_json:
        print(json.dumps(vars(result)))
        return
    rows = {"split": result.split, "count": result.count} | result.metrics
    for name, value in rows.items():
        print(f"{printable(name):<{max(map(len, rows))}}  {value}")
