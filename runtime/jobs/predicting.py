"""Runs a model on files of graphs: what `gnnserve predict` does."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...base.errors import InputError
from ...graphs.readers import GRAPH_SUFFIXES, expand
from ...graphs.readers.files import MOLECULE_SUFFIXES
from ..precision import Precision
from ..predictor import Predictor
from ..session import Device
from .formats import suffix_of
from .graph_job import GraphJob, GraphRun
from .input_watch import InputWatch
from .journal import Journal, precision_option
from .running import write_to_file, write_to_stdout
from .status import JobStatus, OnProgress

PathLike = str | os.PathLike[str]

_SWITCH_SECONDS = 1e-4


def predict_files(
    model: PathLike,
    inputs: PathLike | Iterable[PathLike] = (),
    out: PathLike | None = None,
    *,
    nodes: PathLike | None = None,
    edges: PathLike | None = None,
    pairs: PathLike | None = None,
    resume: bool = False,
    embeddings: bool = False,
    ray: str | None = None,
    device: Device = "auto",
    threads: int | None = None,
    precision: Precision = "fp32",
    on_progress: OnProgress | None = None,
) -> JobStatus:
    """Run a model on graph files or tables as a resumable job, and return the final counts.

    A bad graph gets an error in the output, and the job goes on.

    Args:
        inputs: Graph files, folders or globs. Leave it out to give the tables `nodes`, `edges`
            and `pairs`, as far as the model needs them.
        out: A .jsonl, .parquet or .csv file, which appears only once it is complete. Without it,
            JSON Lines go to standard output.
        resume: Finish the job that was stopped while it wrote `out`, if there is one.
        ray: The address of a Ray cluster, or "local". `out` is then a folder of shards.
        on_progress: Is called with a `JobStatus` after each chunk of graphs.

    Raises:
        InputError: The job cannot be done as asked, or an input changed while it ran.
        ModelError: The machine or the model failed. The job can be resumed.
    """
    names = as_list(inputs)
    given_tables = {"nodes": nodes, "edges": edges, "pairs": pairs}
    tables = {name: Path(path) for name, path in given_tables.items() if path is not None}
    if bool(names) == bool(tables) or (tables and nodes is None):
        raise InputError("give either graph files, or both --nodes and --edges")
    if out is None and (resume or ray):
        raise InputError(f"{'--resume' if resume else '--ray'} needs --out")
    model = Path(model)
    out = None if out is None else Path(out)

    suffix = suffix_of(out)
    # With Ray, this process opens the model only to refuse a job that no worker could do.
    predictor = Predictor(model, "cpu" if ray else device, threads, precision=precision)
    input_suffixes = MOLECULE_SUFFIXES if predictor.schema.molecule_features else GRAPH_SUFFIXES
    job = GraphJob(expand(names, input_suffixes), tables, suffix, embeddings)
    watch = InputWatch(job.paths)
    run = GraphRun(job, predictor)
    if out is None:
        with _quick_thread_switches():
            return write_to_stdout(run, run.output, watch, on_progress)

    options = {"embeddings": embeddings, "ray": bool(ray)} | precision_option(precision)
    journal = Journal(out, model, watch, options)
    if ray:
        from .cluster import ClusterJob

        cluster_job = ClusterJob(job, model, device, threads, journal, precision)
        return cluster_job.run(ray, resume, on_progress)
    with _quick_thread_switches():
        return write_to_file(run, run.output, journal, resume, on_progress)


def as_list(inputs: PathLike | Iterable[PathLike]) -> list[str]:
    """Return one path, or several, as a list of names."""
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return [os.fspath(path) for path in paths]


@contextmanager
def _quick_thread_switches() -> Iterator[None]:
    """Keep the model's threads from waiting Python's usual 5 ms for the GIL after every batch."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
