"""Puts axes, indices and integers together into a signature."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ...graphs import TensorSpec
from ...graphs.schema import GRAPHS, Role
from ..errors import ExportError
from .axes import Axes, find_axes
from .evidence import Evidence
from .guesses import Guesses
from .indices import Indexes, find_limits, find_targets, given_targets
from .integers import bind_integers
from .outputs import dtype_name
from .signature import Dims, Signature


@dataclass(frozen=True)
class Hints:
    """What the user, or a training run, says about the inputs.

    Attributes:
        allow_nan: The inputs in which NaN stands for a missing value, or True for all.
        known: Specs from training, which give column names and categories.
    """

    dims: Dims = field(default_factory=dict)
    indexes: Indexes = field(default_factory=dict)
    allow_nan: bool | Collection[str] = False
    known: Mapping[str, TensorSpec] = field(default_factory=dict)


def infer_signature(evidence: Evidence, hints: Hints, guesses: Guesses) -> Signature:
    """Return the signature that the evidence gives, with open points settled by `guesses`."""
    nan_inputs = _nan_inputs(evidence, hints.allow_nan)
    _check_names("indexes", hints.indexes, evidence)
    axes = find_axes(evidence, hints.dims, guesses)
    integers = bind_integers(evidence, axes, guesses)
    specs = {}
    for name, leaf in evidence.leaves.items():
        if name in evidence.tensors:
            spec = _tensor_spec(name, evidence, axes, hints, guesses)
            holds_infinity = any(tensor.isinf().any() for tensor in evidence.tensors[name])
            spec = replace(spec, allow_nan=name in nan_inputs, allow_infinity=holds_infinity)
        elif name in integers.specs:
            spec = integers.specs[name]
        else:
            continue
        if known := hints.known.get(name):
            spec = replace(spec, columns=known.columns, categories=known.categories)
        has_dotted_key = tuple(name.split(".")) != leaf.keys
        specs[name] = replace(spec, path=leaf.keys) if has_dotted_key else spec
    return Signature(specs, integers.counts)


def _tensor_spec(
    name: str, evidence: Evidence, axes: Axes, hints: Hints, guesses: Guesses
) -> TensorSpec:
    tensor, counted = evidence.tensors[name][0], axes.dims[name]
    shape = tuple(counted.get(dimension, length) for dimension, length in enumerate(tensor.shape))
    spec = TensorSpec(dtype_name(tensor), shape)
    if name in hints.indexes:
        targets = given_targets(name, hints.indexes[name], evidence, axes)
        is_batch = targets == (GRAPHS,) and tensor.dim() == 1
        return replace(spec, role=Role.BATCH if is_batch else Role.INDEX, indexes=targets)
    if name in axes.summaries:
        role, axis = axes.summaries[name]
        return replace(spec, role=role, indexes=(axis,))
    if name in evidence.batch_vectors and counted:
        return replace(spec, role=Role.BATCH, indexes=(GRAPHS,))
    if targets := find_targets(name, evidence, axes, guesses):
        return replace(spec, role=Role.INDEX, indexes=targets)
    return replace(spec, limits=find_limits(name, evidence, tensor.dim() - 1 in counted))


def _nan_inputs(evidence: Evidence, allow_nan: bool | Collection[str]) -> set[str]:
    """Return the inputs that may hold NaN. An example that holds one says so too."""
    floats = {name for name, tensors in evidence.tensors.items() if tensors[0].is_floating_point()}
    if isinstance(allow_nan, bool):
        named = floats if allow_nan else set()
    else:
        named = {allow_nan} if isinstance(allow_nan, str) else set(allow_nan)
    _check_names("allow_nan", named, evidence)
    shown = {name for name in floats if any(t.isnan().any() for t in evidence.tensors[name])}
    return named & floats | shown


def _check_names(argument: str, names: Collection[str], evidence: Evidence) -> None:
    for name in names:
        if name not in evidence.tensors:
            raise ExportError(
                f"{argument} names {name}, which is not a tensor of the example: "
                f"{', '.join(evidence.tensors)}"
            )
