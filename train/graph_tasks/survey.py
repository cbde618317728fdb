"""Reads the data for training, and finds in it the widths, the categories and the classes."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ...base.errors import InputError
from ...graphs import Schema, TensorSpec
from ...graphs.molecules.features import COLUMNS, FEATURE_VERSION
from ...graphs.records import Record
from ...graphs.schema import EDGES, NODES, PAIRS
from ...graphs.values import as_numbers
from ...model_zoo.graph_model import Output
from ..recipe import Recipe, changed_keys
from ..task import DataSource
from .categories import with_categories
from .data_report import describe, warn_of_leaks
from .datasets import open_data, own_graphs
from .datasets.molecules import Molecules
from .datasets.own_graphs import NoSuchSplitError, OwnGraphs, have_masks
from .examples import Example, check_records, encode_labels, graph_of
from .holdout import describe_holdout, hold_out
from .labels import is_text
from .spec import GRAPH_PREDICTION, LEVELS, Holdout, TaskSpec
from .task_choice import choose_graph_task

log = logging.getLogger(__name__)

MAX_NODES_FOR_WALKS = 4096
MAX_CLASSES = 10_000
_HOLDOUT_KEYS = ("data.val_share", "data.test_share", "data.split_seed", "data.group")


def survey(recipe: Recipe, data: DataSource) -> tuple[TaskSpec, list[Example], list[Example]]:
    """Check every graph, and return the spec, the training examples and the validation examples."""
    own = own_graphs(recipe.data.source, data, recipe.data.group, recipe.data.targets)
    recipe = _completed(recipe, own)
    schema, splits, holdout = _read_splits(recipe, own, data)
    examples = list(chain(*splits.values()))
    # A graph with no label is never in a batch, so its categories would stay untrained.
    training = [example for example in splits["train"] if len(example.y)]
    schema = with_categories(schema, recipe.data, training or examples, examples)
    spec = TaskSpec(recipe.task, schema, *_describe_targets(recipe.task, examples), holdout)
    spec = _with_target_names(spec, recipe.data.targets)
    if not any(len(example.y) for example in splits.get("test", ())):
        splits.pop("test", None)
    splits = {split: encode_labels(part, spec, split) for split, part in splits.items()}
    describe(spec, splits["train"])
    warn_of_leaks(splits)
    return spec, splits["train"], splits["val"]


def _completed(recipe: Recipe, own: OwnGraphs | None) -> Recipe:
    """Return the recipe with what it leaves to the data: the task, and the columns of molecules."""
    if recipe.task == GRAPH_PREDICTION:
        if own is None:
            raise InputError(f"{GRAPH_PREDICTION} is for data of your own: pass --data")
        task = choose_graph_task(own.load("train", 1.0, None))
        recipe = recipe.model_copy(update={"task": task})
    if not isinstance(own, Molecules):
        return recipe
    if LEVELS[recipe.task] != "graphs":
        raise InputError(f"molecules are labelled whole, so the task cannot be {recipe.task}")
    own.load("train", 1.0, None)  # Its first table sets the targets.
    return recipe.with_data(
        targets=own.targets,
        categorical=list(COLUMNS["x"]),
        edge_categorical=list(COLUMNS["edge_attr"]),
    )


def _read_splits(
    recipe: Recipe, own: OwnGraphs | None, data: DataSource
) -> tuple[Schema, dict[str, list[Example]], Holdout | None]:
    """Return the schema that the first graphs show, the checked splits, and how we made those."""
    settings, task = recipe.data, recipe.task
    records = open_data(settings.source, own or data, settings.share)("train")
    schema, training = _check_training_graphs(recipe, records)
    load = open_data(settings.source, own or data, settings.share, schema)

    holdout = None
    if own and not own.has_part("val") and not have_masks(records):
        test_share = 0.0 if own.has_part("test") else settings.test_share
        holdout = Holdout(settings.val_share, test_share, settings.split_seed, settings.group)
        splits, holdout = hold_out(list(records), training, task, holdout)
        describe_holdout(splits, task, holdout)
    else:
        for key in changed_keys(recipe):
            if key in _HOLDOUT_KEYS:
                log.warning("warning: %s is ignored, as the data has its own splits", key)
        splits = {"train": training, "val": check_records(load("val"), schema, task, "val")}

    # A fault in a test split of the user's should be found now, and not after training.
    if own and (own.has_part("test") or not holdout):
        try:
            splits["test"] = check_records(load("test"), schema, task, "test")
        except NoSuchSplitError:
            log.info("there is no test split")
    return schema, splits, holdout


def _check_training_graphs(
    recipe: Recipe, records: Iterable[Record]
) -> tuple[Schema, list[Example]]:
    """Infer the schema from the first graphs, and check all of them against it."""
    remaining = iter(records)
    first_records = _take_until_an_edge(remaining)
    schema = _infer_schema(recipe, first_records)
    records = chain(first_records, remaining)
    if _uses_edge_features(recipe) and "edge_attr" not in schema.inputs:
        records = _refuse_edge_features(records, first_records[-1])
    return schema, check_records(records, schema, recipe.task, "train")


def _take_until_an_edge(records: Iterator[Record]) -> list[Record]:
    """Take records up to the first with an edge, which shows how wide the edge features are."""
    taken = []
    for record in records:
        taken.append(record)
        if _width(record, "edge_index"):
            break
    if not taken:
        raise InputError("the train split has no graphs")
    return taken


def _infer_schema(recipe: Recipe, first_records: Sequence[Record]) -> Schema:
    """Return the model's inputs, as yet without their categories."""
    first, first_with_edges = first_records[0], first_records[-1]
    node_width = max(_width(first, "x"), 1)
    inputs = {
        "x": TensorSpec("float32", (NODES, node_width), _column_names(first, "x")),
        "edge_index": TensorSpec("int64", (2, EDGES)),
        "batch": TensorSpec("int64", (NODES,)),
    }
    edge_width = _width(first_with_edges, "edge_attr") if recipe.data.edge_features else 0
    if edge_width and _uses_edge_features(recipe):
        names = _column_names(first_with_edges, "edge_attr")
        inputs["edge_attr"] = TensorSpec("float32", (EDGES, edge_width), names)
    elif edge_width:
        log.info("edge_attr is not used: only gated_gcn reads edge features")
    elif recipe.data.edge_categorical and _uses_edge_features(recipe):
        log.warning("warning: data.edge_categorical is ignored, as the graphs have no edge_attr")
    for name in ("edge_weight", "edge_type", "pos"):
        if recipe.data.source == "files" and _width(first_with_edges, name):
            log.info("%s is not used: to train on it, make it a column of x or edge_attr", name)
    if recipe.task == "link_prediction":
        inputs["pairs"] = TensorSpec("int64", (2, PAIRS))
    most_nodes = MAX_NODES_FOR_WALKS if recipe.data.random_walk else None
    version = FEATURE_VERSION if recipe.data.source == "molecules" else None
    return Schema(inputs, {}, most_nodes, molecule_features=version)


def _uses_edge_features(recipe: Recipe) -> bool:
    return recipe.data.edge_features and recipe.model.layer == "gated_gcn"


def _refuse_edge_features(records: Iterable[Record], without: Record) -> Iterator[Record]:
    """Pass the records on, unless one has edge features that `without` would make us drop."""
    for record in records:
        if _width(record, "edge_attr") and _width(record, "edge_index"):
            raise InputError(
                f"{without.place}: edge_attr is missing, though {record.place} has it; "
                "to train without it, set data.edge_features=false"
            )
        yield record


def _width(record: Record, name: str) -> int:
    """Return how many columns one of the graph's arrays has: 1 for a vector, 0 if it is absent."""
    value = getattr(graph_of(record), name)
    if value is None:
        return 0
    try:
        array = as_numbers(name, value)
    except InputError as error:
        raise InputError(f"{record.place}: {error}") from None
    return array.shape[1] if array.ndim > 1 else min(array.size, 1)


def _column_names(record: Record, name: str) -> tuple[str, ...] | None:
    return tuple((record.columns or {}).get(name, ())) or None


def _describe_targets(
    task: str, examples: Sequence[Example]
) -> tuple[Output, int, list[Any] | None]:
    """Return the `output`, `size` and `classes` of the spec. The first label sets the form."""
    labelled = [example for example in examples if len(example.y)]
    if not labelled:
        raise InputError("the train split has nothing labelled: labels go in y")
    first = labelled[0].y
    if task == "link_prediction":
        return "class", 2, [0, 1]
    if task == "graph_regression":
        return "value", first.shape[1], None
    if first.ndim == 2:
        return "labels", first.shape[1], list(range(first.shape[1]))
    classes = _classes([example for example in labelled if example.y.ndim == 1])
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"y must hold 2 to {MAX_CLASSES:,} classes, but holds {len(classes):,}")
    return "class", len(classes), classes


def _with_target_names(spec: TaskSpec, names: list[str]) -> TaskSpec:
    if not names:
        return spec
    count = 1 if spec.output == "class" else spec.size
    if len(names) != count:
        raise InputError(f"data.targets has {len(names)} names, but each entry of y holds {count}")
    return replace(spec, targets=names, classes=names if spec.output == "labels" else spec.classes)


def _classes(examples: Sequence[Example]) -> list[Any]:
    """Return the sorted classes. Labels of the wrong type are left for `encode_labels` to name."""
    first = examples[0]
    labels = [example.y for example in examples]
    if first.from_table and any(map(is_text, labels)):
        # A table does not say whether 1 is a number or a name. Beside 2b, it is a name.
        labels = [y.astype(str) for y in labels]
    same_type = [y for y in labels if is_text(y) == is_text(labels[0])]
    return np.unique(np.concatenate(same_type)).tolist()
