"""Shows a batch job's progress and errors, and turns its counts into an exit status."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from .messages import NOTHING_DONE, SOME_FAILED, say

if TYPE_CHECKING:
    from ..runtime.jobs import JobStatus

_MAX_ERRORS_SHOWN = 20
_BAR_DELAY_SECONDS = 0.5  # A quick job never pays for importing rich.


def run_job(
    job: Callable[..., "JobStatus"],
    out: Path | None,
    reads_stdin: bool,
    second_out: Path | None = None,
) -> None:
    """Call `job(on_progress=...)`, print its counts, and exit with a status if any input failed."""
    try:
        with ExitStack() as stack:
            status = job(on_progress=_ProgressDisplay(out, stack))
    except BrokenPipeError:  # `| head` has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit() from None
    except KeyboardInterrupt:
        can_be_resumed = (out or second_out) and not reads_stdin
        say("interrupted; add --resume to finish" if can_be_resumed else "interrupted")
        raise typer.Exit(128 + signal.SIGINT) from None
    say(f"{status.done:,} done, {status.failed:,} failed")
    if status.failed:
        raise typer.Exit(SOME_FAILED if status.done else NOTHING_DONE)


class _ProgressDisplay:
    """Prints the first errors and, on a terminal, draws a bar that `stack` clears at its end."""

    def __init__(self, out: Path | None, stack: ExitStack) -> None:
        self._stack = stack
        results_go_to_terminal = out is None and sys.stdout.isatty()
        self._wants_bar = sys.stderr.isatty() and not results_go_to_terminal
        self._bar: Any = None
        self._error_count = 0
        # The time and the count of the first status. What came before says nothing of the rate.
        self._start: tuple[float, int] | None = None

    def __call__(self, status: "JobStatus") -> None:
        for error in status.new_errors:
            self._error_count += 1
            if self._error_count <= _MAX_ERRORS_SHOWN:
                say(f"error: {error}")
            elif self._error_count == _MAX_ERRORS_SHOWN + 1:
                say("further errors are only in the output")
        answered = status.done + status.failed
        if self._start is None:
            self._start = time.monotonic(), answered
        start_time, start_count = self._start
        elapsed = time.monotonic() - start_time
        if self._wants_bar and elapsed > _BAR_DELAY_SECONDS:
            rate = (answered - start_count) / elapsed
            self._draw(f"{answered:,} answered, {rate:,.0f}/s", status.share)

    def _draw(self, description: str, share: float | None) -> None:
        from rich.console import Console
        from rich.progress import Progress

        if self._bar is None:
            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar = self._stack.enter_context(bar)
            self._bar.add_task("", total=None)
        self._bar.update(0, description=description, completed=share, total=1 if share else None)
