"""Captures a module as a torch graph in which node, edge and graph counts are all free."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from types import SimpleNamespace
from typing import Any

import sympy
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

from ..errors import ExportError, cause_of
from ..inputs.signature import Dims, Tensors
from . import torch_private
from .function_mode import Substitutions
from .guards import check_guard, no_swallowed_branches
from .symbolic_builtins import symbolic_builtins


@contextmanager
def _without_pyg_heuristics() -> Iterator[None]:
    """Left to itself, PyG looks at the data to choose between two ways to the same result."""
    backend: Any = sys.modules.get(
        "torch_geometric.backend", SimpleNamespace(use_segment_matmul=None)
    )
    before, backend.use_segment_matmul = backend.use_segment_matmul, False
    try:
        yield
    finally:
        backend.use_segment_matmul = before


class _Traceable(nn.Module):
    def __init__(self, module: nn.Module, dims: Dims, counts: dict[Any, sympy.Symbol]) -> None:
        """Tracing fills `counts` with the name of each of torch's size symbols."""
        super().__init__()
        self.module, self.dims, self.note = module, dims, counts.__setitem__

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        first: dict[str, Any] = {}
        for name, axes in self.dims.items():
            for axis, what in axes.items():
                size: Any = inputs[name].shape[axis]
                self.note(torch_private.symbol_of(size), sympy.Symbol(what))
                torch_private.assume(first.setdefault(what, size) == size)
        torch_private.record_whole_stacks()
        with Substitutions():
            return tuple(self.module(**inputs).values())


def trace(module: nn.Module, example: Tensors, dims: Dims) -> ExportedProgram:
    """`module` takes `example` as keywords, and returns its outputs by name."""
    inputs, counts = {name: example[name].clone() for name in dims}, {}
    free = {name: dict.fromkeys(axes, torch.export.Dim.AUTO) for name, axes in dims.items()}
    try:
        with (
            torch.no_grad(),
            _without_pyg_heuristics(),
            no_swallowed_branches(),
            torch_private.sizes_may_be_0_or_1(),
            symbolic_builtins(lambda: module(**{name: t.clone() for name, t in inputs.items()})),
            redirect_stderr(io.StringIO()),  # On failure, torch prints the whole graph so far.
        ):
            traceable = _Traceable(module, dims, counts)
            program = torch.export.export(
                traceable, (inputs,), dynamic_shapes=(free,), strict=False
            )
    except ExportError:
        raise
    except Exception as error:  # It runs the user's code, which may raise anything.
        raise ExportError(cause_of(error)) from error
    for guard in torch_private.shape_env_of(program).guards:
        if guard.expr.free_symbols <= counts.keys():
            check_guard(guard.expr.subs(counts), guard.sloc.framework_loc)
    return program
