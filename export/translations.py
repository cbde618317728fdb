"""Maps the zoo's torch operators to `gnnserve` nodes, for `torch.onnx.export`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import onnx_ir as ir
import onnxscript
import torch
from onnx.defs import OpSchema
from onnx_ir import Value

from .bodies import OPS
from .builder import DOMAIN

op: Any = onnxscript.opset18
_TYPES = {"f": "tensor(float)", "i": "tensor(int64)"}


@cache
def _emitter(name: str) -> Callable[..., Any]:
    def parameters(side: str, letters: str) -> list[OpSchema.FormalParameter]:
        return [OpSchema.FormalParameter(f"{side}{at}", t) for at, t in enumerate(letters)]

    schema = OpSchema(
        name,
        DOMAIN,
        1,
        inputs=parameters("input", OPS[name].inputs),
        outputs=parameters("output", OPS[name].outputs),
        type_constraints=[(letter, [dtype], "") for letter, dtype in _TYPES.items()],
    )
    return onnxscript.values.Op(onnxscript.values.Opset(DOMAIN, 1), name, schema)


def _scalar(count: Value | int) -> Value:
    return op.Constant(value_int=count) if isinstance(count, int) else op.Squeeze(count)


def _segment(name: str) -> Callable[..., Value]:
    """Our nodes take matrices, so other ranks are flattened on the way in."""

    def translate(values: Value, index: Value, count: Value | int) -> Value:
        assert values.shape is not None
        if len(values.shape) == 2:
            return _emitter(name)(values, index, _scalar(count))
        result = _emitter(name)(op.Flatten(values, axis=1), index, _scalar(count))
        shape = op.Concat(op.Shape(result, end=1), op.Shape(values, start=1), axis=0)
        return op.Reshape(result, shape, allowzero=1)

    return translate


def _gated_aggregate(
    own: Value, message: Value, at_target: Value, at_source: Value, edge: Value, index: Value
) -> tuple[Value, Value]:
    return _emitter("GatedAggregate")(own, message, at_target, at_source, edge, index)


def _mix_norms(
    x: Value,
    edge_index: Value,
    batch: Value,
    num_graphs: Value | int,
    on_edges: bool,
    node: Value | None,
    adjacency: Value | None,
    graph: Value | None,
    scale: Value | None,
    shift: Value,
) -> Value:
    """The cheapest op that has every term. Terms that it has to spare get a weight of 0."""
    zeros = op.ConstantOfShape(op.Shape(shift), value=ir.tensor([0.0], ir.DataType.FLOAT))

    def stack(*rows: Value | None) -> Value:
        return op.Concat(*(op.Unsqueeze(zeros if r is None else r, [0]) for r in rows), axis=0)

    if adjacency is not None or (node is not None and graph is not None):
        weights = stack(node, adjacency, graph, scale, shift)
        name = "EdgeAGN" if on_edges else "NodeAGN"
        return _emitter(name)(x, edge_index, batch, _scalar(num_graphs), weights)
    if graph is not None:
        owner = op.Gather(batch, op.Gather(edge_index, 1)) if on_edges else batch
        return _emitter("GraphNorm")(x, owner, _scalar(num_graphs), stack(graph, scale, shift))
    out = shift if node is None else op.LayerNormalization(x, node, shift)[0]
    return out if scale is None else op.Add(op.Mul(x, scale), out)


def translation_table() -> dict[Callable[..., Any], Callable[..., Any]]:
    ours = torch.ops.gnnserve
    return {
        ours.segment_sum.default: _segment("SegmentSum"),
        ours.segment_mean.default: _segment("SegmentMean"),
        ours.segment_max.default: _segment("SegmentMax"),
        ours.segment_variance.default: _segment("SegmentVariance"),
        ours.segment_softmax.default: _segment("SegmentSoftmax"),
        ours.gated_aggregate.default: _gated_aggregate,
        ours.mix_norms.default: _mix_norms,
    }
