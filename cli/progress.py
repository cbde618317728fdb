"""Shows a batch job's progress and failures, and turns its counts into an exit status."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import typer

from ..base.errors import InputError, ModelError
from .messages import NOTHING_DONE, SOME_FAILED, say

_MOST_MESSAGES = 20
_BAR_AFTER = 0.5  # Seconds. A quick job never pays for importing rich.


class Watcher:
    def __init__(
        self, share: Callable[[], float | None], out: Path | None, stack: ExitStack
    ) -> None:
        self._share, self._stack, self._began = share, stack, time.monotonic()
        self._wants_bar = sys.stderr.isatty() and (out is not None or not sys.stdout.isatty())
        self._bar: Any = None
        self._messages, self._before = 0, 0
        self.done = self.failed = 0

    def __call__(self, answers: Sequence[Any], done: int, failed: int) -> None:
        if not answers and not self.done:
            self._before = done  # What an earlier attempt finished says nothing of the rate.
        self.done, self.failed = done, failed
        for answer in answers:
            if answer.error is not None:
                self._messages += 1
                if self._messages <= _MOST_MESSAGES:
                    say(f"error: {answer.error}")
                elif self._messages == _MOST_MESSAGES + 1:
                    say("further errors are only in the output")
        elapsed = time.monotonic() - self._began
        if self._wants_bar and elapsed > _BAR_AFTER:
            self._draw(f"{done:,} answered, {(done - self._before) / elapsed:,.0f}/s")

    def _draw(self, status: str) -> None:
        from rich.console import Console
        from rich.progress import Progress

        if self._bar is None:
            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar = self._stack.enter_context(bar)
            self._bar.add_task("", total=None)
        share = self._share()
        self._bar.update(0, description=status, completed=share, total=share and 1)


@contextmanager
def watching(share: Callable[[], float | None], out: Path | None) -> Iterator[Watcher]:
    """Yields the job's observer. At the end it prints the counts, and exits if any input failed."""
    sys.setswitchinterval(1e-4)  # Or the model's thread idles 5 ms for the GIL after every batch.
    again = "; add --resume to finish" if out else ""
    try:
        with ExitStack() as stack:
            yield (watcher := Watcher(share, out, stack))
    except BrokenPipeError:  # `| head` has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit() from None
    except KeyboardInterrupt:
        say(f"interrupted{again}")
        raise typer.Exit(128 + signal.SIGINT) from None
    except OSError as error:
        if error.filename and not (out and str(error.filename).startswith(str(out))):
            raise
        raise ModelError(f"{out or 'standard output'}: {error.strerror or error}{again}") from None
    if not watcher.done:
        raise InputError("the input holds nothing to answer")
    say(f"{watcher.done - watcher.failed:,} done, {watcher.failed:,} failed")
    if watcher.failed:
        raise typer.Exit(SOME_FAILED if watcher.failed < watcher.done else NOTHING_DONE)
