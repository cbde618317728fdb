"""What a server runs, and how much it accepts."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Self

from ..base.errors import InputError
from ..runtime.precision import Precision
from ..runtime.session import Device

API_KEY_VARIABLE = "GNNSERVE_API_KEY"
SETTINGS_VARIABLE = "GNNSERVE_SERVE_SETTINGS"  # How `gnnserve serve` passes its settings on.


def api_key() -> str:
    """Return the API key from the environment, or "" if none is set."""
    key = os.environ.get(API_KEY_VARIABLE)
    if key is None:
        return ""
    if not key.strip():  # Most likely a secret that failed to arrive.
        raise InputError(f"{API_KEY_VARIABLE} is set but empty: give it a key, or unset it")
    return key.strip()


@dataclass(frozen=True)
class Limits:
    """The most that one worker accepts.

    Attributes:
        body_mb: The size of a request's body.
        nodes: The nodes of one graph, of all types together.
        edges: The edges of one graph, of all types together. Anything else that a graph counts,
            such as pairs or triplets, may be as many again.
        graphs: The graphs of one request.
        depth: The levels to which JSON may nest.
        queue: The requests that have been accepted and whose answers have not yet been sent.
    """

    body_mb: int = 64
    nodes: int = 1_000_000
    edges: int = 10_000_000
    graphs: int = 10_000
    depth: int = 32
    queue: int = 256

    @property
    def request_rows(self) -> int:
        """The nodes and edges of all the graphs of one request.

        A graph may state a count, such as `num_nodes`, without listing that many rows. So they are
        limited to what the largest JSON body could list, or else to what one graph may have.
        """
        return max(self.body_mb * 2**20 // len("0,"), self.nodes + 2 * self.edges)


@dataclass(frozen=True)
class Settings:
    """The models that a server runs, and how it runs them.

    Attributes:
        models: The file of each model, by name. A receipt model replaces the shipped one.
        threads: How many threads each model has in each worker.
        workers: How many processes answer requests.
        graphs: The stored graph of some of the models, by the model's name: a file or a folder.
    """

    models: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)
    device: Device = "auto"
    threads: int = 1
    workers: int = 1
    limits: Limits = Limits()
    graphs: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)
    precision: Precision = "fp32"

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=os.fspath)

    @classmethod
    def from_json(cls, text: str) -> Self:
        record = json.loads(text)
        record["limits"] = Limits(**record["limits"])
        return cls(**record)
