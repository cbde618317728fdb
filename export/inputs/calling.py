"""Gives any module one way of being called: tensors by name in, tensors by name out."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ...model_zoo.segments import size_from
from .. import sparse
from ..errors import ExportError
from ..tracing.frames import place_of
from ..tracing.substitutes import TORCH_SCATTER
from ..tracing.torch_private import assume, operator_name
from .arguments import DGL_IS_UNSUPPORTED, Arguments
from .one_graph import implied_arguments
from .outputs import name_outputs
from .signature import Signature, Tensors

_GEOMETRY_LIBRARIES = ("torch_cluster", "torch_spline_conv", "pyg")
_WITHOUT_AN_ONNX_FORM = ("fps", "graclus", "grid", "nearest", "random_walk", "spline")


class Caller(nn.Module):
    """Calls `module` with arguments that are rebuilt from the inputs that `signature` lists."""

    def __init__(self, module: nn.Module, arguments: Arguments, signature: Signature) -> None:
        super().__init__()
        self.module = module
        self.arguments = arguments
        self.signature = signature

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        leaves: dict[str, Any] = dict(inputs)
        for name, value in self.arguments.integers.items():
            if name in inputs:
                leaves[name] = size_from(inputs[name])
                assume(leaves[name] >= 0)
            elif name in self.signature.counts:
                leaves[name] = self.signature.length_of(self.signature.counts[name], inputs)
            else:
                leaves[name] = value
        leaves |= implied_arguments(self.signature, inputs)
        outputs = name_outputs(self.module(**self.arguments.build(leaves)))

        # In a file, no two values share a name, and no value has two names.
        seen = {id(tensor) for tensor in inputs.values()}
        distinct = {}
        for name, tensor in outputs.items():
            own_name = f"output_{name}" if name in inputs else name
            distinct[own_name] = tensor.clone() if id(tensor) in seen else tensor
            seen.add(id(tensor))
        return distinct

    def answer(self, inputs: Tensors) -> Tensors:
        """Return the outputs for copies of `inputs`, which the module may write to."""
        with CheckedLibraries(), torch.enable_grad():
            outputs = self(**{name: tensor.clone() for name, tensor in inputs.items()})
        return {name: tensor.detach() for name, tensor in outputs.items()}


def call_directly(module: nn.Module, keywords: Mapping[str, Any]) -> Tensors:
    """Return the module's outputs for `keywords`, by name."""
    with CheckedLibraries(), torch.enable_grad():
        outputs = name_outputs(module(**keywords))
    return {name: tensor.detach() for name, tensor in outputs.items()}


def private_copy(module: nn.Module) -> nn.Module:
    """Return a copy of `module` on the CPU, in evaluation mode, and with no caches.

    Its weights need no gradients, so it records none unless it asks for some, as for forces.
    """
    if not isinstance(module, nn.Module):
        raise ExportError(f"the model must be a torch.nn.Module, not a {type(module).__name__}")
    if any(type(layer).__module__.partition(".")[0] == "dgl" for layer in module.modules()):
        raise ExportError(DGL_IS_UNSUPPORTED)
    if any(map(nn.parameter.is_lazy, module.parameters())):
        raise ExportError("the module has lazy parameters that were never initialised: run it once")
    # Tensors left over from a training step, such as saved attention weights, refuse to be copied.
    # Sparse matrices of some layouts refuse too, and nothing writes to them.
    replacements = {}
    for layer in module.modules():
        for value in [*vars(layer).values(), *layer.buffers(recurse=False)]:
            if sparse.is_sparse(value):
                replacements[id(value)] = value
            elif isinstance(value, Tensor) and not value.is_leaf:
                replacements[id(value)] = value.detach()
    try:
        module = copy.deepcopy(module, replacements)
    except Exception as error:  # An attribute may be anything, such as an open file.
        raise ExportError(
            f"export works on a copy of the module, but copy.deepcopy fails on it ({error}): "
            "remove that attribute while you export"
        ) from error
    module = module.cpu().eval().requires_grad_(False)
    for layer in module.modules():
        if getattr(layer, "cached", False) is True:  # PyG would reuse the first graph that it saw.
            vars(layer).update({name: None for name in vars(layer) if name.startswith("_cached")})
            vars(layer)["cached"] = False
    return module


class CheckedLibraries(TorchFunctionMode):
    """Stands before the compiled ops of PyG's libraries.

    It refuses those that no file can hold. It also raises on a bad or empty index, on which
    torch-scatter would end the whole process.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        library, _, name = operator_name(func).partition("::")
        if library in _GEOMETRY_LIBRARIES and name.startswith(_WITHOUT_AN_ONNX_FORM):
            raise ExportError(
                f"{library}'s {name} has no ONNX form. Compute it before the call, and pass its "
                f"result as an argument{place_of()}"
            )
        if library == "torch_scatter" and name in TORCH_SCATTER:
            if name == "gather_coo" and not args[1].numel():
                raise ValueError("torch-scatter's gather_coo cannot take an empty index")
            copies = [value.clone() if isinstance(value, Tensor) else value for value in args]
            TORCH_SCATTER[name](*copies)  # Our version checks its indices.
        return func(*args, **(kwargs or {}))
