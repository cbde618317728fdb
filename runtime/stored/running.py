"""Runs a model on one graph, for some of its outputs."""

from collections.abc import Sequence

from ...base.errors import InputError
from ...graphs import Batch
from ...graphs.schema import Arrays
from ..predictor import Predictor
from .layout import Column


def run_rows(predictor: Predictor, graph: Arrays, wanted: Sequence[tuple[Column, int]]) -> Arrays:
    """Return outputs for a checked graph, rows first. Each is `wanted` with its number of rows."""
    names = [column.name for column, _ in wanted]
    outputs = predictor.model.run(Batch([graph], predictor.schema).inputs, names)
    for column, count in wanted:
        outputs[column.name] = column.to_rows(outputs[column.name])
        if len(outputs[column.name]) != count:
            raise InputError(
                f"the model's output {column.name} has {len(outputs[column.name]):,} rows, "
                f"but the graph needs {count:,}"
            )
    return outputs
