"""Measures where a model's time goes, and how much of it is in ops that were not fused."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..base.errors import InputError
from ..graphs.readers import GRAPH_SUFFIXES, GraphFiles, expand
from ..graphs.schema import Arrays
from . import native
from .model import Model
from .precision import Precision
from .predictor import Predictor

MAX_GRAPHS = 256  # onnxruntime keeps a record of every node of every run, and has a limit on those.
PASSES = 4  # Each node's best time counts. That leaves out cold caches, and other processes.


@dataclass(frozen=True)
class OpTime:
    """The time of all the nodes of one op whose results have the same shape after the first axis.

    Attributes:
        on_kernels: False for one of onnxruntime's own ops, which was not fused.
        shape: That of the largest first result.
    """

    op: str
    on_kernels: bool
    nodes: int
    shape: list[int]
    milliseconds: float
    share: float


@dataclass(frozen=True)
class Profile:
    """One pass over some graphs. `ops` has the slowest first, and their shares add up to 1."""

    graphs: int
    milliseconds: float
    unfused_share: float
    ops: list[OpTime]
    kernels: str
    precision: Precision


def profile_files(
    model: str | os.PathLike[str], graphs: str, precision: Precision = "fp32"
) -> Profile:
    """Profile a model on the first graphs of a file, folder or glob, on one CPU thread."""
    with TemporaryDirectory() as folder:
        opened = Model(model, "cpu", 1, precision=precision, trace_prefix=Path(folder, "trace"))
        try:
            predictor = Predictor(opened)
            checked = _read_graphs(predictor, graphs)
            for _ in range(PASSES):
                _answer_all(predictor, checked)
        finally:
            trace = opened.finish_trace()
        events = json.loads(trace.read_bytes())
    ops = op_times(quickest_events(events))
    return Profile(
        graphs=len(checked),
        milliseconds=sum(op.milliseconds for op in ops),
        unfused_share=sum(op.share for op in ops if not op.on_kernels),
        ops=ops,
        kernels=opened.kernels,
        precision=opened.precision,
    )


def _read_graphs(predictor: Predictor, name: str) -> dict[str, Arrays]:
    """Return the checked graphs, by their places in their files."""
    checked = {}
    records = GraphFiles(expand([name], GRAPH_SUFFIXES), predictor.schema, labels=False)
    for record in islice(records, MAX_GRAPHS):
        try:
            if record.graph is None:
                raise InputError(record.error)
            checked[record.place] = predictor.check(record.graph)
        except InputError as error:
            raise InputError(f"{record.place}: {error}") from None
    if not checked:
        raise InputError(f"{name} holds no graphs to profile")
    return checked


def _answer_all(predictor: Predictor, graphs: dict[str, Arrays]) -> None:
    for place, outcome in zip(graphs, predictor.answer(list(graphs.values())), strict=True):
        if isinstance(outcome, InputError):
            raise InputError(f"{place}: {outcome}")


def quickest_events(events: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the events of one pass, each taken from the pass in which it was quickest."""
    nodes = [event for event in events if event["cat"] == "Node"]
    per_pass = len(nodes) // PASSES
    return [min(nodes[at::per_pass], key=lambda event: event["dur"]) for at in range(per_pass)]


def op_times(events: Iterable[dict[str, Any]]) -> list[OpTime]:
    """Add up the nodes' events by op and shape."""
    groups = defaultdict(list)
    for event in events:
        groups[event["args"]["op_name"], *_result_shape(event)[1:]].append(event)
    total = sum(event["dur"] for group in groups.values() for event in group)
    times = []
    for (op, *_), group in groups.items():
        microseconds = sum(event["dur"] for event in group)
        times.append(
            OpTime(
                op=op,
                on_kernels=op in native.kernel_ops(),
                nodes=len({event["name"] for event in group}),
                shape=max(map(_result_shape, group)),
                milliseconds=microseconds / 1000,
                share=microseconds / max(total, 1),
            )
        )
    return sorted(times, key=lambda each: -each.milliseconds)


def _result_shape(event: dict[str, Any]) -> list[int]:
    results = event["args"].get("output_type_shape") or [{"": []}]
    (shape,) = results[0].values()
    return shape
