"""The `inspect` command, which shows what an exported file holds."""

import json
from dataclasses import asdict
from typing import Annotated, Any

import typer

from ..base.errors import InputError
from .messages import printable
from .options import Device, Json, ModelFile, Precision, Threads

_NAME_WIDTH = 22
_MAX_PROFILE_ROWS = 20
_ROLE_PHRASES = {
    "index": "points into {}",
    "offsets": "offsets into {}",
    "size": "the number of {}",
    "batch": "each row's graph",
    "ptr": "where each graph's {} start",
    "counts": "each graph's number of {}",
}


def inspect(
    model: ModelFile,
    as_json: Json = False,
    device: Device = "auto",
    threads: Threads = None,
    precision: Precision = "fp32",
    profile: Annotated[
        str | None,
        typer.Option(metavar="GRAPHS", help="Show where the time goes on these graph files."),
    ] = None,
) -> None:
    """Show a model's schema, and which of its nodes run on the kernels here."""
    from ..runtime.model import Model

    if profile is not None:
        if device == "cuda" or threads not in (None, 1):
            raise InputError("--profile runs on one CPU thread: leave out --device and --threads")
        _show_profile(model, profile, precision, as_json)
        return
    opened = Model(model, device, threads, precision=precision)
    description = opened.describe()
    if opened.device == "cuda":
        from ..runtime.placement import measure_placement

        placement = measure_placement(model)
        description["placement"] = placement and asdict(placement)
    if as_json:
        print(json.dumps(description))
        return
    schema = opened.metadata.schema
    required = schema.required_inputs()
    summary = ("task", "format_version", "opset", "device", "kernels", "precision")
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
    if measured := description.get("placement"):
        sections["one run on the GPU"] = _describe_placement(measured)
    if schema.frozen:
        sections["fixed at export"] = {key: json.dumps(v) for key, v in schema.frozen.items()}
    for title, rows in sections.items():
        print(title)
        width = max([_NAME_WIDTH, *map(len, rows)])
        for name, value in (rows or {"none": ""}).items():
            print(printable(f"  {name:<{width}} {value}".rstrip()))


def _show_profile(model: ModelFile, graphs: str, precision: Precision, as_json: bool) -> None:
    from ..runtime.profiling import MAX_GRAPHS, profile_files

    profile = profile_files(model, graphs, precision)
    if as_json:
        print(json.dumps(asdict(profile)))
        return
    graph_count = f"the first {MAX_GRAPHS}" if profile.graphs == MAX_GRAPHS else profile.graphs
    print(
        f"graphs: {graph_count}; time in ops: {profile.milliseconds:.3f} ms on one thread "
        f"({profile.kernels}, {profile.precision}); not fused: {profile.unfused_share:.0%}"
    )
    print(f"{'share':>6} {'ms':>10} {'nodes':>6}  {'op':<{_NAME_WIDTH}} {'runs on':<12} result")
    for each in profile.ops[:_MAX_PROFILE_ROWS]:
        runs_on = "kernels" if each.on_kernels else "not fused"
        figures = f"{each.share:>6.1%} {each.milliseconds:>10.3f} {each.nodes:>6}"
        print(printable(f"{figures}  {each.op:<{_NAME_WIDTH}} {runs_on:<12} {each.shape}"))
    if rest := profile.ops[_MAX_PROFILE_ROWS:]:
        print(f"{sum(each.share for each in rest):>6.1%} in quicker ops, which --json lists")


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
    if spec.allow_infinity:
        parts.append("infinity is taken")
    return "; ".join(parts)


def _describe_placement(placement: dict[str, Any]) -> dict[str, Any]:
    tensor_work = ", ".join(placement["tensor_work_on_cpu"]) or "none"
    return {
        "nodes on the GPU": placement["nodes_on_gpu"],
        "nodes on the CPU": placement["nodes_on_cpu"],
        "tensor work on the CPU": tensor_work,
        "copies to the host": placement["copies_to_host"],
        "copies to the GPU": placement["copies_to_gpu"],
    }


def _describe_op(use: dict[str, Any]) -> str:
    text = f"{use['nodes']:>3} on {use['runs_on']}"
    return text if use["has_body"] else f"{text}; it has no standard-op body, so it needs them"
