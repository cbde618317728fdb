"""The `gnnserve` command. Each subcommand imports its heavy libraries only when it runs."""

import logging
import os
import sys
import traceback

import typer

from .doctor import doctor
from .evaluate import evaluate
from .export import export
from .extract import extract
from .failures import describe_failure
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
for command in (extract, predict, serve, inspect, doctor, train, evaluate, export):
    app.command()(command)


class _MessageHandler(logging.Handler):
    """Prints each log record as one line of standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
        if record.exc_info and _is_debugging():
            traceback.print_exception(*record.exc_info)


def main() -> None:
    """Run the command in `sys.argv`. A failure prints one line and exits with status 2."""
    log = logging.getLogger("gnnserve")
    log.addHandler(_MessageHandler())
    log.setLevel(logging.DEBUG if _is_debugging() else logging.INFO)
    log.propagate = False
    try:
        app()
    except Exception as error:
        if _is_debugging():
            _print_traceback(error)
        say(describe_failure(error))
        sys.exit(NOTHING_DONE)


def _is_debugging() -> bool:
    return os.environ.get("GNNSERVE_DEBUG", "0") not in ("", "0")


def _print_traceback(error: Exception) -> None:
    """Print the traceback of `error` and of its causes, even those that `from None` hid."""
    cause: BaseException | None = error
    while cause is not None:
        cause.__suppress_context__ = False
        cause = cause.__context__
    traceback.print_exception(error)
