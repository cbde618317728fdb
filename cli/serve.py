from pathlib import Path
from typing import Annotated, Any

import typer

from .options import Device


def _limit(text: str) -> Any:
    return typer.Option(min=1, help=text)


def serve(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=MODEL.onnx]...", help="NAME defaults to the file's name."),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes.")] = 1,
    device: Device = "auto",
    threads: Annotated[int, typer.Option(min=1, max=1024, help="For each model and worker.")] = 1,
    max_body_mb: Annotated[int, _limit("The largest request body.")] = 64,
    max_nodes: Annotated[int, _limit("In one graph.")] = 1_000_000,
    max_edges: Annotated[int, _limit("In one graph; pairs too.")] = 10_000_000,
    max_graphs: Annotated[int, _limit("In one request.")] = 10_000,
    max_depth: Annotated[int, _limit("Of JSON nesting.")] = 32,
    max_queue: Annotated[int, _limit("Requests that a worker holds at once.")] = 256,
) -> None:
    """Serve the receipt model, and any others, over HTTP."""
    from ..serve import Limits, Settings, launch

    named = {}
    for given in models or ():
        name, _, path = given.partition("=")
        if not path or Path(given).is_file():
            name, path = Path(given).stem, given
        if name in named:
            raise ValueError(f"two models are named {name}")
        named[name] = Path(path).expanduser()
    limits = Limits(max_body_mb, max_nodes, max_edges, max_graphs, max_depth, max_queue)
    launch.serve(Settings(named, device, threads, workers, limits), host, port)
