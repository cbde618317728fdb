"""Writes the one graph of a published data set, such as Pubmed, as a file that can be served."""

from itertools import islice
from pathlib import Path

import numpy as np

from ...base.errors import InputError
from ..run_folder import Run
from .datasets import open_data, own_graphs
from .spec import TaskSpec


def write_graph_file(folder: Path, data: Path | None, path: Path) -> None:
    """Write the graph that the run in `folder` was trained on to `path`, without its labels."""
    run = Run.open(folder)
    if path.suffix != ".npz":
        raise InputError(f"{path}: the graph's name must end in .npz")
    if "schema" not in run.spec:
        raise InputError(f"{folder}: this model reads documents, so it has no graph to serve")
    source, schema = run.recipe.data.source, TaskSpec.from_json(run.spec).schema
    if own_graphs(source, data):
        raise InputError(f"{data}: give this graph's own file or tables to serve --graph")
    records = list(islice(open_data(source, data, schema=schema)("train"), 2))
    if len(records) != 1 or records[0].graph is None:
        raise InputError(f"{source} has many graphs, but a stored graph is exactly one")
    arrays = schema.check(records[0].graph)
    arrays.pop("pairs", None)
    np.savez_compressed(path, **arrays)  # pyright: ignore[reportArgumentType]
