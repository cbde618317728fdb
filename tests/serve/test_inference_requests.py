"""Reading a request of the Open Inference Protocol, with no server."""

import pytest

from gnnserve.graphs import InputError, Schema, TensorSpec
from gnnserve.serve.open_inference.requests import _read_inputs

SCHEMA = Schema({"x": TensorSpec("float32", ("nodes", 1)), "t": TensorSpec("float32", ())}, {})


def checked_scalar(shape, data):
    tensors = [
        {"name": "x", "datatype": "FP32", "shape": [1, 1], "data": [1]},
        {"name": "t", "datatype": "FP32", "shape": shape, "data": data},
    ]
    return SCHEMA.check(_read_inputs(tensors, memoryview(b""), SCHEMA))["t"].tolist()


def test_a_scalar_may_come_as_a_vector_of_one():
    assert checked_scalar([], [0.5]) == checked_scalar([1], [0.5]) == 0.5
    with pytest.raises(InputError, match=r"shape \[2\], but the model takes a single number"):
        checked_scalar([2], [0.5, 1])
