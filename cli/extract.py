from pathlib import Path
from typing import Annotated

import typer

from .options import Device, Out, Resume, Threads
from .progress import watching


def extract(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="Documents, folders or globs; - is stdin."),
    ],
    model: Annotated[
        Path | None, typer.Option(help="A receipt model.", show_default="the shipped one")
    ] = None,
    out: Out = None,
    resume: Resume = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Read company, date, address and total from receipts."""
    from ..receipts import Extractor
    from ..receipts.job import ReceiptJob
    from ..runtime.jobs import running
    from ..runtime.jobs.formats import suffix_of

    if resume and out is None:
        raise ValueError("--resume needs --out")
    job = ReceiptJob(Extractor(model, device, threads), inputs)
    output, journal = job.output(suffix_of(out)), None
    if out is not None:
        from ..runtime.jobs.journal import Journal

        journal = Journal(out, job.extractor.model.path, job.paths, {})
    with watching(job.share_read, out) as watcher:
        running.write(job.answers, output, watcher, journal, resume)
