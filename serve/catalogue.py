"""The models that a server holds, loaded and warm."""

import re
from typing import Any

from ..receipts import Extractor
from ..receipts.extractor import TASK
from ..runtime import Predictor
from ..runtime.model import Model
from ..runtime.session import Device
from .examples import RECEIPT, example_graph
from .settings import Settings

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)


class Catalogue:
    def __init__(self, settings: Settings) -> None:
        self.predictors: dict[str, Predictor] = {}
        readers: dict[str, Extractor] = {}
        self.device: Device = settings.device
        for name, path in settings.models.items():
            if not _NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot name a model: use letters, digits, _ . and -")
            model = Model(path, self.device, settings.threads)
            self.device = model.device
            if model.metadata.task == TASK:
                readers[name] = Extractor(model)
            else:
                self.predictors[name] = predictor = Predictor(model)
                predictor.predict(example_graph(predictor.schema) | {"id": f"{name}'s warm-up"})
        if len(readers) > 1:
            raise ValueError(f"{' and '.join(readers)} all read receipts, but only one can")
        if not readers:
            if "receipts" in self.predictors:
                raise ValueError("the name receipts is taken by the shipped receipt model")
            readers["receipts"] = Extractor(None, self.device, settings.threads)
        ((self.extractor_name, self.extractor),) = readers.items()
        self.extractor.extract(RECEIPT)
        self.device = self.extractor.model.device

    def describe(self) -> list[dict[str, Any]]:
        models = {self.extractor_name: ("/v1/receipts", self.extractor.model)}
        models |= {n: (f"/v1/models/{n}/predict", p.model) for n, p in self.predictors.items()}
        return [
            {"name": name, "route": route, **model.describe()}
            for name, (route, model) in models.items()
        ]
