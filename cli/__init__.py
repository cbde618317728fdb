"""The `gnnserve` command. Each subcommand imports its heavy libraries only when it runs."""

import logging
import os
import sys

import typer

from .evaluate import evaluate
from .export import export
from .extract import extract
from .inspect import inspect
from .messages import NOTHING_DONE, say
from .predict import predict
from .serve import serve
from .train import train

app = typer.Typer(
    help="Train graph neural networks, export them to verified ONNX, and run them fast.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (extract, predict, serve, inspect, train, evaluate, export):
    app.command()(command)

_EXTRAS = {
    "train": (
        *("torch", "torch_geometric", "onnx", "onnx_ir", "onnxscript", "safetensors"),
        *("matplotlib", "faker", "fast_tsp", "platformdirs", "rapidfuzz", "scipy", "skimage"),
    ),
    "ray": ("ray",),
}


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main() -> None:
    log = logging.getLogger("gnnserve")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except ModuleNotFoundError as error:
        extra = next((extra for extra, modules in _EXTRAS.items() if error.name in modules), None)
        if extra is None:
            raise
        say(f'error: this needs {error.name}; in the gnnserve checkout: pip install ".[{extra}]"')
    except ValueError as error:
        say(f"error: {error}")
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}")
    sys.exit(NOTHING_DONE)
