from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from ..base.errors import InputError
from .options import Device, ModelFile, Out, Resume, Threads
from .progress import watching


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
) -> None:
    """Run a model on graphs."""
    from ..graphs.readers import GRAPH_SUFFIXES, expand
    from ..runtime import Predictor
    from ..runtime.jobs import running
    from ..runtime.jobs.formats import suffix_of
    from ..runtime.jobs.graph_answers import GraphAnswer, answer_records
    from ..runtime.jobs.graph_job import GraphJob
    from ..runtime.jobs.journal import Journal

    tables = [path for path in (nodes, edges, pairs) if path]
    if bool(inputs) == bool(tables) or (tables and not (nodes and edges)):
        raise InputError("give either graph files, or both --nodes and --edges")
    if out is None and (resume or ray):
        raise InputError(f"{'--resume' if resume else '--ray'} needs --out")
    job = GraphJob(expand(inputs or (), GRAPH_SUFFIXES), tables, suffix_of(out), embeddings)
    predictor = Predictor(model, "cpu" if ray else device, threads)
    if tables and not pairs and predictor.interpreter.level == "pairs":
        raise InputError(f"{model} is a link model: give the pairs to score as --pairs")
    output, records = job.output(predictor), job.records(predictor.schema)
    journal = out and Journal(out, model, job.paths, {"embeddings": embeddings, "ray": bool(ray)})

    if ray and journal:
        from ..runtime.jobs.cluster import ClusterJob

        cluster = ClusterJob(job, model, device, threads, journal)
        with watching(cluster.share_done, out) as watcher:
            cluster.run(ray, resume, watcher)
        return

    def answers(skip: int) -> Iterable[list[GraphAnswer]]:
        return answer_records(predictor, islice(records, skip, None), embeddings)

    with watching(records.share_read, out) as watcher:
        running.write(answers, output, watcher, journal, resume)
