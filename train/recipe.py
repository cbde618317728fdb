"""A recipe says what to train. It is a TOML file, checked against the classes here."""

import difflib
import json
import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from ..base.errors import InputError
from ..model_zoo import NORMS, Architecture
from ..model_zoo.diag_gcn import Attention, Rescaling
from ..model_zoo.encoders import Scaling
from ..receipts.decoding.values import Kind
from .graph_tasks.datasets import Source

SHIPPED = Path(__file__).parent / "recipes"
FORMAT_VERSION = 1
_SECTIONS = ("data", "model", "training")
# The keys whose strings are names of ours. Paths, columns and metrics keep the user's spelling.
_NAMED_CHOICES = {
    *("task", "source", "scaling", "kinds", "optimizer", "schedule", "loss"),
    *("layer", "norm", "width", "pooling", "attention", "rescaling"),
}

RecipeSource = str | os.PathLike[str] | Mapping[str, Any]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _ignore_letter_case(cls, value: Any, info: ValidationInfo) -> Any:
        field = cls.model_fields[str(info.field_name)]
        # TOML has no word for it. Where a key takes a name, `none` may be one.
        takes_names = field.annotation == str | None
        if field.default is None and not takes_names and str(value).lower() == "none":
            return None
        if info.field_name == "norm" and isinstance(value, str) and "," in value:
            value = [name.strip() for name in value.split(",")]
        if info.field_name in _NAMED_CHOICES:
            return _in_lower_case(value)
        is_switch = field.annotation is bool
        if is_switch and isinstance(value, str):  # TOML itself takes only `true`, not `True`.
            return {"true": True, "false": False}.get(value.lower(), value)
        return value


def _in_lower_case(value: Any) -> Any:
    if isinstance(value, list):
        return [_in_lower_case(item) for item in value]
    if isinstance(value, dict):
        return {_in_lower_case(key): _in_lower_case(item) for key, item in value.items()}
    return value.casefold() if isinstance(value, str) else value


Layer = Literal["gcn", "gat", "gated_gcn", "diag_gcn", "mlp"]
Size = Annotated[int, Field(ge=1, le=8192)]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Hops = Annotated[int, Field(ge=1, le=16)]
Column = Annotated[int, Field(ge=0)] | str


class Data(_Section):
    """The `[data]` section. docs/training.md explains the keys of all three sections."""

    source: Source = "files"
    share: Annotated[float, Field(gt=0, le=1)] = 1.0
    val_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    test_share: Share = 0.1
    split_seed: Seed = 0
    group: str | None = None
    targets: list[str] = []
    categorical: list[Column] = []
    edge_categorical: list[Column] = []
    unknown_share: Share = 0.01
    edge_features: bool = True
    scaling: Scaling = "standard"
    self_loops: bool = False
    random_walk: Annotated[int, Field(ge=0, le=64)] = 0
    generated: Share = 0.0
    kinds: dict[str, Kind] = {}

    @field_validator("targets", mode="before")
    @classmethod
    def _one_target_is_a_list(cls, targets: Any) -> Any:
        return [targets] if isinstance(targets, str) else targets

    @field_validator("targets")
    @classmethod
    def _targets_differ(cls, targets: list[str]) -> list[str]:
        if len({name.strip().casefold() for name in targets} - {""}) < len(targets):
            raise InputError("each target needs a name of its own")
        return targets

    @model_validator(mode="after")
    def _some_is_left_to_train_on(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise InputError("val_share and test_share must add up to less than 1")
        return self


class Model(_Section):
    """The `[model]` section."""

    layer: Layer = "gated_gcn"
    norm: str | list[str] = "agn"
    layers: Annotated[int, Field(ge=1, le=256)] = 4
    width: Size | dict[Layer, Size] = 64
    dropout: Share = 0.0
    feed_forward: bool = False
    pooling: Literal["mean", "sum"] = "mean"
    heads: Size = 8
    last_heads: Size | None = None
    hops: Hops | list[Hops] = 1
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
        """Return these settings as the model zoo takes them."""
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
    """The `[training]` section."""

    epochs: Annotated[int, Field(ge=1)] = 100
    batch_size: Annotated[int, Field(ge=1)] = 32
    pairs_per_step: Annotated[int, Field(ge=1)] = 32_768
    optimizer: Literal["adamw", "adam"] = "adamw"
    learning_rate: Annotated[float, Field(gt=0)] = 3e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    clip: Annotated[float, Field(ge=0)] = 2.0
    schedule: Literal["cosine", "plateau", "constant"] = "cosine"
    patience: Annotated[int, Field(ge=1)] | None = None
    loss: Literal["mae", "mse"] = "mae"
    metric: str | None = None
    balance: bool = False
    averaging: Share = 0.0
    start_from: str | None = None
    seed: Seed = 41


class Recipe(_Section):
    """A task, with the settings of its data, its model and its training."""

    version: Literal[1] = FORMAT_VERSION
    task: Literal[
        "node_classification",
        "edge_classification",
        "link_prediction",
        "graph_classification",
        "graph_regression",
        "graph_prediction",
        "field_extraction",
    ]
    data: Data = Data()
    model: Model = Model()
    training: Training = Training()

    def with_data(self, **changes: Any) -> Self:
        """Return a copy with other values for some keys of `[data]`. They are not checked."""
        return self.model_copy(update={"data": self.data.model_copy(update=changes)})


def load_recipe(name: RecipeSource, overrides: Sequence[str] | Mapping[str, Any] = ()) -> Recipe:
    """Read and check a recipe.

    Args:
        name: A shipped recipe's name, the path of a TOML file or a `run.json`, or a dict that is
            laid out as the TOML would be.
        overrides: Keys to change, as `["model.width=32"]` or as `{"model.width": 32}`.
    """
    if isinstance(name, Mapping):
        source, table = "the recipe", _copy_as_toml(name)
    else:
        source = os.fspath(name)
        table = _read_table(_find_recipe(source))
    if isinstance(overrides, Mapping):
        changes = _copy_as_toml(overrides).items()
    else:
        changes = map(_parse_override, [overrides] if isinstance(overrides, str) else overrides)
    for key, value in changes:
        _set_key(table, key, value)
    changed_by = "its overrides" if isinstance(overrides, Mapping) else "--set"
    return check_recipe(table, f"{source} with {changed_by}" if overrides else source)


def check_recipe(table: Any, source: str) -> Recipe:
    """Return the recipe in `table`, or raise an error that names `source` and each bad key."""
    version = table.get("version") if isinstance(table, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{source}: recipe format {version} needs a newer gnnserve")
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        # A key that takes two types fails once for each, and the first failure says enough.
        first_failures: dict[Any, ErrorDetails] = {}
        for failure in error.errors():
            first_failures.setdefault(failure["loc"][:2], failure)
        raise InputError(f"{source}: {'; '.join(map(_explain, first_failures.values()))}") from None


def changed_keys(recipe: Recipe) -> list[str]:
    """Return the keys, such as `model.width`, whose values are not the defaults."""
    return [
        f"{section}.{key}"
        for section in _SECTIONS
        for key in getattr(recipe, section).model_dump(exclude_defaults=True)
    ]


def _find_recipe(name: str) -> Path:
    shipped = {path.stem: path for path in SHIPPED.glob("*.toml")}
    path = shipped.get(name.lower(), Path(name))
    if not path.is_file():
        names = ", ".join(sorted(shipped))
        raise InputError(f"{name}: no such file, nor a shipped recipe ({names})")
    return path


def _read_table(path: Path) -> dict[str, Any]:
    is_run_record = path.name == "run.json"
    try:
        text = path.read_text("utf-8-sig")
        table = json.loads(text) if is_run_record else tomllib.loads(text)
    except (UnicodeDecodeError, json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        file_format = "JSON" if is_run_record else "TOML"
        raise InputError(f"{path}: not valid {file_format}: {error}") from None
    if not is_run_record:
        return table
    if not isinstance(table, dict) or not isinstance(table.get("recipe"), dict):
        raise InputError(f"{path}: it holds no recipe")
    return table["recipe"]


def _copy_as_toml(value: Any) -> Any:
    """Return a deep copy of Python values, with only the types that TOML would give."""
    if isinstance(value, Mapping):
        return {key: _copy_as_toml(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_copy_as_toml(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _parse_override(override: str) -> tuple[str, Any]:
    """Return the key and the value of `KEY=VALUE`."""
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: expected KEY=VALUE, such as training.epochs=10")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:  # The shell has taken the quotes off its strings.
        words = [word.strip() for word in text.strip("[] ").split(",")]
        is_list = "," in text or "[" in text
        return key, words if is_list else words[0]


def _set_key(table: dict[str, Any], key: str, value: Any) -> None:
    *sections, last = key.strip().split(".")
    for section in sections:
        table = table.setdefault(section, {})
        if not isinstance(table, dict):
            raise InputError(f"--set {key}: {section} is a value, not a section")
    table[last] = value


def _explain(failure: ErrorDetails) -> str:
    """Word one of pydantic's failures for the author of the recipe."""
    key = ".".join(map(str, failure["loc"][:2]))
    if failure["type"] == "missing":
        return f"{key} is required"
    if failure["type"] != "extra_forbidden":
        cause = failure["msg"].removeprefix("Value error, ")
        return f"{key}: {cause}" if key in _SECTIONS else f"{key} is {failure['input']!r}: {cause}"
    suggestion = _similar_key(str(failure["loc"][-1]))
    return f"unknown key {key}" + (f" (did you mean {suggestion}?)" if suggestion else "")


def _similar_key(name: str) -> str | None:
    """Return the key, of any section, that `name` is most likely a misspelling of."""
    full_keys = {key: key for key in Recipe.model_fields} | {"lr": "training.learning_rate"}
    for section, field in Recipe.model_fields.items():
        for key in getattr(field.annotation, "model_fields", ()):
            full_keys[key] = f"{section}.{key}"
    closest = difflib.get_close_matches(name.lower(), full_keys, n=1)
    return full_keys[closest[0]] if closest else None
