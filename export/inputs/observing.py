"""Watches one run of a module, to learn which inputs are indices and what they point into.

Each element of an input gets a number of its own. Whenever an op only moves elements about, as a
slice or a concatenation does, the same op is run on those numbers. So when a tensor is used as an
index, its numbers say which elements of which input it holds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

from ..tracing.torch_private import TorchDispatchMode, tree_leaves
from .signature import Tensors

_NO_INPUT = -1  # The number of an element that comes from no input.
_CASTS = {"_to_copy", "clone", "contiguous"}
_SELECTIONS = {"index", "index_select", "gather", "masked_select", "flip", "repeat", "roll"}
_JOINS = {"cat", "stack"}
# Ops whose arguments begin with (tensor, dim, index).
_INDEXED_ALONG_A_DIM = {
    *("index_select", "index_add", "index_copy", "index_fill", "index_reduce"),
    *("gather", "scatter", "scatter_add", "scatter_reduce"),
}


@dataclass(frozen=True)
class IndexUse:
    """Some elements of an input were used as positions in a tensor.

    Attributes:
        elements: Which ones, as a mask of the input's shape.
        length: The length of the axis that they pointed into.
        into_weights: Whether that tensor comes from the module's weights, so that it is fixed.
        is_category: Whether they chose a column, as in a one-hot code, and not a row.
        unfiltered: Whether they got there whatever their values are, and not through a mask.
    """

    elements: Tensor
    length: int
    into_weights: bool
    is_category: bool
    unfiltered: bool


@dataclass
class Observations:
    index_uses: dict[str, list[IndexUse]] = field(default_factory=lambda: defaultdict(list))
    cost: int = 0  # How many elements the run computed from its inputs.


@dataclass(frozen=True)
class _Origin:
    """Where a tensor comes from. `numbers` is known only while elements have just been moved."""

    from_inputs: bool = False
    from_weights: bool = False
    numbers: Tensor | None = None
    unfiltered: bool = True


class Observer(TorchDispatchMode):
    """Fills in `observations` while `module` runs on these very `inputs`."""

    def __init__(self, module: nn.Module, inputs: Tensors) -> None:
        super().__init__()
        self.observations = Observations()
        self._origins = WeakTensorKeyDictionary()
        self._spans: dict[str, tuple[int, torch.Size]] = {}
        for layer in module.modules():
            own = [*layer.parameters(recurse=False), *layer.buffers(recurse=False)]
            for value in [*own, *vars(layer).values()]:
                if isinstance(value, Tensor):
                    self._origins[value] = _Origin(from_weights=True)
        first = 0
        for name, tensor in inputs.items():
            numbers = torch.arange(first, first + tensor.numel()).view(tensor.shape)
            self._origins[tensor] = _Origin(from_inputs=True, numbers=numbers)
            self._spans[name] = (first, tensor.shape)
            first += tensor.numel()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        name = func.overloadpacket.__name__.strip("_") if func.namespace == "aten" else ""
        for tensor, dim, index in _index_uses(name, args):
            is_category = name == "scatter" and dim != 0 and not isinstance(args[3], Tensor)
            self._record(index, tensor, dim, is_category)

        origins = [self._origin(value) for value in _tensors_in((args, kwargs))]
        if name.startswith("new_") or name.endswith("_like"):  # These take only a shape or a type.
            origins = []
        from_inputs = any(origin.from_inputs for origin in origins)
        from_weights = any(origin.from_weights for origin in origins)
        for output in _tensors_in(result):
            self._origins[output] = _Origin(from_inputs, from_weights)
            if from_inputs and not func.is_view:
                self.observations.cost += output.numel()
        if any(origin.numbers is not None for origin in origins):
            self._follow_elements(func, args, kwargs, result)
        return result

    def _origin(self, tensor: Tensor) -> _Origin:
        return self._origins.get(tensor) or _Origin()

    def _follow_elements(self, func: Any, args: Any, kwargs: Any, result: Any) -> None:
        """Track where each element went, by running an op that only moves them on their numbers."""
        name = func.overloadpacket.__name__
        sources = _tensors_in(args[:1])
        origins = [self._origin(source) for source in sources]
        if all(origin.numbers is None for origin in origins):
            return
        numbers = [
            torch.tensor(_NO_INPUT).expand(source.shape)
            if origin.numbers is None
            else origin.numbers
            for source, origin in zip(sources, origins, strict=True)
        ]
        is_integer = not any(source.is_floating_point() for source in sources)
        is_view = func.is_view and name not in ("view", "as_strided")
        is_selection = is_integer and name in _SELECTIONS
        if name in _CASTS:
            moved = numbers[0]
        elif name in ("view", "_unsafe_view") and not isinstance(args[1], torch.dtype):
            moved = numbers[0].reshape(result.shape)
        elif is_view or is_selection:
            moved = func(numbers[0], *args[1:], **kwargs)
        elif is_integer and name in _JOINS:
            moved = func(numbers, *args[1:], **kwargs)
        else:
            return
        unfiltered = name not in _SELECTIONS and all(origin.unfiltered for origin in origins)
        for output, part in zip(_tensors_in(result), _tensors_in(moved), strict=True):
            self._origins[output] = _Origin(True, False, part, unfiltered)

    def _record(self, index: Tensor, tensor: Tensor, dim: int, is_category: bool) -> None:
        origin = self._origin(index)
        if origin.numbers is None or index.dtype == torch.bool or tensor.dim() == 0:
            return
        # An index that was expanded across a row repeats itself, at no cost in memory.
        numbers = origin.numbers[tuple(slice(None if s else 1) for s in origin.numbers.stride())]
        target = self._origin(tensor)
        into_weights = target.from_weights and not target.from_inputs
        for name, (first, shape) in self._spans.items():
            own = numbers[(numbers >= first) & (numbers < first + shape.numel())]
            if len(own):
                elements = torch.zeros(shape.numel(), dtype=torch.bool)
                elements[own - first] = True
                use = IndexUse(
                    elements.view(shape),
                    tensor.shape[dim],
                    into_weights,
                    is_category,
                    origin.unfiltered,
                )
                self.observations.index_uses[name].append(use)


def _index_uses(name: str, args: Sequence[Any]) -> Iterator[tuple[Tensor, int, Tensor]]:
    """Yield (tensor, dim, index) for each index that the aten op `name` is given."""
    if name in _INDEXED_ALONG_A_DIM:
        yield args[0], args[1], args[2]
    elif name.startswith("embedding"):
        yield args[0], 0, args[1]
    elif name in ("index", "index_put", "index_put_impl", "unsafe_index"):
        dim = 0
        for index in args[1]:
            if index is not None:
                yield args[0], dim, index
            dim += index.dim() if index is not None and index.dtype == torch.bool else 1


def _tensors_in(value: Any) -> list[Tensor]:
    return [
        leaf
        for leaf in tree_leaves(value)
        if isinstance(leaf, Tensor) and leaf.layout == torch.strided
    ]
