"""Rules that do less arithmetic, by moving work from the edges to the nodes.

They help every runtime, since they change what is computed and not how.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir import DataType, Node, Value

from ..ops import OPS
from ..ops.builder import Builder
from .applying import Declined, Rule, add_op
from .columns import trace_columns
from .linear import LinearMap
from .matching import (
    Gathered,
    as_gather,
    constant,
    has_one_use,
    inputs_of,
    made_by,
    named_inputs,
    strip_views,
)
from .shapes import as_matrix, counts_rows, row_count, row_shape, row_width, set_shape
from .tidying import segment_sizes

# With fewer input columns, mapping each edge costs less than gathering the wider result.
_MIN_GATHERED_COLUMNS = 8
# With fewer, copying a part into a Concat costs less than adding its own product to the others.
_MIN_SEPARATE_COLUMNS = 64
# A larger table of embeddings is not multiplied out at export, as the file would grow.
_MAX_FOLDED_ROWS = 4096

_ELEMENT_WISE = (
    *("Add", "Sub", "Mul", "Div", "Pow", "Neg", "Abs", "Sqrt", "Reciprocal", "Exp", "Log", "Erf"),
    *("Relu", "LeakyRelu", "Elu", "Gelu", "Sigmoid", "Tanh", "Softplus", "Sin", "Cos"),
)


def before_gathers(graph: ir.Graph) -> Rule:
    """Return the rule that moves linear maps and element-wise ops in front of gathers.

    That pays only if a gather has more rows than its table. We assume so if the graph also
    reduces by an index of the same length: the gather is then from nodes to edges, or from graphs
    to their nodes.
    """
    indices = [
        value
        for node in graph
        if node.op_type in OPS
        for name, value in named_inputs(node).items()
        if name in ("index", "source", "target")
    ]
    lengths = {row_count(index) for index in indices}

    def widening_gather(value: Value) -> Gathered | None:
        gathered = as_gather(value)
        if gathered is None or row_shape(gathered.table) is None:
            return None
        if (table := constant(gathered.table)) is not None:
            return gathered if len(table) <= _MAX_FOLDED_ROWS else None
        if row_count(gathered.table) == row_count(gathered.rows):
            return None
        return gathered if gathered.rows in indices or row_count(gathered.rows) in lengths else None

    def move_before_gathers(node: Node, op: Builder) -> Value | None:
        if node.op_type in _ELEMENT_WISE:
            return _element_wise_of_gathers(node, op, [widening_gather(v) for v in inputs_of(node)])
        whole = LinearMap.of(node.outputs[0])
        if whole is None or row_shape(whole.x) is None:
            return None
        parts = _without_differences(_parts_of(whole), widening_gather)
        return _map_of_parts(op, whole, parts, [widening_gather(source) for source, *_ in parts])

    return move_before_gathers


def _element_wise_of_gathers(
    node: Node, op: Builder, gathers: list[Gathered | None]
) -> Value | None:
    """f(a[i], b[i], constants)  ->  f(a, b, constants)[i]"""
    result = node.outputs[0]
    first = next(filter(None, gathers), None)
    row = row_shape(result)
    if first is None or row is None or result.dtype != DataType.FLOAT:
        return None
    arguments = []
    for value, gathered in zip(inputs_of(node), gathers, strict=True):
        array = constant(value)
        if array is not None and (array.ndim <= len(row) or array.shape[0] == 1):
            arguments.append(value)
            continue
        if (
            gathered is None
            or gathered.rows is not first.rows
            or constant(gathered.table) is not None
        ):
            return None
        same_rows = gathered.table is first.table or row_count(gathered.table) == row_count(
            first.table
        )
        if not same_rows or len(value.shape or ()) != len(row) + 1:
            return None
        arguments.append(gathered.table)
    moved = getattr(op, node.op_type)(*arguments, **node.attributes)
    return op.Gather(set_shape(moved, first.table, *row), first.rows)


# A value, the columns of it that a map reads, and the map's weights for those columns.
_Part = tuple[Value, NDArray[np.int64], NDArray]


def _parts_of(whole: LinearMap) -> list[_Part]:
    """Return the values that a map's input is made of, each with its share of the weight."""
    sources, source_numbers, columns = trace_columns(whole.x)
    parts = []
    for number in np.unique(source_numbers):
        own = source_numbers == number
        parts.append((sources[number], columns[own], whole.weight[own]))
    return parts


def _without_differences(
    parts: list[_Part], widening_gather: Callable[[Value], Gathered | None]
) -> list[_Part]:
    """a · u + (b - a) · v  ->  a · (u - v) + b · v, where a and b are gathered. This is EdgeConv.

    A difference alone stays. It may be far smaller than a and b, whose products would cancel.
    """
    by_source = {source: (columns, weight) for source, columns, weight in parts}
    for source, columns, weight in parts:
        difference = made_by(source, "Sub")
        if difference is None or len(columns) < _MIN_GATHERED_COLUMNS:
            continue
        operands = inputs_of(difference)
        is_movable = all(
            widening_gather(each) and row_shape(each) == row_shape(source) for each in operands
        )
        read_already = [by_source[each][0] for each in operands if each in by_source]
        if not (is_movable and read_already):
            continue
        if all(np.array_equal(columns, other) for other in read_already):
            del by_source[source]
            for operand, share in zip(operands, (weight, -weight), strict=True):
                _, earlier = by_source.get(operand, (columns, 0))
                by_source[operand] = columns, earlier + share
    return [(source, *rest) for source, rest in by_source.items()]


def _map_of_parts(
    op: Builder, whole: LinearMap, parts: list[_Part], gathers: list[Gathered | None]
) -> Value | None:
    """Linear(Concat(a[i], b[j], e))  ->  Linear(a)[i] + Linear(b)[j] + Linear(e)

    Narrow parts stay together in a smaller Concat.
    """
    # Each term is a map, and the index by which its result is gathered, if it is.
    terms: list[tuple[LinearMap, Value | None]] = []
    narrow: list[_Part] = []
    zeros = np.zeros_like(whole.bias)
    for (source, columns, weight), gathered in zip(parts, gathers, strict=True):
        if gathered and len(columns) >= _MIN_GATHERED_COLUMNS:
            terms.append(
                (LinearMap(_select(op, gathered.table, columns), weight, zeros), gathered.rows)
            )
        elif len(columns) >= _MIN_SEPARATE_COLUMNS and len(parts) > 1:
            terms.append((LinearMap(_select(op, source, columns), weight, zeros), None))
        else:
            narrow.append((source, columns, weight))
    if not terms:
        return None
    if narrow:
        selected = [_select(op, source, columns) for source, columns, _ in narrow]
        weight = np.vstack([weight for *_, weight in narrow])
        joined = (
            selected[0]
            if len(selected) == 1
            else set_shape(op.Concat(*selected, axis=1), whole.x, len(weight))
        )
        terms.append((LinearMap(joined, weight, zeros), None))

    products = []
    for number, (term, index) in enumerate(terms):
        # The bias comes last, so that it is still added to the whole sum if it is a large one.
        bias = whole.bias if number == len(terms) - 1 else zeros
        product = _build_or_fold(op, LinearMap(term.x, term.weight, bias))
        products.append(
            product if index is None else set_shape(op.Gather(product, index), whole.x, len(zeros))
        )
    return reduce(lambda a, b: set_shape(op.Add(a, b), whole.x, len(zeros)), products)


def _select(op: Builder, value: Value, columns: NDArray[np.int64]) -> Value:
    """Build a matrix of these columns of `value`."""
    array = constant(value)
    if array is not None:
        return _constant_matrix(op, array.reshape(len(array), -1)[:, columns])
    matrix = as_matrix(op, value)
    if np.any(np.diff(columns) != 1):
        return set_shape(op.Gather(matrix, columns, axis=1), value, len(columns))
    if len(columns) == row_width(value):
        return matrix
    return set_shape(op.Slice(matrix, columns[:1], columns[-1:] + 1, [1]), value, len(columns))


def _constant_matrix(op: Builder, array: NDArray) -> Value:
    value = op.Constant(value=ir.tensor(np.ascontiguousarray(array, np.float32)))
    value.shape, value.dtype = ir.Shape(array.shape), DataType.FLOAT
    return value


def _build_or_fold(op: Builder, term: LinearMap) -> Value:
    table = constant(term.x)
    if table is None:
        return term.build(op)
    return _constant_matrix(op, table.astype(np.float64) @ term.weight + term.bias)


def map_after_reduction(node: Node, op: Builder) -> Value | None:
    """SegmentSum(Linear(m))  ->  Linear(SegmentSum(m)), with the bias once for each row summed

    SegmentMean likewise, with the bias once unless the segment is empty.
    """
    if node.op_type not in ("SegmentSum", "SegmentMean"):
        return None
    inputs = named_inputs(node)
    before = LinearMap.of(inputs["values"])
    if before is None:
        return None
    if not has_one_use(inputs["values"]):
        raise Declined("the mapped rows are needed elsewhere too")
    if made_by(strip_views(inputs["count"]), "Mul"):
        raise Declined("the segments fill a dense grid, so they may outnumber the rows")
    before.check_fits_float32()  # An empty segment must give 0, and 0 * inf is not.
    result = node.outputs[0]
    (reduced,) = add_op(op, node.op_type, **inputs | {"values": before.x})
    mapped = before.without_bias(set_shape(reduced, result, len(before.weight))).build(op)
    if not before.bias.any():
        return mapped
    times = set_shape(segment_sizes(op, inputs["index"], inputs["count"]), result, 1)
    if node.op_type == "SegmentMean":
        times = set_shape(op.Min(times, 1.0), result, 1)
    return op.Add(mapped, set_shape(op.Mul(times, before.bias), result, len(before.bias)))


def map_before_neighbours(node: Node, op: Builder) -> Value | None:
    """Linear(NeighbourSum(x))  ->  NeighbourSum(Linear(x)), if the map at least halves the width

    The edges then carry fewer columns. NeighbourMean likewise, and WeightedNeighbourSum with one
    weight for each edge.
    """
    after = LinearMap.of(node.outputs[0])
    reduction = after and made_by(after.x, "NeighbourSum", "NeighbourMean", "WeightedNeighbourSum")
    if not (after and reduction and has_one_use(after.x)) or 2 * len(after.bias) > len(
        after.weight
    ):
        return None
    inputs = named_inputs(reduction)
    if "weight" in inputs and row_shape(inputs["weight"]) != (1,):
        return None
    if not counts_rows(inputs["count"], inputs["x"]):
        raise Declined("there may be more source nodes than target nodes")
    mapped = after.check_fits_float32().without_bias(inputs["x"]).build(op)
    (reduced,) = add_op(op, reduction.op_type, **inputs | {"x": mapped})
    return op.Add(set_shape(reduced, after.x, len(after.bias)), after.bias)
