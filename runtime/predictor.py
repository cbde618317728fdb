"""Graphs in, results out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..graphs import Batch, Graph
from ..graphs.schema import EDGES, GRAPHS, NODES, Arrays
from .model import Model
from .session import Device

# Nodes and edges in one run: on a CPU few enough to stay in cache, on a GPU enough to fill it.
_BATCH_ROWS = {"cpu": 4096, "cuda": 2**21}


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    """One graph's rows of each of the model's outputs."""

    id: str | int | None
    outputs: Arrays


class Predictor:
    """Runs an exported model on graphs. No graph's result depends on the others."""

    def __init__(
        self, path: str | os.PathLike[str], device: Device = "auto", threads: int | None = None
    ) -> None:
        self.model = Model(path, device, threads)
        schema = self.model.metadata.schema
        if foreign := schema.inputs.keys() - {*Graph.__slots__, "batch"}:
            raise ValueError(
                f"{path} takes {', '.join(sorted(foreign))}, which a graph does not have; "
                "use Extractor for a receipt model, and open_session for any other"
            )
        splits = all(
            spec.shape[:1] in [(NODES,), (EDGES,), (GRAPHS,)] for spec in schema.outputs.values()
        )
        merges = splits and "batch" in schema.inputs
        self._batch_rows = min(_BATCH_ROWS[self.model.device], self.model.most_rows) if merges else 0

    def predict(self, graphs: Graph | Iterable[Graph]) -> list[Result]:
        """A result for each graph, in order. A bad graph raises a `ValueError` that names it."""
        graphs = [graphs] if isinstance(graphs, Graph) else list(graphs)
        schema = self.model.metadata.schema
        checked = []
        for number, graph in enumerate(graphs):
            try:
                checked.append(schema.check(graph))
            except ValueError as error:
                name = number if graph.id is None else repr(graph.id)
                raise ValueError(f"graph {name}: {error}") from None
        outputs = []
        for group in self._fill(checked):
            batch = Batch(group, schema)
            outputs += batch.split(self.model.run(batch.inputs))
        return [Result(graph.id, arrays) for graph, arrays in zip(graphs, outputs, strict=True)]

    def _fill(self, graphs: Sequence[Arrays]) -> Iterator[Sequence[Arrays]]:
        """Runs of graphs that fit the budget. A larger graph goes alone, and whole."""
        start = rows = 0
        for at, graph in enumerate(graphs):
            size = len(graph["x"]) + graph["edge_index"].shape[1]
            if rows + size > self._batch_rows and at > start:
                yield graphs[start:at]
                start, rows = at, 0
            rows += size
        if graphs:
            yield graphs[start:]
