"""Scores the model of a graph task, from its run or from its exported file."""

from torch import nn

from ...graphs import Batch
from ...runtime.model import Model
from ..recipe import Data
from ..run_folder import Run
from ..task import DataSource, Evaluation
from .datasets import open_data, own_graphs
from .examples import Example, read_examples
from .metrics import graph_metrics
from .model import predict_all
from .spec import TaskSpec


def evaluate_run(run: Run, model: nn.Module, data: DataSource, split: str) -> Evaluation:
    """Score a run's torch model."""
    spec = TaskSpec.from_json(run.spec)
    examples = _read_split(spec, run.recipe.data, data, split)
    predictions = predict_all(model, spec, examples)
    return Evaluation(split, len(examples), graph_metrics(spec, examples, predictions))


def evaluate_file(task: str, model: Model, data: DataSource, split: str) -> Evaluation:
    """Score an exported model, one graph at a time."""
    schema, details = model.metadata.schema, model.metadata.graph_task
    assert details is not None
    spec = TaskSpec(task, schema, details.output, details.size, details.classes)
    examples = _read_split(spec, Data(**details.data), data, split)
    output = next(iter(schema.outputs))
    predictions = [
        model.run(Batch([example.arrays], schema).inputs, [output])[output] for example in examples
    ]
    return Evaluation(split, len(examples), graph_metrics(spec, examples, predictions))


def _read_split(spec: TaskSpec, settings: Data, data: DataSource, split: str) -> list[Example]:
    own = own_graphs(settings.source, data)
    load = open_data(settings.source, own or data, settings.share, spec.schema)
    return read_examples(load(split), spec, split)
