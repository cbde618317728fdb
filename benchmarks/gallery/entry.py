"""One model of the gallery: how to build it, and how to draw inputs for it."""

import copy
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

# `size(300, 16)` gives 300 in a model of the usual size, and 16 in a small one.
Size = Callable[[int, int], int]

GRAPHS_IN_EXAMPLE = 5


@dataclass(frozen=True)
class Entry:
    """A model, and random inputs like those that it meets in practice.

    `draw(size, graphs)` returns `forward`'s keyword arguments, or the one `Data` that it takes.
    A model that takes no batch of graphs ignores `graphs`.
    """

    make: Callable[[Size], nn.Module]
    draw: Callable[[Size, int], Any]
    needs: tuple[str, ...] = ()  # Optional packages that the model imports.
    more_examples: int = 0  # How many further examples export needs, to see what varies.
    # Whether batch norms get the example's statistics, as training would give them. With random
    # ones, a deep model's states grow until torch's own float32 answer is unreliable.
    fits_norms: bool = False

    def missing_packages(self) -> list[str]:
        return [name for name in self.needs if not find_spec(name)]

    def build(self, small: bool = False) -> nn.Module:
        """Return the module in evaluation mode, with seeded weights and batch norm statistics."""
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            module = self.make(_size(small)).eval()
            if any(map(nn.parameter.is_lazy, module.parameters())):
                answer(module, self.example(small))
            for layer in module.modules():
                if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                    layer.running_mean.normal_(0, 0.1)
                    layer.running_var.uniform_(0.5, 1.5)
                    layer.momentum = 1.0
                    layer.train(self.fits_norms)
            if self.fits_norms:
                answer(module, self.example(small))
        return module.eval()

    def example(self, small: bool = False) -> Any:
        """Return the arguments to export with: several graphs, if the model takes a batch."""
        return self._seeded(1000, small, GRAPHS_IN_EXAMPLE)

    def options(self, small: bool = False) -> dict[str, Any]:
        """Return the further arguments of `export_model`. Most models need none."""
        seeds = range(1001, 1001 + self.more_examples)
        examples = [self._seeded(seed, small, GRAPHS_IN_EXAMPLE) for seed in seeds]
        return {"examples": examples} if examples else {}

    def graph(self, seed: int, small: bool = False) -> Any:
        """Return the arguments for one graph, whose sizes depend on `seed`."""
        return self._seeded(seed, small, 1)

    def _seeded(self, seed: int, small: bool, graphs: int) -> Any:
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            return self.draw(_size(small), graphs)


def file_name(model: str, small: bool) -> str:
    """Return the name under which the benchmarks keep a model's exported file."""
    return f"{model}-small.onnx" if small else f"{model}.onnx"


def _size(small: bool) -> Size:
    return lambda usual, reduced: reduced if small else usual


def call(module: nn.Module, arguments: Any) -> list[Tensor]:
    """Call `module` on what an entry drew, and return its outputs in order."""
    return _tensors_in(module(**arguments) if isinstance(arguments, dict) else module(arguments))


def answer(module: nn.Module, arguments: Any) -> list[Tensor]:
    """Return torch's outputs. The module gets a copy of the arguments, as some write to theirs."""
    copies = {id(t): t.clone() for t in _sparse_tensors_in(arguments)}  # deepcopy fails on CSR.
    return [output.detach() for output in call(module, copy.deepcopy(arguments, copies))]


def _sparse_tensors_in(arguments: Any) -> list[Tensor]:
    values = arguments.values() if isinstance(arguments, dict) else ()
    return [v for v in values if isinstance(v, Tensor) and v.layout != torch.strided]


def _tensors_in(result: Any) -> list[Tensor]:
    if isinstance(result, Tensor):
        return [result]
    parts = result.values() if isinstance(result, Mapping) else result
    return [tensor for part in parts if part is not None for tensor in _tensors_in(part)]


def mlp(*widths: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Return linear layers of these widths, with `activation` between them."""
    layers: list[nn.Module] = []
    for width_in, width_out in itertools.pairwise(widths):
        layers += [nn.Linear(width_in, width_out), activation()]
    return nn.Sequential(*layers[:-1])
