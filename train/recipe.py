"""A recipe says what to train. It is a TOML file, checked against the classes here."""

import difflib
import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from ..base.errors import InputError
from ..model_zoo import NORMS, Architecture
from ..model_zoo.diag_gcn import Attention, Rescaling
from ..model_zoo.encoders import Scaling
from ..receipts.decoding.values import Kind
from .graph_tasks.datasets import Source

SHIPPED = Path(__file__).parent / "recipes"
FORMAT_VERSION = 1


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


Layer = Literal["gcn", "gat", "gated_gcn", "diag_gcn", "mlp"]
Size = Annotated[int, Field(ge=1, le=8192)]
Share = Annotated[float, Field(ge=0, lt=1)]
Column = Annotated[int, Field(ge=0)] | str


class Data(_Section):
    source: Source = "files"
    share: Annotated[float, Field(gt=0, le=1)] = 1.0
    categorical: list[Column] = []
    edge_categorical: list[Column] = []
    edge_features: bool = True
    scaling: Scaling = "standard"
    self_loops: bool = False
    random_walk: Annotated[int, Field(ge=0, le=64)] = 0
    generated: Share = 0.0
    kinds: dict[str, Kind] = {}


class Model(_Section):
    layer: Layer = "gated_gcn"
    norm: str | list[str] = "agn"
    layers: Annotated[int, Field(ge=1, le=256)] = 4
    width: Size | dict[Layer, Size] = 64
    dropout: Share = 0.0
    feed_forward: bool = False
    pooling: Literal["mean", "sum"] = "mean"
    heads: Size = 8
    last_heads: Size | None = None
    hops: Annotated[int, Field(ge=1, le=16)] | list[Annotated[int, Field(ge=1, le=16)]] = 1
    attention: Attention = "edge"
    rescaling: Rescaling = "sigmoid"
    encoder: bool = True

    @field_validator("norm")
    @classmethod
    def _known_norms(cls, norm: str | list[str]) -> str | list[str]:
        names = [norm] if isinstance(norm, str) else norm
        if norm not in ("none", "agn") and not (names and set(names) <= set(NORMS)):
            raise InputError(f"choose none, agn, or one or a list of {', '.join(NORMS)}")
        return norm

    def architecture(self) -> Architecture:
        width = self.width if isinstance(self.width, int) else self.width.get(self.layer)
        if width is None:
            raise InputError(f"model.width has no entry for {self.layer}: add --set model.width=N")
        norms = self.norm
        if isinstance(norms, str):
            norms = {"none": (), "agn": NORMS}.get(norms, (norms,))
        return Architecture(
            width=width,
            norms=tuple(norms),
            last_heads=self.last_heads or self.heads,
            hops=(self.hops,) if isinstance(self.hops, int) else tuple(self.hops),
            **self.model_dump(exclude={"width", "norm", "last_heads", "hops", "pooling"}),
        )


class Training(_Section):
    epochs: Annotated[int, Field(ge=1)] = 100
    batch_size: Annotated[int, Field(ge=1)] = 32
    pairs_per_step: Annotated[int, Field(ge=1)] = 32_768
    optimizer: Literal["adamw", "adam"] = "adamw"
    learning_rate: Annotated[float, Field(gt=0)] = 3e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    clip: Annotated[float, Field(ge=0)] = 2.0
    schedule: Literal["cosine", "plateau", "constant"] = "cosine"
    patience: Annotated[int, Field(ge=1)] | None = None
    metric: str | None = None
    balance: bool = False
    averaging: Share = 0.0
    start_from: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 41


class Recipe(_Section):
    version: Literal[1] = FORMAT_VERSION
    task: Literal[
        "node_classification",
        "edge_classification",
        "link_prediction",
        "graph_classification",
        "graph_regression",
        "field_extraction",
    ]
    data: Data = Data()
    model: Model = Model()
    training: Training = Training()


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a shipped recipe, a TOML file or a `run.json`, with overrides like `model.width=32`."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.toml")}
    path = shipped.get(name.lower(), Path(name))
    if not path.is_file():
        raise InputError(
            f"{name}: no such file, nor a shipped recipe ({', '.join(sorted(shipped))})"
        )
    try:
        text = path.read_text("utf-8-sig")
        table = json.loads(text).get("recipe") if path.name == "run.json" else tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{name}: not valid TOML: {error}") from None
    for override in overrides:
        _apply(table, override)
    return check_recipe(table, f"{name} with --set" if overrides else name)


def check_recipe(table: Any, source: str) -> Recipe:
    """The recipe in `table`, or a `ValueError` that names `source` and each key at fault."""
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        # A key that takes two types fails once for each, and the first says enough.
        faults = {fault["loc"][:2]: fault for fault in reversed(error.errors())}
        raise InputError(
            f"{source}: {'; '.join(map(_explain, reversed(faults.values())))}"
        ) from None


def _apply(table: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: expected KEY=VALUE, such as training.epochs=10")
    *sections, last = key.strip().split(".")
    for section in sections:
        table = table.setdefault(section, {})
        if not isinstance(table, dict):
            raise InputError(f"--set {override}: {section} is a value, not a section")
    try:
        table[last] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:  # The shell has taken the quotes off.
        words = [word.strip() for word in text.strip("[] ").split(",")]
        table[last] = words if "," in text or "[" in text else words[0]


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"][:2]))
    if error["type"] == "missing":
        return f"{key} is required"
    if error["type"] != "extra_forbidden":
        return f"{key} is {error['input']!r}: {error['msg'].removeprefix('Value error, ')}"
    known = {name: name for name in Recipe.model_fields} | {"lr": "training.learning_rate"}
    for section, field in Recipe.model_fields.items():
        for name in getattr(field.annotation, "model_fields", ()):
            known[name] = f"{section}.{name}"
    nearest = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1)
    return f"unknown key {key}" + (f" (did you mean {known[nearest[0]]}?)" if nearest else "")
