"""Shows on a terminal which stage an export has reached."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


@contextmanager
def stages() -> Iterator[Callable[[str], None]]:
    """Yield a function that announces a stage. Off a terminal, it does nothing."""
    progress = Progress(
        SpinnerColumn(),
        TextColumn("export: {task.description}"),
        TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not (sys.stderr and sys.stderr.isatty()),
    )
    task = progress.add_task("starting")
    if progress.disable:
        yield lambda stage: None
        return
    with progress:
        yield lambda stage: progress.update(task, description=stage)
