"""Reads from the data what a recipe leaves unsaid: widths, categories and classes."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from textwrap import shorten
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...graphs import Graph, Schema, TensorSpec
from ...graphs.records import Record
from ...graphs.schema import EDGES, NODES, PAIRS, as_numbers
from ..recipe import Recipe
from .datasets import open_data
from .labels import Example, class_numbers, read_labels

log = logging.getLogger(__name__)

MOST_NODES_FOR_WALKS = 4096
_LINE = 200
MOST_CLASSES = 10_000
_WIDEST_CATEGORY_RANGE = 2**22


@dataclass(frozen=True)
class Facts:
    """What a graph model's inputs and outputs mean. A run stores it, and so does its export."""

    task: str
    schema: Schema
    output: str  # "class", "labels" or "value"
    size: int
    classes: list[Any] | None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"schema": self.schema.to_json()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        return replace(cls(**record), schema=Schema.from_json(record["schema"]))

    def read(self, records: Iterable[Record], split: str) -> list[Example]:
        """Examples for a model that exists already."""
        return self.number(_check(records, self.schema, self.task, split), split)

    def number(self, examples: Sequence[Example], split: str) -> list[Example]:
        """The examples that have a label in this split, with classes as their numbers."""
        examples = [example for example in examples if len(example.y)]
        if not examples:
            raise InputError(f"the {split} split has nothing labelled")
        entry = () if self.output == "class" else (self.size,)
        for example in examples:
            if example.y.shape[1:] != entry:
                wanted = f"{self.size} values" if entry else "one class"
                raise InputError(f"{example.place}: each entry of y must hold {wanted}")
        if self.output != "class":
            return examples
        return [replace(e, y=class_numbers(e, self.classes or ())) for e in examples]


def survey(recipe: Recipe, root: Path | None) -> tuple[Facts, list[Example], list[Example]]:
    """The facts, and the training and validation examples. Every graph is checked first."""
    source, share = recipe.data.source, recipe.data.share
    records = iter(open_data(source, root, share)("train"))
    head = _up_to_an_edge(records)
    schema = _plain_schema(recipe, head)
    splits = {"train": _check(chain(head, records), schema, recipe.task, "train")}
    load = open_data(source, root, share, schema)
    splits["val"] = _check(load("val"), schema, recipe.task, "val")
    if source == "files":  # A fault in the test file should not wait for the end.
        try:
            splits["test"] = _check(load("test"), schema, recipe.task, "test")
        except FileNotFoundError:
            log.info("there is no test split")
    examples = list(chain(*splits.values()))
    listed = {"x": recipe.data.categorical, "edge_attr": recipe.data.edge_categorical}
    inputs = {
        name: replace(spec, categories=_categories(name, spec, listed.get(name, []), examples))
        for name, spec in schema.inputs.items()
    }
    facts = Facts(recipe.task, replace(schema, inputs=inputs), *_targets(recipe.task, examples))
    if any(len(example.y) for example in splits.get("test", ())):
        facts.number(splits["test"], "test")
    train = facts.number(splits["train"], "train")
    _tell(facts, train)
    return facts, train, facts.number(splits["val"], "val")


def _tell(facts: Facts, train: Sequence[Example]) -> None:
    """What was read from the data, where a stray column or a misspelt class shows at a glance."""
    for name, spec in facts.schema.inputs.items():
        if spec.columns:
            log.info("%s: %s", name, shorten(", ".join(spec.columns), _LINE))
    if facts.output == "class" and facts.task != "link_prediction":
        counts = np.bincount(np.concatenate([e.y for e in train]), minlength=facts.size)
        pairs = zip(facts.classes or (), counts, strict=True)
        log.info("training labels: %s", shorten(", ".join(f"{c} ({n:,})" for c, n in pairs), _LINE))
        if not counts.all():
            absent = (facts.classes or [])[counts.argmin()]
            log.warning("warning: the class %r has no training example", absent)


def column_moments(matrices: Sequence[NDArray]) -> tuple[NDArray, NDArray]:
    """Each column's mean and deviation over the rows of all matrices."""
    rows = max(sum(map(len, matrices)), 1)
    mean = np.sum([matrix.sum(axis=0, dtype=np.float64) for matrix in matrices], axis=0) / rows
    squares = np.sum([np.square(matrix - mean).sum(axis=0) for matrix in matrices], axis=0)
    return mean, np.sqrt(squares / rows)


def _up_to_an_edge(records: Iterable[Record]) -> list[Record]:
    """Only a graph with an edge shows how wide the edge features are."""
    head = []
    for record in records:
        head.append(record)
        if _width(record, "edge_index"):
            break
    if not head:
        raise InputError("the train split has no graphs")
    return head


def _graph(record: Record) -> Graph:
    if record.graph is None:
        raise InputError(f"{record.place}: {record.error}")
    return record.graph


def _width(record: Record, name: str) -> int:
    value = getattr(_graph(record), name)
    try:
        array = as_numbers(name, [] if value is None else value)
    except ValueError as error:
        raise InputError(f"{record.place}: {error}") from None
    return array.shape[1] if array.ndim > 1 else min(array.size, 1)


def _names(record: Record, name: str) -> tuple[str, ...] | None:
    return tuple((record.columns or {}).get(name, ())) or None


def _plain_schema(recipe: Recipe, head: Sequence[Record]) -> Schema:
    inputs = {
        "x": TensorSpec("float32", (NODES, max(_width(head[0], "x"), 1)), _names(head[0], "x")),
        "edge_index": TensorSpec("int64", (2, EDGES)),
        "batch": TensorSpec("int64", (NODES,)),
    }
    if recipe.data.edge_features and (width := _width(head[-1], "edge_attr")):
        if recipe.model.layer == "gated_gcn":
            inputs["edge_attr"] = TensorSpec(
                "float32", (EDGES, width), _names(head[-1], "edge_attr")
            )
        else:
            log.info("edge_attr is not used: only gated_gcn reads edge features")
    for name in ("edge_weight", "edge_type", "pos"):
        if recipe.data.source == "files" and _width(head[-1], name):
            log.info("%s is not used: to train on it, make it a column of x or edge_attr", name)
    if recipe.task == "link_prediction":
        inputs["pairs"] = TensorSpec("int64", (2, PAIRS))
    return Schema(inputs, {}, MOST_NODES_FOR_WALKS if recipe.data.random_walk else None)


def _check(records: Iterable[Record], schema: Schema, task: str, split: str) -> list[Example]:
    examples = []
    for record in records:
        graph = _graph(record)
        if task == "link_prediction" and split == "train" and graph.pairs is None:
            graph = replace(graph, pairs=graph.edge_index)
        try:
            arrays = schema.check(graph)
            labels = read_labels(graph, arrays, task, split, record.from_table)
            examples.append(Example(record.place, arrays, *labels))
        except ValueError as error:
            raise InputError(f"{record.place}: {error}") from None
    return examples


def _categories(
    name: str, spec: TensorSpec, columns: Sequence[int | str], examples: Sequence[Example]
) -> dict[int, list[int]]:
    categories = {}
    for listed in columns:
        listed = listed.casefold() if isinstance(listed, str) else listed
        known = spec.columns if isinstance(listed, str) else range(int(spec.shape[1]))
        if listed not in (known or ()):
            raise InputError(
                f"the recipe lists {listed!r} as categorical, but {name} has no such column"
            )
        column = list(known or ()).index(listed)
        for example in examples:
            values = example.arrays[name][:, column]
            if (odd := (values % 1 != 0) | (np.abs(values) >= 2**24)).any():
                raise InputError(
                    f"{example.place}: {name}[{odd.argmax()}][{column}] is {values[odd][0]:.7g}, "
                    "but a category is a whole number below 16,777,216"
                )
        values = np.unique(np.concatenate([e.arrays[name][:, column] for e in examples]))
        if np.ptp(values) >= _WIDEST_CATEGORY_RANGE:
            raise InputError(
                f"the categories in column {listed!r} of {name} span more than "
                f"{_WIDEST_CATEGORY_RANGE:,} numbers: number them from 0"
            )
        categories[column] = values.astype(np.int64).tolist()
    return categories


def _targets(task: str, examples: Sequence[Example]) -> tuple[str, int, list[Any] | None]:
    labelled = [example.y for example in examples if len(example.y)]
    if not labelled:
        raise InputError("the train split has nothing labelled")
    first = labelled[0]
    if task == "link_prediction":
        return "class", 2, [0, 1]
    if task == "graph_regression":
        return "value", first.shape[1], None
    if first.ndim == 2:
        return "labels", first.shape[1], list(range(first.shape[1]))
    alike = [y for y in labelled if y.ndim == 1 and y.dtype.kind == first.dtype.kind]
    classes = np.unique(np.concatenate(alike)).tolist()
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(f"y must hold 2 to {MOST_CLASSES:,} classes, but holds {len(classes):,}")
    return "class", len(classes), classes
