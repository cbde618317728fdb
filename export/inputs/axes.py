"""Works out which axes count nodes, edges or graphs."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ...graphs import TensorSpec
from ...graphs.schema import EDGES, GRAPHS, NODES, PAIRS
from ..errors import ExportError

Dims = Mapping[str, Mapping[int, str]]
Tensors = Mapping[str, Tensor]

PYG_NAMES: Dims = {
    **{name: {0: NODES} for name in ("x", "pos", "batch")},
    **{name: {0: EDGES} for name in ("edge_attr", "edge_weight", "edge_type")},
    "edge_index": {1: EDGES},
    "pairs": {1: PAIRS},
    "edge_label_index": {1: PAIRS},
    "ptr": {0: "graphs + 1"},
}


def input_dims(example: Tensors, given: Dims) -> Dims:
    """`given` first, then PyG's names, and then whichever count a tensor's first axis equals."""
    if stray := given.keys() - example.keys():
        raise ExportError(f"dims names {min(stray)}, which is not a tensor of the example")
    dims: dict[str, Mapping[int, str]] = {}
    for name, tensor in example.items():
        if (axes := given.get(name, PYG_NAMES.get(name))) is not None:
            if not all(-tensor.dim() <= axis < tensor.dim() for axis in axes):
                raise ExportError(f"{name} has the shape {list(tensor.shape)}, unfit for {axes}")
            dims[name] = {axis % tensor.dim(): what for axis, what in axes.items()}
    counts = _missing_counts(
        {n: t for n, t in example.items() if n not in dims}, sizes_of(example, dims)
    )
    for name, tensor in example.items():
        if name not in dims:
            dims[name] = _guess(name, tensor, counts)
    return {name: dims[name] for name in example}


def _missing_counts(unnamed: Tensors, counts: dict[str, int]) -> dict[str, int]:
    """Without PyG's names, the first features count the nodes, and indices into them the edges."""
    lengths = {name: len(tensor) for name, tensor in unnamed.items() if tensor.dim()}
    rows = [name for name, length in lengths.items() if length != counts.get(EDGES)]
    if NODES not in counts and rows:
        counts[NODES] = lengths[max(rows, key=lambda name: unnamed[name].is_floating_point())]
    for name, tensor in unnamed.items():
        if tensor.dtype == torch.int64 and tensor.dim() == 1 and not ends_at(tensor, counts):
            counts.setdefault(EDGES, lengths[name])
    return counts


def _guess(name: str, tensor: Tensor, counts: Mapping[str, int]) -> Mapping[int, str]:
    if tensor.dim() == 0:
        return {}
    is_index = tensor.dtype == torch.int64
    if is_index and tensor.dim() == 2 and len(tensor) == 2 and NODES in counts:
        return {1: f"{name} columns" if tensor.shape[1] != counts.get(EDGES) else EDGES}
    matches = [what for what in (NODES, EDGES, GRAPHS) if counts.get(what) == len(tensor)]
    if len(matches) == 1 and len(tensor) > 1:
        return {0: matches[0]}
    if not matches and ends_at(tensor, counts):
        return {0: f"{name} entries"}
    if not matches and NODES in counts and EDGES in counts:
        return {}
    why = f", as there are {len(tensor)} {' and '.join(matches)} in the example" if matches else ""
    raise ExportError(
        f"cannot tell what the first axis of {name} counts{why}: pass, for example, "
        f'dims={{"{name}": {{0: "{next(iter(matches), NODES)}"}}}}, '
        f'or {{"{name}": {{}}}} if it is fixed'
    )


def ends_at(tensor: Tensor, counts: Mapping[str, int]) -> str | None:
    """If `tensor` is a vector of CSR offsets, the count that it runs up to."""
    if tensor.dtype != torch.int64 or tensor.dim() != 1 or len(tensor) < 2:
        return None
    if tensor[0] != 0 or (tensor.diff() < 0).any():
        return None
    return next((what for what in (NODES, EDGES) if counts.get(what) == tensor[-1]), None)


def sizes_of(inputs: Tensors, dims: Dims) -> dict[str, int]:
    """How many nodes, edges, graphs and so on `inputs` has."""
    sizes: dict[str, int] = {}
    for name, axes in dims.items():
        for axis, what in axes.items():
            if sizes.setdefault(what, size := inputs[name].shape[axis]) != size:
                raise ExportError(
                    f"{name} has {size} {what}, but an earlier input has {sizes[what]}; "
                    "if it counts something else, say so with dims="
                )
    if "ptr" in inputs:
        sizes.setdefault(GRAPHS, len(inputs["ptr"]) - 1)
    if "batch" in inputs and len(inputs["batch"]):
        sizes.setdefault(GRAPHS, int(inputs["batch"].max()) + 1)
    return sizes


def input_spec(tensor: Tensor, axes: Mapping[int, str]) -> TensorSpec:
    return TensorSpec(_dtype(tensor), tuple(axes.get(a, n) for a, n in enumerate(tensor.shape)))


def output_spec(results: Sequence[Tensor], sizes: Sequence[Mapping[str, int]]) -> TensorSpec:
    """Name each axis by what it followed across inputs of different `sizes`."""
    if len({result.dim() for result in results}) > 1:
        raise ExportError(
            "an output's number of axes changes with the graph, which a file's cannot; "
            "if it comes from .squeeze(), name the axis: .squeeze(-1)"
        )

    def follow(axis: int) -> int | str:
        lengths = [result.shape[axis] for result in results]
        if len(set(lengths)) == 1:
            return lengths[0]
        return next((what for what in sizes[0] if lengths == [s[what] for s in sizes]), "any")

    return TensorSpec(_dtype(results[0]), tuple(map(follow, range(results[0].dim()))))


def _dtype(tensor: Tensor) -> str:
    if tensor.dtype == torch.bfloat16 or tensor.is_complex() or tensor.layout != torch.strided:
        raise ExportError(
            f"a {tensor.layout} {tensor.dtype} tensor cannot go into or out of a file"
        )
    return str(tensor.dtype).removeprefix("torch.")
