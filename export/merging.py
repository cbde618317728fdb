"""Finds out whether a module gives a graph the same answer in a batch as alone."""

import numpy as np
import torch

from ..graphs import Batch, Schema
from ..graphs.schema import EDGES, GRAPHS, NODES, PAIRS, Arrays
from .axes import Dims, Tensors
from .calling import Caller
from .samples import Case, sample
from .verification import TOLERANCE, relative_error

_GRAPHS = (Case([(7, 12)]), Case([(31, 200)], negative=True), Case([(12, 9)]))


def can_merge(caller: Caller, dims: Dims, schema: Schema, noise: bool) -> bool:
    """It cannot if, say, it pools or normalises over all rows without looking at `batch`."""
    splits = {(NODES,), (EDGES,), (PAIRS,), (GRAPHS,)}
    if "x" not in schema.inputs or schema.foreign_inputs() or not all(dims.values()):
        return False
    if any(
        spec.shape[:1] not in splits or any(isinstance(size, str) for size in spec.shape[1:])
        for spec in schema.outputs.values()
    ):
        return False

    def answer(inputs: Arrays) -> Arrays:
        return _arrays(caller.answer({name: torch.from_numpy(a) for name, a in inputs.items()}))

    samples = [_arrays(sample(caller.example, dims, case, noise)) for case in _GRAPHS]
    graphs = [{"edge_index": np.zeros((2, 0), dtype=np.int64)} | inputs for inputs in samples]
    batch = Batch(graphs, schema)
    try:
        together, apart = batch.split(answer(batch.inputs)), list(map(answer, samples))
    except Exception:  # One at a time is always right.
        return False
    return all(
        relative_error(merged[name], alone[name]) <= TOLERANCE
        for merged, alone in zip(together, apart, strict=True)
        for name in alone
    )


def _arrays(tensors: Tensors) -> Arrays:
    return {name: tensor.numpy() for name, tensor in tensors.items()}
