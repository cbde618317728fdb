"""A recipe says what to train. It is a TOML file, checked against the classes here."""

import difflib
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from ..model_zoo import NORMS

SHIPPED = Path(__file__).parent / "recipes"
FORMAT_VERSION = 1


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Model(_Section):
    layer: Literal["gated_gcn"] = "gated_gcn"
    norm: str | list[str] = "agn"
    layers: int = Field(4, ge=1, le=256)
    width: int = Field(64, ge=1, le=8192)
    dropout: float = Field(0.0, ge=0, lt=1)

    @field_validator("norm")
    @classmethod
    def _known_norms(cls, norm: str | list[str]) -> str | list[str]:
        names = [norm] if isinstance(norm, str) else norm
        if norm not in ("none", "agn") and not (names and set(names) <= set(NORMS)):
            raise ValueError(f"choose none, agn, or one or a list of {', '.join(NORMS)}")
        return norm

    @property
    def norms(self) -> tuple[str, ...]:
        """The norms to mix."""
        if isinstance(self.norm, list):
            return tuple(self.norm)
        return {"none": (), "agn": NORMS}.get(self.norm, (self.norm,))


class Training(_Section):
    epochs: int = Field(100, ge=1)
    batch_size: int = Field(32, ge=1)
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    averaging: float = Field(0.0, ge=0, lt=1)
    seed: int = Field(41, ge=0, lt=2**32)


class Recipe(_Section):
    version: Literal[1] = FORMAT_VERSION
    task: Literal["field_extraction"]
    model: Model = Model()  # pyright: ignore[reportCallIssue]
    training: Training = Training()  # pyright: ignore[reportCallIssue]


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a shipped recipe or a TOML file, and apply overrides such as `model.width=32`."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.toml")}
    path = shipped.get(name.lower(), Path(name))
    if not path.is_file():
        raise ValueError(f"{name}: no such file, nor a shipped recipe ({', '.join(sorted(shipped))})")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{name}: not valid TOML: {error}") from None
    for override in overrides:
        _apply(table, override)
    return check_recipe(table, name)


def check_recipe(table: Any, source: str) -> Recipe:
    """The recipe in `table`, or a `ValueError` that names `source` and each key at fault."""
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        raise ValueError(f"{source}: {'; '.join(map(_explain, error.errors()))}") from None


def _apply(table: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise ValueError(f"--set {override}: expected KEY=VALUE, such as training.epochs=10")
    *sections, last = key.strip().split(".")
    for section in sections:
        table = table.setdefault(section, {})
        if not isinstance(table, dict):
            raise ValueError(f"--set {override}: {section} is a value, not a section")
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
    known = {name: name for name in Recipe.model_fields}
    for section, field in Recipe.model_fields.items():
        for name in getattr(field.annotation, "model_fields", ()):
            known[name] = f"{section}.{name}"
    nearest = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1)
    return f"unknown key {key}" + (f" (did you mean {known[nearest[0]]}?)" if nearest else "")
