"""Small ONNX graphs built by hand, with no tracing, to try the rewrites on."""

from collections import Counter

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

import single_ops
from gnnserve.export.ops import fused
from gnnserve.export.ops.builder import Builder
from gnnserve.export.rewrites import rewrite
from gnnserve.runtime import native

SIZES = {"nodes": 11, "edges": 61}


class SmallGraph:
    """Builds a graph on one set of nodes and edges, and checks it across the rewrites."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.op, self.inputs, self.feed = Builder(), [], {}
        self.source, self.target = (
            self.input("edges", array=self.random.integers(10, size=61)) for _ in range(2)
        )
        self.count = self.op.Squeeze(self.op.Shape(self.input("nodes")))
        self.count.shape, self.count.dtype = ir.Shape([]), ir.DataType.INT64

    def floats(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def input(self, rows, *row, array=None):
        array = self.floats(SIZES[rows], *row) if array is None else array
        name = f"in{len(self.inputs)}"
        self.inputs.append(
            ir.val(name, ir.DataType.from_numpy(array.dtype), [rows, *array.shape[1:]])
        )
        self.feed[name] = array
        return self.inputs[-1]

    def linear(self, x, depth, width):
        return self.op.Gemm(x, self.floats(depth, width) / depth**0.5, self.floats(width))

    def reduce(self, kind, values, *row):
        inputs = values, self.target, self.count
        (result,) = self.op.node(f"Segment{kind}", *inputs, domain="gnnserve").outputs
        result.shape, result.dtype = ir.Shape(["nodes", *row]), ir.DataType.FLOAT
        return result

    def rewritten(self, *outputs, fuse_rows=True, paths=single_ops.PATHS):
        """Rewrite the graph, check that its outputs stay as they were, and return it."""
        opsets = {"": 18, "gnnserve": 1}
        graph = ir.Graph(
            self.inputs, outputs, nodes=self.op.nodes, opset_imports=opsets, name="small"
        )
        model = passes.ShapeInferencePass()(ir.Model(graph, ir_version=10)).model
        assert all(value.shape is not None for value in outputs)
        before = self._run(ir.from_proto(ir.to_proto(model)), native.OFF)
        model.opset_imports["gnnserve"] = 1
        rewrite(model, fuse_rows=fuse_rows)
        passes.NameFixPass()(model)
        for path in paths:
            for actual, wanted in zip(self._run(model, path), before, strict=True):
                scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                np.testing.assert_allclose(actual, wanted, atol=1e-4 * scale, strict=True)
        return model.graph

    def _run(self, model, path):
        return single_ops.open_bytes(single_ops.serialise(model), path).run(None, self.feed)


def op_counts(graph):
    return Counter(node.op_type for node in graph)


def opcodes(graph):
    """The opcodes of each fused node."""
    programs = (node.attributes["program"].value for node in graph if node.op_type == fused.NAME)
    return [[step.opcode for step in fused.parse(text)] for text in programs]


def floats_per_edge(graph):
    """How many floats the graph writes for each edge."""
    values = (value for node in graph for value in node.outputs if value.dtype == ir.DataType.FLOAT)
    return sum(
        np.prod(value.shape[1:]) for value in values if value.shape and value.shape[0] == "edges"
    )
