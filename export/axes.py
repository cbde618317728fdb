"""Works out which axes count nodes, edges or graphs."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from ..graphs import TensorSpec
from ..graphs.schema import EDGES, GRAPHS, NODES
from .errors import ExportError

Dims = Mapping[str, Mapping[int, str]]
Tensors = Mapping[str, Tensor]

PYG_NAMES: Dims = {
    "x": {0: NODES},
    "batch": {0: NODES},
    "edge_index": {1: EDGES},
    "edge_attr": {0: EDGES},
}


def input_dims(example: Tensors, given: Dims) -> Dims:
    known = {**PYG_NAMES, **given}
    if unknown := [name for name in example if name not in known]:
        raise ExportError(
            f"cannot tell what the axes of {unknown[0]} count: "
            f'pass, for example, dims={{"{unknown[0]}": {{0: "nodes"}}}}'
        )
    return {name: known[name] for name in example}


def sizes_of(inputs: Tensors, dims: Dims) -> dict[str, int]:
    """How many nodes, edges and graphs `inputs` has."""
    sizes = {what: inputs[name].shape[axis] for name in dims for axis, what in dims[name].items()}
    if "batch" in inputs:
        sizes.setdefault(GRAPHS, int(inputs["batch"].max()) + 1)
    return sizes


def input_spec(tensor: Tensor, axes: Mapping[int, str]) -> TensorSpec:
    return TensorSpec(_dtype(tensor), tuple(axes.get(a, n) for a, n in enumerate(tensor.shape)))


def output_spec(results: Sequence[Tensor], sizes: Sequence[Mapping[str, int]]) -> TensorSpec:
    """Name each axis by what it followed across inputs of different `sizes`."""

    def follow(axis: int) -> int | str:
        lengths = [result.shape[axis] for result in results]
        if len(set(lengths)) == 1:
            return lengths[0]
        return next((what for what in sizes[0] if lengths == [s[what] for s in sizes]), "any")

    return TensorSpec(_dtype(results[0]), tuple(map(follow, range(results[0].dim()))))


def _dtype(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")
