"""Captures a module as a torch graph in which node, edge and graph counts are all free."""

import io
import sys
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

from ..inputs.signature import Dims, Tensors
from ..sparse import SparseMode, traceable_sparse
from . import conditions, torch_private
from .branches import Path
from .constants import Constants, weights_of
from .exploring import Explorer
from .function_mode import Substitutions
from .guards import Guards
from .pyg_substitutes import traceable_pyg
from .symbolic_builtins import Scope, is_model_code, symbolic_builtins


def trace(module: nn.Module, example: Tensors, dims: Dims) -> ExportedProgram:
    """Return a program that does what `module` does at every size, or raise `ExportError`.

    `module` takes `example` as keywords, and returns its outputs by name. `dims` says, for each
    input, what its free axes count. An axis named "X + 1" is one longer than X.
    """
    inputs = {name: example[name].detach().clone() for name in dims}
    survey = _survey(module, inputs)
    export = partial(_export, module, inputs, dims, survey)
    # On a failure torch prints the whole graph so far, and a module's own prints show no values.
    with redirect_stderr(io.StringIO()), redirect_stdout(io.StringIO()):
        return Explorer(export, partial(_run, module), inputs, dims).explore()


def _run(module: nn.Module, inputs: Tensors) -> list[Tensor]:
    with torch.enable_grad():
        outputs = module(**{name: tensor.clone() for name, tensor in inputs.items()})
    return [tensor.detach() for tensor in outputs.values()]


@dataclass
class _Survey:
    """What one plain run shows of the code that the module reaches."""

    scopes: dict[int, Scope]  # The Python modules that hold it, by id.
    differentiates: bool  # Whether it asks autograd for a gradient.


def _survey(module: nn.Module, inputs: Tensors) -> _Survey:
    survey = _Survey({}, differentiates=False)
    autograd = (torch.autograd.grad.__code__, torch.autograd.backward.__code__)

    def note(frame: FrameType, event: str, argument: Any) -> None:
        if event == "call":
            survey.scopes[id(frame.f_globals)] = frame.f_globals
            survey.differentiates |= frame.f_code in autograd

    profiler = sys.getprofile()
    sys.setprofile(note)
    try:
        _run(module, inputs)
    finally:
        sys.setprofile(profiler)
    return survey


def _export(
    module: nn.Module, inputs: Tensors, dims: Dims, survey: _Survey, path: Path
) -> ExportedProgram:
    """Trace the module along one path."""
    free_axes = {name: dict.fromkeys(axes, torch.export.Dim.AUTO) for name, axes in dims.items()}
    export = torch_private.export_below_autograd if survey.differentiates else torch.export.export
    traceable = _Traceable(module, dims, path, survey.differentiates)
    with (
        torch.no_grad(),
        torch_private.sizes_may_be_0_or_1(),
        torch_private.single_rows_broadcast(conditions.usual_value),
        traceable_pyg(),
        traceable_sparse(module),
        symbolic_builtins(filter(is_model_code, survey.scopes.values())),
    ):
        return export(traceable, (dict(inputs),), dynamic_shapes=(free_axes,), strict=False)


class _Traceable(nn.Module):
    """What torch traces: the module, called with our guards and substitutes in place."""

    def __init__(self, module: nn.Module, dims: Dims, path: Path, differentiates: bool) -> None:
        super().__init__()
        self.module = module
        # torch copies, and swaps the tensors of, whatever is an attribute. A closure is left alone.
        real_weights = weights_of(module)
        self.setting = lambda: (dims, path, differentiates, real_weights)

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        dims, path, differentiates, real_weights = self.setting()
        path.branches.clear()
        torch_private.record_whole_stacks()
        sizes = _tie_sizes(inputs, dims)
        guards = Guards(sizes, path)
        guards.take_over(torch_private.shape_env_of(next(iter(inputs.values()))))
        if differentiates:  # The module may call `requires_grad_` on them.
            inputs = {name: t.clone() if t.is_floating_point() else t for name, t in inputs.items()}
        constants = Constants(weights_of(self.module), real_weights)
        autograd = torch.enable_grad() if differentiates else nullcontext()
        with autograd, Substitutions(path, constants), SparseMode():
            outputs = tuple(self.module(**inputs).values())
        guards.finish()
        return tuple(tensor.detach() for tensor in outputs) if differentiates else outputs


def _tie_sizes(inputs: Tensors, dims: Dims) -> dict[str, Any]:
    """Tell torch which axes have the same length, and return each count's size by its name."""
    sizes: dict[str, Any] = {}
    for name, axes in dims.items():
        for axis, count in axes.items():
            size = inputs[name].shape[axis]
            torch_private.assume(sizes.setdefault(count, size) == size)
    for count, size in sizes.items():
        if f"{count} + 1" in sizes:
            torch_private.assume(sizes[f"{count} + 1"] == size + 1)
    return sizes
