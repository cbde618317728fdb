"""Finds out whether a module gives a graph the same answer in a batch as alone."""

from contextlib import suppress

import numpy as np
import torch

from ...graphs import Batch, Schema
from ...graphs.schema import EDGES, GRAPHS, NODES, PAIRS, Arrays
from ..inputs.axes import Dims, Tensors
from ..inputs.calling import Caller
from ..inputs.samples import Case, sample
from .comparing import TOLERANCE, relative_error

_HUB = Case([(4, 3000)])
_GRAPHS = (
    Case([(7, 12)]),
    Case([(31, 200)], negative=True),
    Case([(12, 9)]),
    Case([(6, 70)], isolated=0),
)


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
    # Some ties between graphs only show past a threshold, so one mate is extreme in every way.
    hub = _arrays(sample(caller.example, dims, _HUB, noise))
    loud = {name: 1e4 * a if a.dtype.kind == "f" else a for name, a in hub.items()}
    for mate in (loud, hub):  # If its floats are categories, the module cannot take the first.
        graphs = [{"edge_index": np.zeros((2, 0), np.int64)} | g for g in (mate, *samples)]
        batch = Batch(graphs, schema)
        with suppress(Exception):
            together = batch.split(answer(batch.inputs))[1:]
            return all(
                relative_error(merged[name], alone[name]) <= TOLERANCE
                for merged, alone in zip(together, map(answer, samples), strict=True)
                for name in alone
            )
    return False


def _arrays(tensors: Tensors) -> Arrays:
    return {name: tensor.numpy() for name, tensor in tensors.items()}
