"""`gnnserve serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..base.errors import InputError
from .options import Device, Precision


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
    graph: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=PATH",
            help="A graph for that model to be asked about: a file, or a folder of tables.",
        ),
    ] = None,
    precision: Precision = "fp32",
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
    named = _named_models(models or [])
    graphs = _named_graphs(graph or [], list(named))
    settings = Settings(named, device, threads, workers, limits, graphs=graphs, precision=precision)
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


def _named_graphs(arguments: list[str], models: list[str]) -> dict[str, Path]:
    """Return each graph by its model's name. With one model, an argument may be just PATH."""
    graphs = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not path or Path(argument).exists():
            if len(models) != 1:
                raise InputError(f"--graph {argument}: say which model it is for, as NAME=PATH")
            name, path = models[0], argument
        if name in graphs:
            raise InputError(f"{name} is given two graphs")
        graphs[name] = Path(path).expanduser()
    return graphs
