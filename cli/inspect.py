import json
from typing import Any

from .messages import printable
from .options import Device, Json, ModelFile, Threads


def inspect(
    model: ModelFile, as_json: Json = False, device: Device = "auto", threads: Threads = None
) -> None:
    """Show a model's schema, and which of its nodes run on the kernels here."""
    from ..runtime.model import Model

    facts = Model(model, device, threads).describe()
    if as_json:
        print(json.dumps(facts))
        return
    sections = {
        "model": {
            key: facts[key] or "none"
            for key in ("task", "format_version", "opset", "device", "kernels")
        },
        "inputs": {name: _tensor(spec) for name, spec in facts["inputs"].items()},
        "outputs": {name: _tensor(spec) for name, spec in facts["outputs"].items()},
        "gnnserve nodes": {
            op: f"{use['nodes']:>3} on {use['runs_on']}"
            + ("" if use["has_body"] else "; it has no standard-op body, so it needs them")
            for op, use in facts["ops"].items()
        },
        "details": {key: json.dumps(value) for key, value in facts["details"].items()},
    }
    for title, rows in sections.items():
        print(title)
        for name, value in (rows or {"none": ""}).items():
            print(printable(f"  {name:<22} {value}".rstrip()))


def _tensor(spec: dict[str, Any]) -> str:
    text = f"{spec['dtype']} [{', '.join(map(str, spec['shape']))}]"
    if "columns" in spec:
        text += f": {', '.join(spec['columns'])}"
    for column, values in spec.get("categories", {}).items():
        text += f"; column {column} has {len(values)} categories"
    return text
