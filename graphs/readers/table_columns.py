"""Decides which columns of one table make up each array of a graph."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...base.sheets import Sheet
from ..graph import MASKS
from ..schema import GRAPHS, Role, TensorSpec
from .table_layout import EDGE_TABLE, NODE_TABLE, PAIR_TABLE, TableInputs

ENDS = ("source", "target")
LABEL = "y"
KEY_COLUMNS = {NODE_TABLE: ("id",), EDGE_TABLE: ENDS, PAIR_TABLE: ENDS}
_FEATURES = {NODE_TABLE: "x", EDGE_TABLE: "edge_attr"}
_EDGE_INDEXES = {EDGE_TABLE: "edge_index", PAIR_TABLE: "pairs"}
_EDGE_VECTORS = ("edge_weight", "edge_type")
_NEVER_FEATURES = {"", "graph", "id", LABEL, *MASKS, *_EDGE_VECTORS}
_MAX_NAMES_SHOWN = 12


@dataclass(frozen=True)
class ArrayColumns:
    """One array of a graph, and the columns that hold its values for one row, in row-major order.

    Attributes:
        shape: The array's shape, with -1 for the table's rows. With no -1, the values are for
            the whole graph, and all its rows must agree.
        holds_ids: Whether the cells are ids of nodes, which become their positions.
        integers: Whether the model takes integers, all of whose digits must be kept.
    """

    name: str
    columns: Sequence[str]
    shape: tuple[int, ...]
    holds_ids: bool = False
    integers: bool = False
    allow_nan: bool = False

    def from_rows(self, rows: NDArray) -> NDArray:
        """Return the array, given a graph's [rows, columns]."""
        if -1 not in self.shape:
            return rows[0].reshape(self.shape)
        row_shape = [size for size in self.shape if size != -1]
        return np.moveaxis(rows.reshape(len(rows), *row_shape), 0, self.shape.index(-1))


def open_table(path: Path, table: str) -> Sheet:
    """Open a node, edge or pair table, with a column for each number of a list of features."""
    sheet = Sheet(path, KEY_COLUMNS[table])
    sheet.spread_lists(except_for=_NEVER_FEATURES.union(KEY_COLUMNS[table]))
    return sheet


def columns_for_training(
    sheet: Sheet, table: str, not_features: Collection[str]
) -> list[ArrayColumns]:
    """Return the arrays of a table that no model is known for: all other columns are features."""
    features = [name for name in _feature_columns(sheet, table) if name not in not_features]
    if LABEL not in sheet and (meant := {"label", "class"}.intersection(features)):
        raise InputError(f"{sheet.path}: {min(meant)} would be read as a feature; labels go in y")
    arrays = _edge_index_columns(table, None) + _vector_columns(sheet, (*MASKS, *_EDGE_VECTORS))
    if features and table in _FEATURES:
        arrays.append(ArrayColumns(_FEATURES[table], features, (-1, len(features))))
    return arrays


def columns_for_model(
    sheet: Sheet, table: str, inputs: TableInputs, masks: bool
) -> list[ArrayColumns]:
    """Return the arrays of a table, among them all `inputs`, or say which columns are missing."""
    optional = [*(MASKS if masks else ()), *_EDGE_VECTORS]
    arrays = _edge_index_columns(table, inputs)
    arrays += _vector_columns(sheet, [name for name in optional if name not in inputs.others])

    default = _default_input(table, inputs)
    taken: set[str] = set()
    for name, spec in inputs.others.items():
        if name != default:
            columns = _named_columns(sheet, name, spec) or _refuse_missing(sheet, name, spec)
            arrays.append(_array_columns(name, spec, columns))
            taken.update(columns)
    if default is not None:
        spec = inputs.others[default]
        rest = [name for name in _feature_columns(sheet, table) if name not in taken]
        columns = _default_columns(sheet, default, spec, rest, default == _FEATURES.get(table))
        arrays.append(_array_columns(default, spec, columns))
    return arrays


def _feature_columns(sheet: Sheet, table: str) -> list[str]:
    reserved = _NEVER_FEATURES.union(KEY_COLUMNS[table])
    # pandas writes its index to Parquet as __index_level_0__.
    return [name for name in sheet.names if name not in reserved and not name.startswith("__")]


def _vector_columns(sheet: Sheet, names: Sequence[str]) -> list[ArrayColumns]:
    return [ArrayColumns(name, [name], (-1,)) for name in names if name in sheet]


def _edge_index_columns(table: str, inputs: TableInputs | None) -> list[ArrayColumns]:
    """Return what `source` and `target` fill: the model's own inputs, or else PyG's."""
    if table == NODE_TABLE:
        return []
    if inputs is None or inputs.endpoints is None:
        return [ArrayColumns(_EDGE_INDEXES[table], ENDS, (2, -1), holds_ids=True)]
    source, target = inputs.endpoints
    if source.position is None:
        return [
            ArrayColumns(source.input_name, ENDS[:1], (-1,), holds_ids=True),
            ArrayColumns(target.input_name, ENDS[1:], (-1,), holds_ids=True),
        ]
    columns = ENDS if source.position == 0 else ENDS[::-1]
    shape = (-1, 2) if source.is_column else (2, -1)
    return [ArrayColumns(source.input_name, columns, shape, holds_ids=True)]


def _default_input(table: str, inputs: TableInputs) -> str | None:
    """Return the input that takes the other columns: x, edge_attr, or the table's only matrix."""
    if _FEATURES.get(table) in inputs.others:
        return _FEATURES[table]
    matrices = [
        name
        for name, spec in inputs.others.items()
        if spec.role is Role.VALUES and len(spec.shape) > 1 and -1 in _shape(spec)
    ]
    return matrices[0] if len(matrices) == 1 else None


def _default_columns(
    sheet: Sheet, name: str, spec: TensorSpec, rest: list[str], prefer_order: bool
) -> Sequence[str]:
    """Return the columns named for an input or else, if their number is right, the `rest`."""
    fits = len(rest) == _width(spec)
    if fits and prefer_order and not spec.columns:
        return rest
    if named := _named_columns(sheet, name, spec):
        return named
    if not fits:
        raise InputError(
            f"{sheet.path}: the model takes {_width(spec)} feature columns, but the table has "
            f"{len(rest)}: {_list_names(rest) or 'none'}"
        )
    return rest


def _named_columns(sheet: Sheet, name: str, spec: TensorSpec) -> Sequence[str]:
    """Return the columns that are named for an input, or none.

    They are those that it was trained on, or `z` for one value, or `pos_0`, `pos_1`... or `pos_x`,
    `pos_y`... for several. A nested input may go by its last key.
    """
    if spec.columns:
        trained = [column.casefold() for column in spec.columns]
        if missing := [column for column in trained if column not in sheet]:
            raise InputError(f"{sheet.path}: the model needs the column {_list_names(missing)}")
        return trained
    width = _width(spec)
    stems = [name.casefold(), name.rpartition(".")[2].casefold()]
    if stems[1] in ("edge_weight", "values"):  # The second is a sparse matrix's.
        stems += ["edge_weight", "weight"]
    for stem in stems:
        if width == 1 and stem in sheet:
            return [stem]
        pattern = re.compile(rf"{re.escape(stem)}(?:[_. \[]?(\d{{1,9}})\]?|[_. ]([xyz]))")
        order = {}
        for column in sheet.names:
            if match := pattern.fullmatch(column):
                number, letter = match.groups()
                order[column] = int(number) if number else "xyz".index(letter)
        if len(order) == len(set(order.values())) == width:
            return sorted(order, key=order.__getitem__)
    return []


def _refuse_missing(sheet: Sheet, name: str, spec: TensorSpec) -> NoReturn:
    width = _width(spec)
    needed = f"column {name}" if width == 1 else f"columns {name}_0 to {name}_{width - 1}"
    raise InputError(f"{sheet.path}: the model needs the {needed}")


def _array_columns(name: str, spec: TensorSpec, columns: Sequence[str]) -> ArrayColumns:
    integers = np.dtype(spec.dtype).kind in "iu"
    holds_ids = spec.role is Role.INDEX
    return ArrayColumns(name, columns, _shape(spec), holds_ids, integers, spec.allow_nan)


def _shape(spec: TensorSpec) -> tuple[int, ...]:
    """Return an input's shape for one graph, with -1 for the axis that counts a table's rows."""
    sizes = (1 if size == GRAPHS else size for size in spec.shape)
    return tuple(size if isinstance(size, int) else -1 for size in sizes)


def _width(spec: TensorSpec) -> int:
    return math.prod(size for size in spec.shape if isinstance(size, int))


def _list_names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES_SHOWN:,} more" if names[_MAX_NAMES_SHOWN:] else ""
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + more
