"""`gnnserve serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..base.errors import InputError
from .options import Device


def _limit(help_text: str) -> Any:
    return typer.Option(min=1, help=help_text)


def serve(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=MODEL.onnx]...", help="NAME defaults to the file's name."),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    workers: Annotated[
        int, typer.Option(min=1, max=256, help="How many processes answer requests.")
    ] = 1,
    device: Device = "auto",
    threads: Annotated[
        int, typer.Option(min=1, max=1024, help="Threads for each model in each worker.")
    ] = 1,
    max_body_mb: Annotated[int, _limit("The largest request body.")] = 64,
    max_nodes: Annotated[int, _limit("The most nodes in one graph, of all types.")] = 1_000_000,
    max_edges: Annotated[int, _limit("The most edges in one graph, of all types.")] = 10_000_000,
    max_graphs: Annotated[int, _limit("The most graphs in one request.")] = 10_000,
    max_depth: Annotated[int, _limit("The most levels of JSON nesting.")] = 32,
    max_queue: Annotated[int, _limit("The most requests that a worker holds at once.")] = 256,
) -> None:
    """Serve the receipt model, and any others, over HTTP."""
    from ..serve import Limits, Settings, launch

    limits = Limits(max_body_mb, max_nodes, max_edges, max_graphs, max_depth, max_queue)
    settings = Settings(_named_models(models or []), device, threads, workers, limits)
    launch.serve(settings, host, port)


def _named_models(arguments: list[str]) -> dict[str, Path]:
    """Return each model's file by name, from arguments that are NAME=PATH or just PATH."""
    models = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not path or Path(argument).is_file():
            name, path = Path(argument).stem, argument
        if name in models:
            raise InputError(f"two models are named {name}")
        models[name] = Path(path).expanduser()
    return models
