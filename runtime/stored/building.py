"""Makes the arrays of a store: reads the graph, scores all of it, and groups its edges.

The arrays are named as follows, and have their rows first.

    inputs/NAME                  Each input, apart from edges and pairs
    outputs/NAME                 Each output that has a row for each node
    ids/TYPE/...                 The user's ids, as `index_ids` gives them
    ends/TYPE                    [2, edges], the sources and the targets
    in/TYPE/..., out/TYPE/...    The edges by target and by source, if a cut needs them
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError, ModelError
from ...graphs.neighbourhood import group_edges
from ...graphs.schema import Arrays
from ..predictor import Predictor
from ..results import check_finite
from .ids import index_ids
from .layout import IN, Layout
from .running import run_rows
from .sources import read_graph

ADJACENCY_PARTS = ("offsets", "edges", "neighbours")


def build_arrays(
    predictor: Predictor, layout: Layout, path: Path
) -> tuple[dict[str, int], Iterator[tuple[str, NDArray]]]:
    """Return the number of nodes of each type, and the store's arrays by name."""
    record, ids = read_graph(path, layout)
    try:
        inputs = predictor.check(record | layout.pair_inputs({}))
        del record
        sizes = layout.schema.sizes(inputs)
        counts = {
            name: sizes[each.axis] if isinstance(each.axis, str) else each.axis
            for name, each in layout.nodes.items()
        }
        for name, node_ids in ids.items():
            if len(node_ids) != counts[name]:
                nodes = "nodes" if len(counts) == 1 else f"{name} nodes"
                raise InputError(f"it has {len(node_ids):,} ids for {counts[name]:,} {nodes}")
        wanted = [(c, counts[name]) for name, each in layout.nodes.items() for c in each.outputs]
        outputs = run_rows(predictor, inputs, wanted) if wanted else {}
        if predictor.decoder.kind and outputs:
            check_finite(outputs[predictor.decoder.main])
    except (InputError, ModelError) as error:
        raise type(error)(f"{path}: {error}") from None
    return counts, _arrays(layout, inputs, outputs, ids, counts)


def _arrays(
    layout: Layout,
    inputs: Arrays,
    outputs: Arrays,
    ids: dict[str, Sequence[object]],
    counts: dict[str, int],
) -> Iterator[tuple[str, NDArray]]:
    for name in layout.other_inputs:
        yield f"inputs/{name}", inputs[name]
    for each in (*layout.nodes.values(), *layout.edges.values()):
        for column in each.features.values():
            yield f"inputs/{column.name}", column.to_rows(inputs[column.name])
    for name, rows in outputs.items():
        yield f"outputs/{name}", rows
    for name, node_ids in ids.items():
        for part, array in index_ids(node_ids).items():
            yield f"ids/{name}/{part}", array

    for name, edge_type in layout.edges.items():
        ends = np.array([end.take(inputs) for end in edge_type.endpoints], np.int32)
        yield f"ends/{name}", ends
        for direction in layout.directions(edge_type):
            near_type = edge_type.target if direction == IN else edge_type.source
            near, far = ends[::-1] if direction == IN else ends
            grouped = group_edges(near, far, counts[near_type.name])
            for part, array in zip(ADJACENCY_PARTS, grouped, strict=True):
                yield f"{direction}/{name}/{part}", array
