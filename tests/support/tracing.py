"""Traces a function of a batch of graphs, and runs the program beside it on other batches."""

import inspect

import torch
from torch import nn

from catalogue import make_batch
from gnnserve.export.tracing.torch_export import trace

DIMS = {
    "x": {0: "nodes"},
    "batch": {0: "nodes"},
    "ptr": {0: "graphs + 1"},
    "edge_index": {1: "edges"},
    "edge_attr": {0: "edges"},
    "edge_weight": {0: "edges"},
    "edge_type": {0: "edges"},
}
WIDTH = 4


class Function(nn.Module):
    """Calls `function` with the inputs that its parameters name, and with `layer` if given."""

    def __init__(self, function, layer=None):
        super().__init__()
        self.function, self.layer = function, layer
        self.takes = [name for name in inspect.signature(function).parameters if name != "layer"]
        self.eval().requires_grad_(False)

    def forward(self, **inputs):
        extra = {} if self.layer is None else {"layer": self.layer}
        return {"output": self.function(**inputs, **extra)}

    def batch(self, graphs, nodes, edges, seed=0):
        tensors = make_batch(graphs, nodes, edges, WIDTH, seed)
        return {name: tensors[name] for name in self.takes}

    def trace(self):
        """Return the traced program as a function of a batch."""
        self.program = trace(self, self.batch(3, 7, 20), {name: DIMS[name] for name in self.takes})
        runnable = self.program.module(check_guards=False)
        return lambda inputs: runnable({name: t.clone() for name, t in inputs.items()})[0]

    def assert_same(self, traced, inputs):
        expected = self(**{name: tensor.clone() for name, tensor in inputs.items()})["output"]
        torch.testing.assert_close(traced(inputs), expected, rtol=1e-4, atol=1e-5, equal_nan=True)
