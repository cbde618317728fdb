"""Makes up a small input that a model can run, and records the CPU's answer to it."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession

from ...base.errors import ModelError
from ...graphs import Batch, Schema
from ...graphs.examples import example_arrays, random_arrays
from ...graphs.schema import Arrays
from ..metadata import Metadata

_RANDOM_SIZE = 24
_RING_SIZES = (32, 8, 2)


class Trial(NamedTuple):
    """A model's inputs, and the outputs that the CPU gave for them."""

    inputs: Arrays
    expected: Arrays


def make_trial(on_cpu: InferenceSession) -> Trial | None:
    """Return the first made-up input to which a CPU session gives finite numbers.

    There is none if gnnserve did not export the file, or if its module needs more of a graph than
    the schema says.
    """
    try:
        schema = Metadata.read(on_cpu.get_modelmeta().custom_metadata_map).schema
    except ModelError:
        return None
    names = list(schema.outputs)
    for graphs in _candidates(schema):
        try:
            inputs = Batch([schema.check(graph) for graph in graphs], schema).inputs
            outputs = cast(list[NDArray], on_cpu.run(names, inputs))
        except Exception:  # onnxruntime's errors share no narrower class.
            continue
        if any(np.isfinite(output).any() for output in outputs):
            return Trial(inputs, dict(zip(names, outputs, strict=True)))
    return None


def _candidates(schema: Schema) -> Iterator[list[Arrays]]:
    """Yield batches of graphs. The earlier ones exercise more of a model, and suit fewer."""
    random = np.random.default_rng(0)
    graphs = [random_arrays(schema, _RANDOM_SIZE, random) for _ in range(2)]
    yield graphs
    yield graphs[:1]
    for size in _RING_SIZES:
        yield [example_arrays(schema, size)]
