"""Finds out whether a file gives a graph the same answer in a batch as alone."""

import math
from collections.abc import Mapping, Sequence

from torch.export import ExportedProgram

from ...base.errors import InputError
from ...graphs import TensorSpec
from ...graphs.schema import Arrays
from ...runtime.model import Model
from ..inputs import values
from ..inputs.random_graphs import Case
from ..inputs.samplers import count_rows
from ..inputs.signature import Signature, Tensors
from ..inputs.trials import ONE_GRAPH, TRACED, Trials
from ..inputs.unions import disjoint_union
from .checking import as_arrays
from .diagnosis import locate_mixing
from .judging import Judge

FULL_BATCH_ROWS = 20_000  # More nodes and edges than `Predictor` puts in one batch on a CPU.
_MAX_COST = 5e8  # The elements that a full batch may compute.
_HUB_AND_LARGE_GRAPH = Case([(4, 600), (70, 150)], isolated=0)
_PROBES = (ONE_GRAPH, TRACED, "one node and no edges", "no edges")


def obstacle_in_trial(
    model: Model, program: ExportedProgram, trials: Trials, judge: Judge
) -> str | None:
    """Return why graphs cannot share a batch, if a full batch shows it.

    Graphs whose answers are known go first and last in it. Some ties between graphs only show past
    a threshold, so the graphs in between are extreme in size, degree and features.
    """
    signature = trials.plan.signature
    probes = [case for case in _PROBES if case in trials.cases]
    known = [trials.cases[case].inputs for case in probes]
    extreme = trials.sample(_HUB_AND_LARGE_GRAPH)
    filler = trials.cases[TRACED].inputs
    affordable_rows = _MAX_COST / trials.plan.cost_per_row
    copies = math.ceil(min(FULL_BATCH_ROWS, affordable_rows) / count_rows(signature, filler))

    # The module may refuse values that are far too large, or graphs of such shapes.
    loud = values.changed(signature, extreme, values.exaggerate)
    for others in ([loud, extreme], [extreme], []):
        parts = [*known, *others, *[filler] * copies, *known]
        try:
            outputs = model.run(as_arrays(disjoint_union(signature, parts)))
        except InputError as error:
            failure = f"the model fails on a full batch: {error}"
            continue
        pieces = _split(outputs, model.metadata.schema.outputs, signature, parts)
        for position in [*range(len(known)), *range(-len(known), 0)]:
            if objection := judge.objection(probes[position], pieces[position]):
                place = locate_mixing(program, signature, parts, position)
                return f"in a full batch, a graph's {objection}{place}"
        return None
    return failure  # pyright: ignore[reportPossiblyUnboundVariable]


def _split(
    outputs: Arrays, specs: Mapping[str, TensorSpec], signature: Signature, parts: Sequence[Tensors]
) -> list[Arrays]:
    """Return each part's rows of each output. The last part takes whatever is left."""
    sizes = [signature.sizes_of(part) for part in parts]
    pieces: list[Arrays] = [{} for _ in parts]
    for name, array in outputs.items():
        ((dimension, axis),) = specs[name].counted_axes.items()
        rows, start = array.swapaxes(0, dimension), 0
        for piece, size in zip(pieces, sizes, strict=True):
            stop = None if piece is pieces[-1] else start + size[axis]
            piece[name] = rows[start:stop].swapaxes(0, dimension)
            start += size[axis]
    return pieces
