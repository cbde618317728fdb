"""Decides which table each of a model's inputs comes from: nodes, edges or pairs.

An input goes to the table whose rows its counted axis counts. One with no such axis holds values
for the whole graph, which stand on every node row.
"""

from dataclasses import dataclass, field
from typing import NoReturn

from ...base.errors import InputError
from ..schema import EDGES, GRAPHS, NODES, PAIRS, Role, Schema, TensorSpec
from .endpoints import Endpoint, find_endpoints

NODE_TABLE, EDGE_TABLE, PAIR_TABLE = "nodes", "edges", "pairs"


@dataclass
class TableInputs:
    """The inputs that one table supplies."""

    endpoints: tuple[Endpoint, Endpoint] | None = None  # What `source` and `target` fill.
    others: dict[str, TensorSpec] = field(default_factory=dict)


@dataclass
class TableLayout:
    """Where a model's inputs come from.

    Attributes:
        node_axis: The name that the model has for its nodes.
        tables: The inputs of each table that the model needs.
        sizes: Inputs such as `num_nodes` or `batch`, which follow from the number of node rows.
    """

    node_axis: str
    tables: dict[str, TableInputs]
    sizes: dict[str, TensorSpec]


def plan_tables(schema: Schema) -> TableLayout:
    """Return the layout of a model's inputs, or raise `InputError` if tables cannot hold them."""
    inputs = schema.required_inputs()
    node_axis = _find_node_axis(inputs)
    layout = TableLayout(node_axis, {NODE_TABLE: TableInputs()}, {})
    table_of_axis = {node_axis: NODE_TABLE, None: NODE_TABLE}
    for axis, table in _find_edge_tables(schema, node_axis).items():
        table_of_axis[axis] = table
        layout.tables[table] = TableInputs(find_endpoints(schema, axis))
    for name, spec in inputs.items():
        if spec.role is Role.OFFSETS:
            _refuse(f"{name} holds CSR offsets")
        if spec.is_structure or spec.role is Role.SIZE:
            layout.sizes[name] = spec
            continue
        table = layout.tables[table_of_axis[_row_axis(name, spec)]]
        if all(name != end.input_name for end in table.endpoints or ()):
            table.others[name] = spec
    return layout


def _find_node_axis(inputs: dict[str, TensorSpec]) -> str:
    """Return the one axis that indices point into or, with no indices, that inputs lie along."""
    specs = inputs.values()
    axes = [axis for spec in specs for axis in spec.indexes if axis != GRAPHS]
    if not axes:
        axes = [axis for spec in specs for axis in spec.counted_axes.values() if axis != GRAPHS]
        axes = [NODES] if NODES in axes or not axes else axes
    if any(isinstance(axis, int) for axis in axes):
        _refuse("an index points into a fixed number of items, and not into the nodes")
    if len(distinct := list(dict.fromkeys(map(str, axes)))) > 1:
        _refuse(f"it refers to {' and '.join(distinct)}, but tables hold one type of node")
    return distinct[0]


def _find_edge_tables(schema: Schema, node_axis: str) -> dict[str, str]:
    """Return the table for each axis other than the nodes."""
    inputs = schema.required_inputs()
    row_axes = dict.fromkeys(_row_axis(name, spec) for name, spec in inputs.items())
    axes = [axis for axis in row_axes if axis is not None and axis != node_axis]
    pair_axis = _find_pair_axis(schema, axes)
    edge_axes = [axis for axis in axes if axis != pair_axis]
    if len(edge_axes) > 1:
        _refuse(f"it takes {' and '.join(edge_axes)}, but tables hold one type of edge")
    return {axis: PAIR_TABLE if axis == pair_axis else EDGE_TABLE for axis in axes}


def _find_pair_axis(schema: Schema, axes: list[str]) -> str | None:
    """Return the axis of the pairs that a link model scores, under whatever name it has."""
    if PAIRS in axes:
        return PAIRS
    output_axes = {spec.shape[0] for spec in schema.outputs.values() if spec.shape}
    scored = [axis for axis in axes if axis != EDGES and axis in output_axes]
    if len(axes) == 2 and len(scored) == 1 and find_endpoints(schema, scored[0]):
        return scored[0]
    return None


def _row_axis(name: str, spec: TensorSpec) -> str | None:
    """Return the axis that `spec` has a row for, or `None` if it holds values for the graph."""
    axes = [axis for axis in spec.counted_axes.values() if axis != GRAPHS]
    if len(axes) > 1:
        _refuse(f"{name} has a value for each of {' x '.join(axes)}")
    return axes[0] if axes else None


def _refuse(cause: str) -> NoReturn:
    raise InputError(
        f"this model cannot read node and edge tables: {cause}; "
        "give its graphs as JSON Lines, Parquet or .npz"
    )
