"""Finds how far a model sees, and confirms it by running the file on a cut of a larger graph."""

import logging

import torch
from torch import Tensor
from torch.export import ExportedProgram

from ...graphs import TensorSpec
from ...graphs.schema import GRAPHS, PAIRS, Role
from ...runtime.metadata import ReceptiveField
from ...runtime.model import Model
from ..inputs.random_graphs import Case, edge_axes, node_axes
from ..inputs.signature import Signature, Tensors
from ..inputs.trials import Trials
from .checking import as_arrays
from .comparing import TOLERANCE, relative_error
from .hops import count_hops
from .mixing import Mixing

log = logging.getLogger(__name__)

_SPARSE_GRAPH = Case([(400, 640)], isolated=0)  # A few hops reach only a small part of it.
_ASKED = 4  # How many nodes of each type, and how many pairs, the cut is made for.
_MARGIN = 10  # Times the usual tolerance: a missing hop shows far more than rounding does.

Masks = dict[str, Tensor]  # For each axis, which of its rows are chosen.
Rows = dict[str, Tensor]  # For each axis, the numbers of its chosen rows, in their new order.


def find_receptive_field(
    program: ExportedProgram, mixing: Mixing, model: Model, trials: Trials
) -> ReceptiveField | None:
    """Return the part of a graph that a node's answer depends on. None is the whole graph."""
    try:
        return _confirmed_field(program, mixing, model, trials)
    except Exception:  # The file is sound all the same, and the whole graph is never too little.
        log.debug("could not tell how far the model sees", exc_info=True)
        return None


def _confirmed_field(
    program: ExportedProgram, mixing: Mixing, model: Model, trials: Trials
) -> ReceptiveField | None:
    signature, outputs = trials.plan.signature, model.metadata.schema.outputs
    if trials.plan.rejection or not all(map(_can_be_cut, signature.specs.values())):
        return None
    if any(GRAPHS in spec.shape for spec in outputs.values()):
        return None
    field = count_hops(program, signature, mixing)
    if field is None:
        return None

    whole = trials.sample(_SPARSE_GRAPH)
    asked, kept = _rows_needed(signature, whole, field)
    rows = _reordered(signature, whole, kept, field)
    expected = model.run(as_arrays(whole))
    actual = model.run(as_arrays(_cut(signature, whole, rows)))
    for name, spec in outputs.items():
        ((dimension, axis),) = spec.counted_axes.items()
        is_asked = asked[axis][rows[axis]]
        in_whole = expected[name].take(rows[axis][is_asked].numpy(), dimension)
        in_cut = actual[name].compress(is_asked.numpy(), dimension)
        if relative_error(in_cut, in_whole) > _MARGIN * TOLERANCE:
            return None
    return field


def _can_be_cut(spec: TensorSpec) -> bool:
    if spec.role is Role.INDEX:
        return len(spec.indexes) == 2 and all(isinstance(end, str) for end in spec.indexes)
    return spec.role is not Role.OFFSETS


def _rows_needed(
    signature: Signature, graph: Tensors, field: ReceptiveField
) -> tuple[Masks, Masks]:
    """Return the rows that are asked for, and those that their answers depend on."""
    sizes = signature.sizes_of(graph)
    pairs = [axis for axis in edge_axes(signature) if axis.endswith(PAIRS)]
    asked = {axis: torch.zeros(size, dtype=torch.bool) for axis, size in sizes.items()}
    for axis in {*node_axes(signature), *pairs, GRAPHS} & asked.keys():
        asked[axis][:_ASKED] = True
    kept = {axis: mask.clone() for axis, mask in asked.items()}
    links = [
        (str(spec.shape[1]), [str(target) for target in spec.indexes], graph[name].long())
        for name, spec in signature.specs.items()
        if spec.role is Role.INDEX
    ]
    near_ends = {"in": [1], "out": [0], "both": [0, 1]}[field.direction]
    for hop in range(field.hops + 1):
        for axis, ends, index in links:
            if hop and axis not in pairs:
                for row in near_ends:
                    kept[axis] |= kept[ends[row]][index[row]]
        for axis, ends, index in links:
            for end, nodes in zip(ends, index, strict=True):
                kept[end][nodes[kept[axis]]] = True
    return asked, kept


def _reordered(signature: Signature, graph: Tensors, kept: Masks, field: ReceptiveField) -> Rows:
    """Return the kept rows in another order, as a stored graph's cut keeps little of theirs.

    The nodes are reversed, and a sparse matrix's entries stay sorted. Edges that are followed in
    one direction are grouped by the node that depends on them, and keep their order within a group.
    """
    rows = {axis: mask.nonzero().flatten() for axis, mask in kept.items()}
    for axis in node_axes(signature):
        rows[axis] = rows[axis].flip(0)
    for name, spec in signature.specs.items():
        if spec.role is not Role.INDEX:
            continue
        axis = str(spec.shape[1])
        if name.endswith(".indices"):
            rows[axis] = rows[axis].flip(0)
        elif field.direction != "both":
            near_ends = graph[name][1 if field.direction == "in" else 0, rows[axis]]
            rows[axis] = rows[axis][near_ends.argsort(stable=True)]
    return rows


def _cut(signature: Signature, graph: Tensors, rows: Rows) -> Tensors:
    """Return one graph with only these `rows`, and its nodes numbered anew."""
    new_numbers = {}
    for axis, size in signature.sizes_of(graph).items():
        new_numbers[axis] = torch.zeros(size, dtype=torch.int64)
        new_numbers[axis][rows[axis]] = torch.arange(len(rows[axis]))
    cut = {}
    for name, spec in signature.specs.items():
        tensor = graph[name]
        for dimension, axis in spec.counted_axes.items():
            if axis != GRAPHS:
                tensor = tensor.index_select(dimension, rows[axis])
        if spec.role is Role.INDEX:
            numbers = [new_numbers[str(target)] for target in spec.indexes]
            tensor = torch.stack(
                [new[row.long()] for new, row in zip(numbers, tensor, strict=True)]
            )
        elif spec.role in (Role.SIZE, Role.COUNTS, Role.PTR):
            tensor = tensor.clamp(max=len(rows[str(spec.indexes[0])]))
        cut[name] = tensor.to(graph[name].dtype)
    return cut
