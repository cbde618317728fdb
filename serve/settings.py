"""What a server runs, and how much it accepts."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Self

from ..runtime.session import Device

API_KEY = "GNNSERVE_API_KEY"
SETTINGS = "GNNSERVE_SERVE_SETTINGS"  # How `gnnserve serve` tells its workers.


def api_key() -> str:
    """The key, or "" if there is none."""
    key = os.environ.get(API_KEY)
    if key is not None and not key.strip():  # Most likely a secret that failed to arrive.
        raise ValueError(f"{API_KEY} is set but empty: give it a key, or unset it")
    return (key or "").strip()


@dataclass(frozen=True)
class Limits:
    """Each applies to one worker."""

    body_mb: int = 64
    nodes: int = 1_000_000
    edges: int = 10_000_000
    graphs: int = 10_000
    depth: int = 32
    queue: int = 256


@dataclass(frozen=True)
class Settings:
    """`models` maps a name to a file. A receipt model among them replaces the shipped one."""

    models: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)
    device: Device = "auto"
    threads: int = 1
    workers: int = 1
    limits: Limits = Limits()

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=os.fspath)

    @classmethod
    def from_json(cls, text: str) -> Self:
        record = json.loads(text)
        return cls(**record | {"limits": Limits(**record["limits"])})
