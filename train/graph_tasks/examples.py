"""Turns the records that a reader yields into checked, labelled examples."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...graphs import Graph, Schema
from ...graphs.records import Record
from ...graphs.schema import Arrays
from .labels import class_numbers, read_labels
from .spec import LEVELS, TaskSpec

log = logging.getLogger(__name__)

FEATURE_MATRICES = ("x", "edge_attr")


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """A checked graph with its labels.

    Attributes:
        place: Where the graph was read, such as "train.jsonl:7".
        mask: Which of its nodes, edges or pairs are in this split and have a label. For a
            graph task it has one entry.
        y: For each row in the mask, a class, a row of 0 and 1, or a row of values. In a
            row, NaN stands for a target that is missing.
        unlabelled: How many rows of the split are not in the mask because they have no label.
        sparse: Whether the model is handed `x` as a sparse tensor.
        from_table: Whether it was read from tables, in which the label 1 may also be a name.
    """

    place: str
    arrays: Arrays
    mask: NDArray[np.bool_]
    y: NDArray
    unlabelled: int = 0
    sparse: bool = False
    from_table: bool = False


def read_examples(records: Iterable[Record], spec: TaskSpec, split: str) -> list[Example]:
    """Return the labelled examples of a split, for a model that already exists."""
    return encode_labels(check_records(records, spec.schema, spec.task, split), spec, split)


def check_records(
    records: Iterable[Record], schema: Schema, task: str, split: str
) -> list[Example]:
    """Check each record's features against `schema`, and its labels against `task`."""
    examples = []
    for record in records:
        graph = graph_of(record)
        edge_label = (graph.extras or {}).get("edge_label")
        if edge_label is not None and (
            task == "link_prediction" or (task == "edge_classification" and graph.y is None)
        ):
            graph = replace(graph, y=edge_label)  # PyG's name. Its `y` then labels the nodes.
        if task == "link_prediction" and split == "train" and graph.pairs is None:
            graph = replace(graph, pairs=graph.edge_index)
        try:
            graph = _with_columns_in_order(graph, record, schema)
            arrays = schema.check(graph)
            labels = read_labels(graph, arrays, task, split, record.from_table)
        except InputError as error:
            raise InputError(f"{record.place}: {error}") from None
        examples.append(Example(record.place, arrays, *labels, from_table=record.from_table))
    return examples


def encode_labels(examples: Sequence[Example], spec: TaskSpec, split: str) -> list[Example]:
    """Return the examples that have a label, with each class replaced by its number."""
    labelled = [example for example in examples if len(example.y)]
    if not labelled:
        raise InputError(f"the {split} split has nothing labelled: labels go in y")
    _report_unlabelled(examples, spec, split)
    return [_encode(example, spec) for example in labelled]


def graph_of(record: Record) -> Graph:
    """Return the record's graph, or raise the error that kept it from being read."""
    if record.graph is None:
        raise InputError(f"{record.place}: {record.error}")
    return record.graph


def digest_of(arrays: Iterable[NDArray]) -> bytes:
    """Return a hash of the arrays' shapes and values."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        digest.update(array.tobytes())
    return digest.digest()


def digest_of_graph(example: Example) -> bytes:
    """Return a hash of what the model sees of an example."""
    names = (*FEATURE_MATRICES, "edge_index", "pairs")
    return digest_of(example.arrays[name] for name in names if name in example.arrays)


def _report_unlabelled(examples: Sequence[Example], spec: TaskSpec, split: str) -> None:
    lacking = [example for example in examples if example.unlabelled]
    if lacking:
        count = sum(example.unlabelled for example in lacking)
        message = "%s: %s with no label, which are left out: %d, the first in %s"
        log.info(message, split, LEVELS[spec.task], count, lacking[0].place)


def _encode(example: Example, spec: TaskSpec) -> Example:
    if spec.output != "class":
        if example.y.shape[1:] != (spec.size,):
            raise InputError(f"{example.place}: each entry of y must hold {spec.size} values")
        return example
    if example.y.ndim != 1:
        raise InputError(f"{example.place}: each entry of y must hold one class")
    try:
        return replace(example, y=class_numbers(example.y, spec.classes or (), example.from_table))
    except InputError as error:
        raise InputError(f"{example.place}: {error}") from None


def _with_columns_in_order(graph: Graph, record: Record, schema: Schema) -> Graph:
    """Put named feature columns in the schema's order, which is that of the first graph."""
    for name in FEATURE_MATRICES:
        spec = schema.inputs.get(name)
        given = [column.casefold() for column in (record.columns or {}).get(name, ())]
        wanted = [column.casefold() for column in (spec.columns or ())] if spec else []
        if not given or not wanted or given == wanted:
            continue
        if sorted(given) != sorted(wanted):
            raise InputError(
                f"{name} has the columns {', '.join(given)}, "
                f"but the first graph's has {', '.join(wanted)}"
            )
        order = [given.index(column) for column in wanted]
        rows = [[row[index] for index in order] for row in getattr(graph, name)]
        graph = replace(graph, **{name: rows})
    return graph
