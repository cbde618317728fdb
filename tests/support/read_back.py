"""Graphs for the readers' tests, and the assertion that a reader gave them back."""

import numpy as np

import toys
from gnnserve.graphs import Schema, TensorSpec

GRAPHS = toys.graphs("nodes", 5)
SCHEMA = Schema(
    {
        "x": TensorSpec("float32", ("nodes", 2), ("sign", "kind")),
        "edge_index": TensorSpec("int64", (2, "edges")),
        "edge_attr": TensorSpec("float32", ("edges", 1), ("length",)),
    },
    {},
)


def assert_same(records, graphs=GRAPHS):
    records = list(records)
    assert [(record.id, record.error) for record in records] == [(g["id"], None) for g in graphs]
    for record, graph in zip(records, graphs, strict=True):
        for name, array in SCHEMA.check(record.graph).items():
            np.testing.assert_array_equal(array, np.array(graph[name], array.dtype))
