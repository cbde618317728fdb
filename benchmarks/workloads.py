"""The graphs and the headline model that the benchmarks run. They make their own data."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from gnnserve.graphs import Graph
from gnnserve.model_zoo import GatedGCNStack
from gnnserve.train.graph_tasks.datasets import open_data
from gnnserve.train.graph_tasks.datasets.blocks import cluster

FEATURES, EDGE_FEATURES, WIDTH = 16, 4, 64


def random_graph(random: np.random.Generator, nodes: int, edge_index: np.ndarray) -> Graph:
    """Return a graph with these edges in random order, and with random features."""
    x = random.standard_normal((nodes, FEATURES), np.float32)
    edge_attr = random.standard_normal((edge_index.shape[1], EDGE_FEATURES), np.float32)
    return Graph(x, np.ascontiguousarray(random.permutation(edge_index, axis=1)), edge_attr)


def receipts(count: int) -> list[Graph]:
    """Return graphs of SROIE's mean size: 54 nodes, each with 8 incoming edges."""
    random, target = np.random.default_rng(0), np.arange(54).repeat(8)
    return [
        random_graph(random, 54, np.stack([random.integers(54, size=432), target]))
        for _ in range(count)
    ]


def molecules(count: int) -> list[Graph]:
    """Return graphs of ZINC's sizes: trees of 9 to 37 nodes with three more bonds, both ways."""
    random, graphs = np.random.default_rng(0), []
    for nodes in random.integers(9, 38, count):
        child = np.arange(1, nodes)
        bonds = np.hstack([[child, random.integers(child)], random.integers(nodes, size=(2, 3))])
        graphs.append(random_graph(random, nodes, np.hstack([bonds, bonds[::-1]])))
    return graphs


def clusters(count: int) -> list[Graph]:
    """Return graphs of the CLUSTER benchmark, with random features."""
    random = np.random.default_rng(0)
    return [
        random_graph(random, len(g.x), g.edge_index)
        for g in (cluster(random) for _ in range(count))
    ]


def power_law(nodes: int, edges: int) -> list[Graph]:
    """Return one graph whose degrees fall off with exponent 3, as in a citation network."""
    random = np.random.default_rng(0)
    node_of_rank = random.permutation(nodes)
    ranks = (nodes * random.random((2, edges)) ** 2).astype(np.int64)
    return [random_graph(random, nodes, node_of_rank[ranks])]


def pubmed(planetoid: Path | None) -> list[Graph]:
    """Return the real Pubmed if its folder is given, and else a random graph of its sizes."""
    random = np.random.default_rng(0)
    if planetoid is None:
        (graph,) = power_law(19_717, 88_648)
        return [replace(graph, x=random.random((19_717, 500), np.float32))]
    real = next(iter(open_data("pubmed", planetoid)("train"))).graph
    return [
        replace(random_graph(random, 19_717, np.asarray(real.edge_index)), x=np.asarray(real.x))
    ]


def without_loops(graph: Graph) -> Graph:
    """Return the graph with each self-loop sent to the next node.

    PyG treats self-loops one way with a CSR matrix and another way without.
    """
    source, target = graph.edge_index
    target = np.where(source == target, (target + 1) % len(graph.x), target)
    return replace(graph, edge_index=np.stack([source, target]))


def merged(graphs: list[Graph]) -> dict[str, Tensor]:
    """Return the graphs as one batch of tensors, under PyG's names."""
    sizes = [len(graph.x) for graph in graphs]
    starts = np.cumsum([0, *sizes[:-1]])
    arrays = {
        "x": np.concatenate([graph.x for graph in graphs]),
        "edge_index": np.hstack([g.edge_index + at for g, at in zip(graphs, starts, strict=True)]),
        "edge_attr": np.concatenate([graph.edge_attr for graph in graphs]),
        "batch": np.arange(len(graphs)).repeat(sizes),
    }
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def seeded(build: Callable[[], nn.Module]) -> nn.Module:
    """Build a module with fixed random weights, ready for inference."""
    torch.manual_seed(0)
    return build().eval().requires_grad_(False)


def headline_model() -> nn.Module:
    """Return GatedGCN + AGN with 8 layers of width 64."""
    return seeded(lambda: GatedGCNStack(FEATURES, EDGE_FEATURES, WIDTH, 8))


def stock_export(module: nn.Module, example: dict[str, Tensor], path: Path) -> Path:
    """Write the module with plain `torch.onnx.export` and free sizes, and return the path."""
    free = {name: {int(name == "edge_index"): torch.export.Dim.DYNAMIC} for name in example}
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module,
                (),
                path,
                kwargs=example,
                dynamic_shapes=free,
                opset_version=18,
                verbose=False,
            )
    finally:
        logging.disable(logging.NOTSET)
    return path
