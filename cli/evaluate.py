"""The `evaluate` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from .messages import printable
from .options import Data, Device, Json, Precision, Threads


def evaluate(
    model: Annotated[Path, typer.Argument(metavar="RUN_DIR|MODEL.onnx")],
    data: Data = None,
    split: Annotated[str, typer.Option(help="train, val or test.")] = "test",
    as_json: Json = False,
    device: Device = "auto",
    threads: Threads = None,
    precision: Precision = "fp32",
) -> None:
    """Score a run or an exported model. With bf16, also show the scores in fp32."""
    from ..train import evaluation

    result = evaluation.evaluate(model, data, split, device, threads, precision=precision)
    if as_json:
        print(json.dumps({key: value for key, value in vars(result).items() if value is not None}))
        return
    rows = {"split": result.split, "count": result.count} | result.metrics
    for name, exact in (result.fp32_metrics or {}).items():
        rows[name] = f"{rows[name]}  (fp32: {exact})"
    for name, value in rows.items():
        print(f"{printable(name):<{max(map(len, rows))}}  {value}")
