"""The `inspect` command, which shows what an exported file holds."""

import json
from typing import Any

from .messages import printable
from .options import Device, Json, ModelFile, Threads

_NAME_WIDTH = 22
_ROLE_PHRASES = {
    "index": "points into {}",
    "offsets": "offsets into {}",
    "size": "the number of {}",
    "batch": "each row's graph",
    "ptr": "where each graph's {} start",
    "counts": "each graph's number of {}",
}


def inspect(
    model: ModelFile, as_json: Json = False, device: Device = "auto", threads: Threads = None
) -> None:
    """Show a model's schema, and which of its nodes run on the kernels here."""
    from ..runtime.model import Model

    opened = Model(model, device, threads)
    description = opened.describe()
    if as_json:
        print(json.dumps(description))
        return
    schema = opened.metadata.schema
    required = schema.required_inputs()
    summary = ("task", "format_version", "opset", "device", "kernels")
    sections = {
        "model": {
            **{key: description[key] or "none" for key in summary},
            "sees": opened.metadata.receptive_field or "the whole graph",
        },
        "inputs": {
            name: _describe_tensor(spec) + ("" if name in required else "; may be left out")
            for name, spec in schema.inputs.items()
        },
        "outputs": {name: _describe_tensor(spec) for name, spec in schema.outputs.items()},
        "gnnserve nodes": {op: _describe_op(use) for op, use in description["ops"].items()},
        "details": {key: json.dumps(value) for key, value in description["details"].items()},
    }
    if schema.molecule_features:
        sections["model"]["takes"] = f"SMILES, with features of version {schema.molecule_features}"
    if schema.frozen:
        sections["fixed at export"] = {key: json.dumps(v) for key, v in schema.frozen.items()}
    for title, rows in sections.items():
        print(title)
        width = max([_NAME_WIDTH, *map(len, rows)])
        for name, value in (rows or {"none": ""}).items():
            print(printable(f"  {name:<{width}} {value}".rstrip()))


def _describe_tensor(spec: Any) -> str:
    """Return a `TensorSpec` in words."""
    parts = [f"{spec}: {', '.join(spec.columns)}" if spec.columns else str(spec)]
    if phrase := _ROLE_PHRASES.get(spec.role):
        axes = [f"{axis} rows" if isinstance(axis, int) else axis for axis in spec.indexes]
        parts.append(phrase.format(" and ".join(dict.fromkeys(axes))))
    for column, values in spec.categories.items():
        parts.append(f"column {column} has {len(values)} categories")
    if spec.allow_unknown:
        parts.append("unknown categories are taken")
    for column, size in spec.limits.items():
        parts.append(f"column {column} is from 0 to {size - 1}")
    if spec.allow_nan:
        parts.append("NaN is a missing value")
    return "; ".join(parts)


def _describe_op(use: dict[str, Any]) -> str:
    text = f"{use['nodes']:>3} on {use['runs_on']}"
    return text if use["has_body"] else f"{text}; it has no standard-op body, so it needs them"
