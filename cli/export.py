"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from .messages import say


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL.onnx")],
    opset: Annotated[int, typer.Option(help="The ONNX opset to write.")] = 18,
) -> None:
    """Write a run's best checkpoint as one ONNX file, verified against torch."""
    from ..train.exporting import export_run

    for line in str(export_run(run, out, opset)).splitlines():
        say(line)
