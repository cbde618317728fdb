"""The `predict` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from .options import Device, ModelFile, Out, Precision, Resume, Threads
from .progress import run_job


def predict(
    model: ModelFile,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="INPUT...", help="Graph files, folders or globs; - is stdin."),
    ] = None,
    nodes: Annotated[Path | None, typer.Option(help="A table with id and features.")] = None,
    edges: Annotated[Path | None, typer.Option(help="A table with source and target.")] = None,
    pairs: Annotated[Path | None, typer.Option(help="A table of pairs for a link model.")] = None,
    out: Out = None,
    resume: Resume = False,
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Add the node or graph embeddings.")
    ] = False,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS|local", help="Run on Ray; --out is then a folder of shards."),
    ] = None,
    device: Device = "auto",
    threads: Threads = None,
    precision: Precision = "fp32",
) -> None:
    """Run a model on graphs."""
    from ..runtime.jobs import predict_files

    inputs = inputs or []
    job = partial(
        predict_files,
        model,
        inputs,
        out,
        nodes=nodes,
        edges=edges,
        pairs=pairs,
        resume=resume,
        embeddings=embeddings,
        ray=ray,
        device=device,
        threads=threads,
        precision=precision,
    )
    run_job(job, out, reads_stdin="-" in inputs)
