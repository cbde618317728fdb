"""Loads the models that a server holds, and runs each once so that no request pays for that."""

import logging
import re
from typing import Any

from ..base.errors import InputError, ModelError
from ..graphs.examples import example_graph
from ..receipts import Extractor
from ..runtime import Predictor, StoredGraph, cuda
from ..runtime.model import Model
from ..runtime.session import Device
from .examples import RECEIPT
from .settings import Settings

log = logging.getLogger(__name__)

_MODEL_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
# The lengths of every axis in the warm-up graphs. A model that keeps its top k nodes, for example,
# cannot run on fewer than k.
_EXAMPLE_SIZES = (2, 8, 32)


class Catalogue:
    """A server's models.

    Attributes:
        predictors: The graph models, by name.
        example_sizes: For each of them, the size of the example graph that the API's docs show.
        graphs: The stored graphs, by the names of their models.
        extractor: The one receipt model, which is called `extractor_name`.
        device: Where they run. It stays "auto" if there is a GPU, as each model is checked there.
    """

    def __init__(self, settings: Settings) -> None:
        self.predictors: dict[str, Predictor] = {}
        self.example_sizes: dict[str, int] = {}
        self.device: Device = settings.device
        extractors: dict[str, Extractor] = {}
        for name, path in settings.models.items():
            if not _MODEL_NAME.fullmatch(name):
                raise InputError(f"{name!r} cannot name a model: use letters, digits, _ . and -")
            model = Model(path, self.device, settings.threads, precision=settings.precision)
            self._settle_device()
            if model.metadata.receipts is not None:
                extractors[name] = Extractor(model)
            else:
                self.predictors[name] = Predictor(model)
                self.example_sizes[name] = _warm_up(name, self.predictors[name])

        if len(extractors) > 1:
            raise InputError(f"{' and '.join(extractors)} all read receipts, but only one can")
        if not extractors:
            if "receipts" in self.predictors:
                raise InputError("the name receipts is taken by the shipped receipt model")
            extractors["receipts"] = Extractor(
                None, self.device, settings.threads, precision=settings.precision
            )
        self.extractor_name, self.extractor = extractors.popitem()
        self.extractor.extract(RECEIPT)
        self._settle_device()
        self.graphs = _open_graphs(settings, self.predictors)

    def _settle_device(self) -> None:
        """Turn "auto" into "cpu" if there is no GPU, so that only the first model logs why."""
        if self.device == "auto" and cuda.obstacle():
            self.device = "cpu"

    def describe(self) -> list[dict[str, Any]]:
        """Return each model's name, route, schema and device."""
        models = [(self.extractor_name, "/v1/receipts", self.extractor.model)]
        for name, predictor in self.predictors.items():
            models.append((name, f"/v1/models/{name}/predict", predictor.model))
        entries = [
            {"name": name, "route": route, **each.describe()} for name, route, each in models
        ]
        for entry in entries:
            if graph := self.graphs.get(entry["name"]):
                entry["graph"] = {"route": f"/v1/models/{entry['name']}/query", **graph.describe()}
        return entries


def _open_graphs(settings: Settings, predictors: dict[str, Predictor]) -> dict[str, StoredGraph]:
    for name in settings.graphs:
        if name not in predictors:
            known = ", ".join(predictors) or "none"
            raise InputError(f"{name!r} is given a graph, but the graph models are: {known}")
    limits = settings.limits
    return {
        name: StoredGraph(predictors[name], path, max_nodes=limits.nodes, max_edges=limits.edges)
        for name, path in settings.graphs.items()
    }


def _warm_up(name: str, predictor: Predictor) -> int:
    """Run the model on ever larger made-up graphs, and return the size of the first that works.

    A user's module may need more of a graph than its schema can say, such as edges that come in
    pairs. It is served even if none of them works. A model that was trained here takes any graph,
    so its failure is the machine's, and is raised.
    """
    reason = ""
    for size in _EXAMPLE_SIZES:
        try:
            predictor.predict([example_graph(predictor.schema, size)])
        except (InputError, ModelError) as error:
            if predictor.model.metadata.task is not None:
                raise type(error)(f"{name}'s warm-up: {error}") from None
            reason = str(error)
        else:
            return size
    log.info("%s is served without a warm-up, as it cannot run a made-up graph (%s)", name, reason)
    return _EXAMPLE_SIZES[0]
