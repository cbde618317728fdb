"""Follows each column through the ops that only move columns about, such as Concat and Slice.

A row is described by an array of labels in the row's shape. Doing to the labels what the op does to
each row shows where every column ends up.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from onnx_ir import Node, Value

from .matching import VIEWS, constant, constant_list, inputs_of
from .shapes import row_count, row_shape

Labels = NDArray[np.int64]

MOVES = (*VIEWS, "Concat", "Split", "Slice", "Gather", "Transpose", "Expand", "Tile")


def move_columns(node: Node, labels_of: Callable[[Value], Labels]) -> list[Labels] | None:
    """Return the labels of each output, if `node` keeps every row and only moves its columns."""
    if node.op_type not in MOVES:
        return None
    sources = inputs_of(node) if node.op_type == "Concat" else inputs_of(node)[:1]
    if any(row_shape(value) is None for value in (*sources, *node.outputs)):
        return None
    move = _move_of(node)
    return move(*map(labels_of, sources)) if move else None


def _move_of(node: Node) -> Callable[..., list[Labels]] | None:
    """Return what `node` does to one row. An axis of a row is one less than that of the tensor."""
    source, *arguments = inputs_of(node)
    before, after = row_shape(source) or (), row_shape(node.outputs[0]) or ()
    rank = len(before) + 1
    axis = node.attributes.get_int("axis", 0) % rank - 1
    kind = node.op_type

    if kind in VIEWS and math.prod(before) == math.prod(after):
        return lambda row: [row.reshape(after)]
    if kind == "Concat" and axis >= 0:
        return lambda *rows: [np.concatenate(rows, axis)]
    if kind == "Split" and axis >= 0:
        ends = np.cumsum([(row_shape(output) or ())[axis] for output in node.outputs])
        return lambda row: np.split(row, ends[:-1], axis)
    if kind == "Gather" and axis >= 0 and (index := constant(arguments[0])) is not None:
        in_range = np.all((-before[axis] <= index) & (index < before[axis]))
        return (lambda row: [np.asarray(row.take(index, axis))]) if in_range else None
    if kind == "Transpose" and (order := node.attributes.get_ints("perm")) and order[0] == 0:
        return lambda row: [row.transpose([at - 1 for at in order[1:]])]
    if kind == "Tile" and (repeats := constant_list(arguments[0])) and repeats[0] == 1:
        return lambda row: [np.tile(row, repeats[1:])]
    if (
        kind == "Expand"
        and len(before) == len(after)
        and row_count(source) == row_count(node.outputs[0])
    ):
        return lambda row: [np.broadcast_to(row, after)]
    if kind == "Slice" and (slices := _slices_within_rows(node, rank)) is not None:
        return lambda row: [row[slices]]
    return None


def _slices_within_rows(node: Node, rank: int) -> tuple[slice, ...] | None:
    """Return a Slice's ranges on the axes after the first, if it takes all of the first."""
    if None in node.inputs[:-1]:
        return None
    given = [constant_list(value) for value in inputs_of(node)[1:]]
    known = [values for values in given if values is not None]
    if len(known) < len(given):
        return None
    starts, ends, *optional = known
    axes = optional[0] if optional else range(len(starts))
    steps = optional[1] if len(optional) > 1 else [1] * len(starts)
    slices = [slice(None)] * rank
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        takes_all = start == 0 and end >= 2**31 - 1 and step == 1
        if step < 0 or (axis % rank == 0 and not takes_all):
            return None
        slices[axis] = slice(start, end, step)
    return tuple(slices[1:])


def make_labels(source: int, row: tuple[int, ...]) -> Labels:
    """Return labels for the columns of the source with this number."""
    return (np.arange(math.prod(row), dtype=np.int64) + (source << 32)).reshape(row)


def split_labels(labels: Labels) -> tuple[Labels, Labels]:
    """Return the source's number and the column for each label, as flat arrays."""
    return np.divmod(labels.ravel(), 1 << 32)


def trace_columns(value: Value) -> tuple[list[Value], Labels, Labels]:
    """Return the values that the columns of `value` were first made in.

    Also returns, for each column, which of those it is from and which column it is there.
    """
    sources: list[Value] = []
    known: dict[Value, Labels] = {}

    def labels_of(part: Value) -> Labels:
        if part not in known:
            producer = part.producer()
            moved = move_columns(producer, labels_of) if producer else None
            if producer and moved is not None:
                known.update(zip(producer.outputs, moved, strict=True))
            else:
                known[part] = make_labels(len(sources), row_shape(part) or ())
                sources.append(part)
        return known[part]

    return sources, *split_labels(labels_of(value))
