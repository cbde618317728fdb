"""The `extract` command."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from .options import Device, Out, Precision, Resume, Threads
from .progress import run_job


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
    items: Annotated[
        Path | None,
        typer.Option(metavar="OUT", help="A .jsonl, .parquet or .csv file for a row per item."),
    ] = None,
    resume: Resume = False,
    device: Device = "auto",
    threads: Threads = None,
    precision: Precision = "fp32",
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        typer.Option(case_sensitive=False, help="For a date that the receipt does not settle."),
    ] = None,
    draw: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Also save each receipt with its fields and items outlined."
        ),
    ] = None,
) -> None:
    """Read the company, dates, sums, items and taxes of receipts and invoices."""
    from ..receipts.job import extract_files

    job = partial(
        extract_files,
        inputs,
        out,
        items=items,
        model=model,
        resume=resume,
        date_order=date_order,
        draw=draw,
        device=device,
        threads=threads,
        precision=precision,
    )
    run_job(job, out, reads_stdin="-" in inputs, second_out=items)
