"""Gives any module one way of being called: tensors by name in, tensors by name out."""

import copy
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ...model_zoo.segments import size_from
from ..errors import ExportError, cause_of
from ..tracing.substitutes import TORCH_SCATTER
from ..verification.comparing import TOLERANCE, relative_error
from .axes import Tensors

# Whole-number arguments that are counts, and so must follow the inputs.
_COUNTS = {
    **dict.fromkeys(("num_graphs", "batch_size", "size"), ("graphs",)),
    "dim_size": ("graphs", "nodes"),
    "num_nodes": ("nodes",),
    "num_edges": ("edges",),
}


def _is_data(value: Any) -> bool:
    return hasattr(value, "to_dict") and hasattr(value, "stores")


class Caller(nn.Module):
    """Holds a copy of the module, on the CPU and in evaluation mode.

    `example` holds the tensors among the arguments, and those that it reads from a PyG `Data`.
    Other arguments stay as they were given, unless they are counts.
    """

    def __init__(self, module: nn.Module, arguments: Any) -> None:
        super().__init__()
        self.module = _private_copy(module)
        self._unused = partial(_private_copy, module)
        if _is_data(arguments):
            arguments = {next(iter(inspect.signature(module.forward).parameters)): arguments}
        if not isinstance(arguments, Mapping):
            raise ExportError('the example must name forward\'s arguments, as in {"x": x, ...}')
        self.example: dict[str, Tensor] = {}
        self._plain: dict[str, Any] = {}
        self._data: tuple[str, type, dict[str, Any], list[str]] | None = None
        self.counts: dict[str, str] = {}
        for name, value in arguments.items():
            self._take(name, value)
        try:
            self.answer(self.example)
        except ExportError:
            raise
        except Exception as error:
            raise ExportError(f"the module fails on the example: {cause_of(error)}") from error
        self._find_counts()
        if self._data:
            self._drop_unread(self._data[3])

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        seen = {id(tensor) for tensor in inputs.values()}
        arguments = self._plain | {name: _count(what, inputs) for name, what in self.counts.items()}
        if self._data:
            name, kind, extras, keys = self._data
            data = kind(**extras, **{key: inputs[key] for key in keys if key in inputs})
            if hasattr(data, "get_example"):  # A Batch, whose own count would be a plain int.
                data._num_graphs = _count("graphs", inputs)
            arguments[name], inputs = data, {k: v for k, v in inputs.items() if k not in keys}
        outputs = _by_name("output", self.module(**arguments, **inputs))
        # The exporter renames an output that is also an input or another output.
        for name, tensor in outputs.items():
            outputs[name] = tensor.clone() if id(tensor) in seen else tensor
            seen.add(id(tensor))
        return outputs

    @torch.no_grad()
    def answer(self, inputs: Tensors) -> Tensors:
        """The outputs, from copies of `inputs`, which the module may write to."""
        with _CheckedTorchScatter():
            return self(**{name: tensor.clone() for name, tensor in inputs.items()})

    def answer_in_doubles(self, inputs: Tensors) -> Tensors:
        wide = {name: t.double() if t.is_floating_point() else t for name, t in inputs.items()}
        return copy.deepcopy(self).double().answer(wide)

    def check_stateless(self, inputs: Tensors) -> None:
        """A module that caches what it saw first would have the example built into its file."""
        used, answers = self.module, []
        for module in (self._unused(), used):
            self.module = module
            torch.default_generator.manual_seed(0)
            answers.append(self.answer(inputs))
        for name, fresh in answers[0].items():
            if relative_error(answers[1][name].numpy(), fresh.numpy()) > TOLERANCE:
                raise ExportError(
                    f"{name} depends on which graphs the module has seen before, as with a cache; "
                    "a file keeps no state, so turn that off"
                )

    def _take(self, name: str, value: Any) -> None:
        if isinstance(value, Tensor):
            self.example[name] = value.detach().cpu().as_subclass(Tensor)
        elif _is_data(value):
            if self._data or hasattr(value, "edge_types"):
                raise ExportError(f"{name}: only one homogeneous Data or Batch can be an argument")
            fields = value.to_dict()
            tensors = {key: field for key, field in fields.items() if isinstance(field, Tensor)}
            extras = {k: v for k, v in fields.items() if k not in tensors and k != "num_nodes"}
            self._data = (name, type(value), extras, list(tensors))
            for key, tensor in tensors.items():
                self._take(key, tensor)
        elif any(isinstance(leaf, Tensor) for leaf in torch.utils._pytree.tree_leaves(value)):  # pyright: ignore
            raise ExportError(f"{name} holds tensors inside it: give each an argument of its own")
        else:
            self._plain[name] = value

    def _find_counts(self) -> None:
        sources = {"graphs": {"batch", "ptr"}, "nodes": {"x"}, "edges": {"edge_index"}}
        for name, value in self._plain.items():
            for what in _COUNTS.get(name, ()) if type(value) is int else ():
                if sources[what] & self.example.keys() and _count(what, self.example) == value:
                    self.counts.setdefault(name, what)

    def _drop_unread(self, keys: list[str]) -> None:
        """Labels and masks ride along in a `Data`, and must not become inputs of the file."""
        for key in [key for key in keys if key not in ("x", "edge_index", "batch")]:
            without = {name: tensor for name, tensor in self.example.items() if name != key}
            spy = {name: tensor.clone() for name, tensor in without.items()}
            try:
                self.answer(without)
                self(**spy, **{key: self.example[key].as_subclass(_Unreadable)})
            except Exception:  # Whatever went wrong, the module needs it.
                continue
            self.example = without


class _CheckedTorchScatter(TorchFunctionMode):
    """torch-scatter checks no index, and ends the whole process on a bad or an empty one."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        library, _, name = getattr(func, "_qualified_op_name", "").partition("::")
        if library == "torch_scatter":
            if name == "gather_coo" and not args[1].numel():
                raise ValueError("torch-scatter's gather_coo cannot take an empty index")
            # Ours raises on an index out of range.
            TORCH_SCATTER[name](*(a.clone() if isinstance(a, Tensor) else a for a in args))
        return func(*args, **(kwargs or {}))


class _Unreadable(Tensor):
    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise LookupError


def _count(what: str, inputs: Tensors) -> int:
    if what != "graphs":
        return inputs["x"].shape[0] if what == "nodes" else inputs["edge_index"].shape[1]
    if "batch" in inputs:
        return size_from(inputs["batch"].max()) + 1
    return inputs["ptr"].shape[0] - 1


def _private_copy(module: nn.Module) -> nn.Module:
    if any(map(nn.parameter.is_lazy, module.parameters())):
        raise ExportError("the module has lazy parameters that were never initialised: run it once")
    # Tensors left over from a training step, such as saved attention weights, refuse to be copied.
    leftovers = {
        id(value): value.detach()
        for layer in module.modules()
        for value in vars(layer).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    module = copy.deepcopy(module, leftovers).cpu().eval()
    for layer in module.modules():
        if getattr(layer, "cached", False) is True:  # PyG would reuse the first graph that it saw.
            vars(layer).update({name: None for name in vars(layer) if name.startswith("_cached")})
            vars(layer)["cached"] = False
    return module


def _by_name(name: str, result: Any) -> dict[str, Tensor]:
    """`output`; `output_0`, `output_1` and so on for a tuple; and the keys of a mapping."""
    if isinstance(result, Tensor):
        return {name: result}
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, Mapping):
        parts = [(str(k) if name == "output" else f"{name}_{k}", v) for k, v in result.items()]
    elif isinstance(result, list | tuple):
        parts = [(f"{name}_{number}", value) for number, value in enumerate(result)]
    else:
        raise ExportError(
            f"the module must return tensors, but {name} is a {type(result).__name__}"
        )
    named = (_by_name(key, value) for key, value in parts if value is not None)
    return {key: tensor for outputs in named for key, tensor in outputs.items()}
