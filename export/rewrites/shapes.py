"""Tensors seen as rows: a first axis of any length, and a fixed shape for each row."""

import math
from typing import Any

import onnx_ir as ir
from onnx_ir import Value

from ..ops.builder import Builder
from .matching import fill_value, inputs_of, made_by, strip_views, view_chain


def row_shape(value: Value) -> tuple[int, ...] | None:
    """Return the sizes after the first, if they are all fixed and none is 0."""
    if not value.shape:
        return None
    sizes = tuple(size for size in value.shape[1:] if isinstance(size, int) and size > 0)
    return sizes if len(sizes) == len(value.shape) - 1 else None


def row_width(value: Value) -> int:
    """Return the number of elements in a row. `value` must have a `row_shape`."""
    row = row_shape(value)
    assert row is not None
    return math.prod(row)


def row_count(value: Value) -> Any:
    """Return the first size, as a number or a symbol. An unknown size is equal to no other."""
    size = value.shape[0] if value.shape else None
    is_known = isinstance(size, int) or (size is not None and size.value is not None)
    return size if is_known else object()


def before_row_views(value: Value) -> Value:
    """Return the earliest value that has the rows of `value`, each perhaps in another shape."""
    if row_shape(value) is None:
        return value
    views = (view for view in view_chain(value) if row_shape(view) is not None)
    return [view for view in views if row_width(view) == row_width(value)][-1]


def counts_rows(count: Value, value: Value) -> bool:
    """Return whether the scalar `count` is known to be the number of rows of `value`."""
    if (fixed := fill_value(count)) is not None:
        return row_count(value) == fixed
    shape = made_by(strip_views(count), "Shape")
    measured = shape and inputs_of(shape)[0].shape
    if not (shape and measured):
        return False
    return row_count(value) == measured[shape.attributes.get_int("start", 0)]


def set_shape(value: Value, rows_like: Value | None, *row: int) -> Value:
    """Record that `value` is float32, with the rows of `rows_like` and this shape in each."""
    rows = rows_like.shape[0] if rows_like is not None and rows_like.shape else None
    value.shape = ir.Shape([rows, *row])
    value.dtype = ir.DataType.FLOAT
    return value


def as_matrix(op: Builder, value: Value) -> Value:
    """Return `value` with each row flattened. It must have a `row_shape`."""
    width = row_width(value)
    for view in view_chain(value):
        if row_shape(view) == (width,):
            return view
    return set_shape(op.Flatten(value, axis=1), value, width)


def as_shape_of(op: Builder, matrix: Value, like: Value) -> Value:
    """Return `matrix` reshaped as `like`, which must have a `row_shape`."""
    row = row_shape(like) or ()
    set_shape(matrix, like, math.prod(row))
    return matrix if len(row) == 1 else op.Reshape(matrix, [0, *row])
