"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from .messages import say
from .options import Data


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL.onnx")],
    opset: Annotated[int, typer.Option(help="The ONNX opset to write.")] = 18,
    graph: Annotated[
        Path | None,
        typer.Option(
            metavar="GRAPH.npz", help="Also write the graph of --data, for serve --graph."
        ),
    ] = None,
    data: Data = None,
) -> None:
    """Write a run's best checkpoint as one ONNX file, verified against torch."""
    from ..train.exporting import export_run

    if graph is not None:
        from ..train.graph_tasks.graph_file import write_graph_file

        write_graph_file(run, data, graph)
    for line in str(export_run(run, out, opset)).splitlines():
        say(line)
