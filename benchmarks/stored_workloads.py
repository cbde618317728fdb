"""Models and graphs for stored_graph.py, with the answers that torch gives on the whole graph.

The tests of stored graphs use the same ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_geometric.nn as pyg
from numpy.typing import NDArray
from torch import Tensor, nn

from catalogue import Layer
from gnnserve.export import export_model
from gnnserve.model_zoo import DiagGCN

EdgeType = tuple[str, str, str]
UNTYPED = [("nodes", "edges", "nodes")]
TYPED = [("user", "knows", "user"), ("user", "pays", "shop"), ("shop", "paid_by", "user")]


class TwoDiagGCNs(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (DiagGCN(width, width // 4, 4) for _ in range(2))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(self.first(x, edge_index), edge_index)


class TypedSAGE(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            pyg.HeteroConv({edge_type: pyg.SAGEConv(width, width) for edge_type in TYPED})
            for _ in range(2)
        )

    def forward(self, x_dict: Any, edge_index_dict: Any) -> dict[str, Tensor]:
        x_dict = self.layers[0](x_dict, edge_index_dict)
        return self.layers[1]({key: x.relu() for key, x in x_dict.items()}, edge_index_dict)


# Each has two layers of the width that it is given.
MODELS: dict[str, Callable[[int], nn.Module]] = {
    "GCN": lambda width: Layer(pyg.GCN(width, width, 2)),
    "SAGE": lambda width: Layer(pyg.GraphSAGE(width, width, 2)),
    "GAT": lambda width: Layer(pyg.GAT(width, width, 2, heads=4)),
    "DiagGCN": TwoDiagGCNs,
    "typed SAGE": TypedSAGE,
}


@dataclass
class WholeGraph:
    """A graph with features for each node type and [2, n] edges for each edge type."""

    x: dict[str, NDArray]
    edges: dict[EdgeType, NDArray]

    @property
    def is_typed(self) -> bool:
        return len(self.x) > 1

    def arguments(self) -> dict[str, Any]:
        """Return what `forward` takes."""
        x = {name: torch.from_numpy(rows) for name, rows in self.x.items()}
        edges = {name: torch.from_numpy(ends) for name, ends in self.edges.items()}
        if self.is_typed:
            return {"x_dict": x, "edge_index_dict": edges}
        return {"x": x["nodes"], "edge_index": edges[UNTYPED[0]]}

    def save(self, path: Path) -> Path:
        arrays = {"x": self.x.get("nodes"), "edge_index": self.edges.get(UNTYPED[0])}
        if self.is_typed:
            arrays = {f"x_dict.{name}": rows for name, rows in self.x.items()}
            for edge_type, ends in self.edges.items():
                arrays[f"edge_index_dict.{'__'.join(edge_type)}"] = ends
        np.savez(path, **arrays)
        return path

    def scores(self, module: nn.Module) -> dict[str, NDArray]:
        """Return torch's output for each node type."""
        with torch.no_grad():
            output = module(**self.arguments())
        by_type = output if self.is_typed else {"nodes": output}
        return {name: rows.numpy() for name, rows in by_type.items()}

    def with_added(self, add: dict[str, Any]) -> "WholeGraph":
        """Return a copy with a query's `add`, keyed by type. A new node's id is its row."""
        x, edges = {}, {}
        for name, rows in self.x.items():
            given = {node["id"]: node["x"] for node in add["nodes"].get(name, [])}
            x[name] = np.pad(rows, ((0, sum(row >= len(rows) for row in given)), (0, 0)))
            for row, features in given.items():
                x[name][row] = features
        for edge_type, ends in self.edges.items():
            given = add["edges"].get(self.key_of(edge_type), [])
            new = np.array([[edge[end] for edge in given] for end in ("source", "target")], int)
            edges[edge_type] = np.concatenate([ends, new], axis=1)
        return WholeGraph(x, edges)

    def key_of(self, edge_type: EdgeType) -> str:
        return "__".join(edge_type) if self.is_typed else "edges"

    def random_additions(self, random: np.random.Generator, count: int) -> dict[str, Any]:
        """Return an `add` with `count` new nodes and replaced ones of each type, and new edges.

        The edges join those nodes and as many others, with repeats and self-loops.
        """
        nodes, joined = {}, {}
        for name, rows in self.x.items():
            old = random.choice(len(rows), min(2 * count, len(rows)), replace=False).tolist()
            changed = [*range(len(rows), len(rows) + count), *old[:count]]
            nodes[name] = [
                {"id": row, "x": random.standard_normal(rows.shape[1]).tolist()}
                for row in random.permutation(changed).tolist()
            ]
            joined[name] = changed + old[count:]
        edges = {
            self.key_of(edge_type): [
                {
                    "source": int(random.choice(joined[edge_type[0]])),
                    "target": int(random.choice(joined[edge_type[2]])),
                }
                for _ in range(5 * count)
            ]
            for edge_type in self.edges
        }
        return {"nodes": nodes, "edges": edges}


def power_law_graph(
    nodes: int, edges: int, width: int, is_typed: bool = False, seed: int = 0, period: int = 0
) -> WholeGraph:
    """Return a graph whose degrees fall off with exponent 3. A hub has many edges both ways.

    The expected degrees repeat every `period` nodes, so graphs of any size can have the same ones.
    """
    random = np.random.default_rng(seed)
    edge_types = TYPED if is_typed else UNTYPED
    counts = {"user": nodes - nodes // 5, "shop": nodes // 5} if is_typed else {"nodes": nodes}
    shuffled = {name: random.permutation(count) for name, count in counts.items()}

    def draw(name: str) -> NDArray:
        count, length = counts[name], edges // len(edge_types)
        block = min(period or count, count)
        ranks = (block * random.random(length) ** 2).astype(np.int64)
        return shuffled[name][ranks + block * random.integers(count // block, size=length)]

    return WholeGraph(
        {name: random.standard_normal((n, width), np.float32) for name, n in counts.items()},
        {each: np.stack([draw(each[0]), draw(each[2])]) for each in edge_types},
    )


def exported(name: str, width: int, path: Path) -> nn.Module:
    """Write one of `MODELS`, with random weights, to `path`, and return the module."""
    torch.manual_seed(0)
    module = MODELS[name](width).eval()
    export_model(module, power_law_graph(20, 60, width, "typed" in name).arguments(), path)
    return module


def rows_of(outputs: dict[str, NDArray], node_type: str) -> NDArray:
    """Return a node type's rows from the `outputs` of a query."""
    return outputs["output" if node_type == "nodes" else node_type]
