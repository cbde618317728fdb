from pathlib import Path
from typing import Annotated, Literal

import typer

from ..base.errors import InputError
from .options import Device, Out, Resume, Threads
from .progress import watching


def extract(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...", help="Pictures, PDFs, OCR output, folders or globs; - is stdin."
        ),
    ],
    model: Annotated[
        Path | None, typer.Option(help="A receipt model.", show_default="the shipped one")
    ] = None,
    out: Out = None,
    resume: Resume = False,
    device: Device = "auto",
    threads: Threads = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        typer.Option(case_sensitive=False, help="For a date that the receipt does not settle."),
    ] = None,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also save each receipt with its fields outlined."),
    ] = None,
) -> None:
    """Read company, date, address and total from receipts."""
    from ..receipts import Extractor
    from ..receipts.job import ReceiptJob
    from ..runtime.jobs import running
    from ..runtime.jobs.formats import suffix_of

    if resume and out is None:
        raise InputError("--resume needs --out")
    job = ReceiptJob(Extractor(model, device, threads, date_order=date_order), inputs, draw)
    output, journal = job.output(suffix_of(out)), None
    if out is not None:
        from ..runtime.jobs.journal import Journal

        options = {"date_order": date_order} if date_order else {}
        journal = Journal(out, job.extractor.model.path, job.paths, options)
    with watching(job.share_read, out) as watcher:
        running.write(job.answers, output, watcher, journal, resume)
