"""Rules for filling a tensor and writing rows into it, which is how graphs are padded to one size.

onnxruntime's `Tile` and `ScatterElements` move one element at a time. `Expand` and `Gather` copy
whole rows.
"""

import onnx_ir as ir
from onnx_ir import DataType, Node, Value

from ..ops.builder import Builder
from .matching import constant, constant_list, inputs_of, made_by
from .shapes import row_shape

# Narrower rows are as quick to write element by element.
_MIN_COPIED_COLUMNS = 16


def fill(tile: Node, op: Builder) -> Value | None:
    """Tile(one number, repeats)  ->  Expand(that number, repeats)"""
    if tile.op_type != "Tile":
        return None
    value, repeats = inputs_of(tile)
    array = constant(value)
    if array is None or array.size != 1 or array.dtype.name != "float32":
        return None
    return op.Expand(value, repeats)


def replace_rows(scatter: Node, op: Builder) -> Value | None:
    """base[index] = rows  ->  Concat(base, rows)[origin]. Only row numbers are scattered."""
    if scatter.op_type != "ScatterElements" or scatter.outputs[0].dtype != DataType.FLOAT:
        return None
    attributes = scatter.attributes
    if attributes.get_int("axis", 0) != 0 or attributes.get_string("reduction", "none") != "none":
        return None
    base, for_each_element, rows = inputs_of(scatter)
    expand = made_by(for_each_element, "Expand")
    column = inputs_of(expand)[0] if expand else None
    width = _matrix_width(base)
    if column is None or row_shape(column) != (1,) or width is None:
        return None
    if width < _MIN_COPIED_COLUMNS or _matrix_width(rows) != width:
        return None

    joined = op.Concat(base, rows, axis=0)
    joined.shape, joined.dtype = ir.Shape([None, width]), DataType.FLOAT
    first_new, end = (op.Squeeze(op.Shape(value, end=1)) for value in (base, joined))
    index = op.Expand(op.Squeeze(column, [1]), op.Shape(rows, end=1))
    origin = op.ScatterElements(op.Range(0, first_new, 1), index, op.Range(first_new, end, 1))
    return op.Gather(joined, origin)


def _matrix_width(value: Value) -> int | None:
    """Return a matrix's width, if its shape or the Reshape that made it says so."""
    if len(value.shape or ()) != 2:
        return None
    if row := row_shape(value):
        return row[0]
    reshape = made_by(value, "Reshape")
    sizes = reshape and made_by(inputs_of(reshape)[1], "Concat")
    last = constant_list(inputs_of(sizes)[-1]) if sizes else None
    return last[-1] if last and last[-1] > 0 else None
