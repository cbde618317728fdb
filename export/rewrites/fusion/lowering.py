"""Turns each row-wise ONNX node into steps of a fused program."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray
from onnx_ir import DataType, Node, Value

from ..applying import Declined
from ..columns import MOVES, Labels, make_labels, move_columns
from ..matching import constant, constant_list, inputs_of, named_inputs
from ..shapes import row_count, row_shape, row_width
from .element_wise import ELEMENT_WISE, combine
from .program import Program

REDUCTIONS = {
    "SegmentSum": "segment_sum",
    "SegmentMean": "segment_mean",
    "SegmentMax": "segment_max",
    "SegmentMin": "segment_min",
    "WeightedNeighbourSum": "segment_sum",
}
# A reduction over at most this many entries of a row can be written as one step for each.
_MAX_UNROLLED = 16
# A product of two matrices in each row scales whole rows of the second, if they are this wide.
_MIN_SCALED_COLUMNS = 8
_MAX_SCALED_ROWS = 128
# With narrower rows, each multiplication takes a column of its own.
_MAX_NARROW_PRODUCTS = 1024


def is_candidate(node: Node) -> bool:
    """Return whether `node` is of a kind that `lower` knows, and has rows of floats or booleans."""
    result = node.outputs[0]
    is_known = node.op_type in _ROW_WISE or node.op_type in REDUCTIONS or node.op_type in MOVES
    if not is_known or result.dtype not in (DataType.FLOAT, DataType.BOOL):
        return False
    return node.op_type in REDUCTIONS or (row_shape(result) is not None and row_count(result) != 1)


def lower(program: Program, node: Node) -> bool:
    """Add a row-wise node to `program`. Return False if it moves data between rows."""
    if node.op_type in MOVES:
        results = move_columns(node, program.read)
        if results is None:
            return False
        program.labels.update(zip(node.outputs, results, strict=True))
        return True
    if any(output.uses() or output.is_graph_output() for output in node.outputs[1:]):
        raise Declined("its further outputs are needed")
    result = node.outputs[0]
    row = row_shape(result) or ()
    step = _ROW_WISE[node.op_type](program, node)
    if program.steps[step].width == 1:
        program.labels[result] = np.broadcast_to(make_labels(step, ()), row)
    else:
        program.labels[result] = make_labels(step, row)
    return True


def segments_of(node: Node) -> tuple[Value, Value]:
    """Return a reduction's index and count."""
    inputs = named_inputs(node)
    return inputs["target" if "target" in inputs else "index"], inputs["count"]


def lower_reduction(program: Program, node: Node) -> int:
    """Add a reduction to `program`, and return its step."""
    inputs = named_inputs(node)
    if node.op_type == "WeightedNeighbourSum":
        x, weight = inputs["x"], inputs["weight"]
        if row_shape(x) is None or row_shape(x) != row_shape(weight):
            raise Declined("its own kernel is quicker, with one weight for each head")
        factors = program.step_for(program.read(weight)), program.gather(x, inputs["source"])
        values = combine(program, "mul", *factors)
    else:
        values = program.step_for(program.read(inputs["values"]))
    width = program.steps[values].width
    if width == 1:
        raise Declined("its own kernel is quicker for one column")
    return program.add(REDUCTIONS[node.op_type], width, values, inputs=segments_of(node))


def _element_wise(program: Program, node: Node) -> int:
    row = row_shape(node.outputs[0]) or ()
    # An exponent is a number for the rule to look at, and not an operand.
    values = node.inputs[:1] if node.op_type == "Pow" else node.inputs
    operands = [
        None
        if value is None
        else program.operand_for(np.broadcast_to(program.read(value, len(row) + 1), row))
        for value in values
    ]
    return ELEMENT_WISE[node.op_type](program, node, *operands)


def _needed_constant(value: Value) -> NDArray:
    array = constant(value)
    if array is None or array.dtype != np.float32:
        raise Declined("its weights are not float32 constants")
    return array


def _linear(program: Program, node: Node) -> int:
    """Lower Linear, LinearRelu, or a MatMul that maps the last axis of a tensor of any rank."""
    x, factor, *added = inputs_of(node)
    weight = _needed_constant(factor)
    if weight.ndim != 2 or not row_shape(x):
        raise Declined("it is not a product of each row with one matrix")
    bias = _needed_constant(added[0]) if added else np.zeros((1, weight.shape[1]), np.float32)
    opcode = "linear_relu" if node.op_type == "LinearRelu" else "linear"
    mapped = program.step_for(program.read(x))
    return program.add(opcode, row_width(node.outputs[0]), mapped, inputs=(weight, bias))


def _matrix_product(program: Program, node: Node) -> int:
    """Lower a MatMul with a constant, or one of two small matrices in each row, as in NNConv."""
    first, second = inputs_of(node)
    if constant(second) is not None:
        return _linear(program, node)
    if len(row_shape(first) or ()) != 2 or len(row_shape(second) or ()) != 2:
        raise Declined("it is not a product of two matrices in each row")
    left, right = program.read(first), program.read(second)
    is_narrow = right.shape[1] < _MIN_SCALED_COLUMNS
    if is_narrow and left.size * right.shape[1] <= _MAX_NARROW_PRODUCTS:
        factors = np.broadcast_arrays(left[:, None, :], right.T[None])
        products = combine(program, "mul", *map(program.step_for, factors))
        return _sum_groups(
            program, make_labels(products, (factors[0].size // len(right), len(right)))
        )
    if is_narrow or left.size > _MAX_SCALED_ROWS:
        raise Declined("its matrices are large enough for onnxruntime's own product")

    def mix(weights: Labels) -> Labels:
        """Return the sum of the rows of `right`, each scaled by its weight."""
        total = None
        for weight, row in zip(weights, right, strict=True):
            term = combine(program, "mul", program.step_for(weight), program.step_for(row))
            total = term if total is None else combine(program, "add", total, term)
        assert total is not None
        return make_labels(total, right.shape[1:])

    return program.step_for(np.stack([mix(weights) for weights in left]))


def _layer_norm(program: Program, node: Node) -> int:
    x, scale, *shift = inputs_of(node)
    labels = program.read(x)
    axis = node.attributes.get_int("axis", -1) % (labels.ndim + 1)
    if axis == 0:
        raise Declined("it normalises across rows")
    shape = labels.shape[axis - 1 :]
    arrays = _needed_constant(scale), _needed_constant(shift[0]) if shift else np.float32(0)
    if any(np.ndim(array) > len(shape) for array in arrays):
        raise Declined("its weights have more axes than it normalises")
    rows = [np.broadcast_to(array, shape).reshape(1, -1) for array in arrays]
    epsilon = np.full((1, 1), node.attributes.get_float("epsilon", 1e-5), np.float32)
    return program.add(
        "layer_norm",
        labels.size,
        program.step_for(labels),
        inputs=(*rows, epsilon),
        numbers=(math.prod(shape),),
    )


def _batch_norm(program: Program, node: Node) -> int:
    x, *weights = inputs_of(node)
    labels = program.read(x)
    if node.attributes.get_int("training_mode", 0) or labels.ndim == 0:
        raise Declined("it takes statistics across rows")
    scale, shift, mean, variance = (_needed_constant(weight).astype(float) for weight in weights)
    gain = scale / np.sqrt(variance + node.attributes.get_float("epsilon", 1e-5))
    result = program.step_for(labels)
    for opcode, by_channel in (("sub", mean), ("mul", gain), ("add", shift)):
        by_column = program.constant(by_channel.repeat(labels.size // len(by_channel)))
        result = combine(program, opcode, result, by_column)
    return result


def _grouped(program: Program, node: Node) -> Labels:
    """Return a reduction's operand as `[results in a row, entries that each reduces]`."""
    x, *given = inputs_of(node)
    labels = program.read(x)
    axes = constant_list(given[0]) if given else None
    reduced = sorted(axis % (labels.ndim + 1) - 1 for axis in axes or ())
    if not reduced or reduced[0] < 0:
        raise Declined("it reduces across rows")
    kept = [axis for axis in range(labels.ndim) if axis not in reduced]
    return labels.transpose(kept + reduced).reshape(row_width(node.outputs[0]), -1)


def _unrolled(program: Program, opcode: str, groups: Labels) -> int:
    return reduce(
        partial(combine, program, opcode), [program.step_for(entry) for entry in groups.T]
    )


def _sum_groups(program: Program, groups: Labels) -> int:
    count, size = groups.shape
    are_adjacent = np.all(np.diff(groups, axis=1) == 1)
    if size == 1 or (not are_adjacent and size <= _MAX_UNROLLED):
        return _unrolled(program, "add", groups)
    return program.add("sum", count, program.step_for(groups))


def _row_sum(program: Program, node: Node) -> int:
    groups = _grouped(program, node)
    if node.op_type in ("ReduceL2", "ReduceSumSquare"):
        values = program.step_for(groups)
        groups = make_labels(combine(program, "mul", values, values), groups.shape)
    total = _sum_groups(program, groups)
    if node.op_type == "ReduceMean":
        return combine(program, "div", total, program.constant(groups.shape[1]))
    return combine(program, "sqrt", total) if node.op_type == "ReduceL2" else total


def _row_extreme(program: Program, node: Node) -> int:
    groups = _grouped(program, node)
    if groups.shape[1] > _MAX_UNROLLED:
        raise Declined(f"it compares more than {_MAX_UNROLLED} entries")
    return _unrolled(program, "max" if node.op_type == "ReduceMax" else "min", groups)


_ROW_WISE: dict[str, Callable[[Program, Node], int]] = {
    **dict.fromkeys(ELEMENT_WISE, _element_wise),
    **dict.fromkeys(("Linear", "LinearRelu"), _linear),
    "MatMul": _matrix_product,
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceL2", "ReduceSumSquare"), _row_sum),
    **dict.fromkeys(("ReduceMax", "ReduceMin"), _row_extreme),
    "LayerNormalization": _layer_norm,
    "BatchNormalization": _batch_norm,
}
