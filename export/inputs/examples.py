"""Runs a module on the user's examples, and keeps the parts of them that it reads."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..errors import ExportError, cause_of
from ..tracing.torch_private import tree_leaves
from .arguments import Arguments, KeyPath, as_keywords, take_apart
from .calling import call_directly
from .observing import Observations, Observer
from .signature import Tensors

# These stay inputs even if unread. A file without them could not tell its graphs apart.
_ALWAYS_KEPT = {("x",), ("edge_index",)}
# Without these PyG guesses a count, and may be right on the example only.
_ALWAYS_KEPT_KEYS = {"batch", "num_nodes"}


@dataclass(frozen=True)
class Examples:
    """The user's examples, taken apart, and what the module did with the first."""

    calls: list[Arguments]
    observations: Observations

    @property
    def first(self) -> Arguments:
        return self.calls[0]


def example_name(number: int) -> str:
    return "the example" if number == 0 else f"examples[{number - 1}]"


def read_examples(module: nn.Module, examples: Sequence[Any]) -> Examples:
    """Take `examples` apart. All must have the structure of the first, and run in `module`."""
    keywords = [as_keywords(module, example) for example in examples]
    unread = _unread_attributes(module, keywords[0])
    calls = [take_apart(each, without=unread) for each in keywords]
    if not calls[0].tensors:
        raise ExportError("the example holds no tensor, so the file would have no input")
    for number in range(1, len(calls)):
        calls[number] = _like_the_first(calls[0], calls[number], example_name(number))

    inputs = _copies(calls[0])
    observer = Observer(module, {name: inputs[name] for name in calls[0].tensors})
    with observer:
        call_directly(module, calls[0].build(inputs))
    return Examples(calls, observer.observations)


def _copies(arguments: Arguments) -> dict[str, Any]:
    return {name: copy.deepcopy(leaf.value) for name, leaf in arguments.leaves.items()}


def _unread_attributes(module: nn.Module, keywords: Mapping[str, Any]) -> set[KeyPath]:
    """Return the attributes that the module does without, such as labels and masks."""
    arguments = take_apart(keywords)
    leaves = _copies(arguments)
    rebuilt = arguments.build(leaves)
    try:
        with _ReadRecorder() as recorder:
            expected = _seeded_answer(module, rebuilt)
    except ExportError:
        raise
    except Exception as error:  # It runs the user's code, which may raise anything.
        raise ExportError(f"the module fails on the example: {cause_of(error)}") from error

    attributes = {leaf.attribute for leaf in arguments.leaves.values() if leaf.attribute}
    attributes |= arguments.constant_attributes
    read = {leaf.attribute for n, leaf in arguments.leaves.items() if id(leaves[n]) in recorder.ids}
    candidates = [
        path
        for path in sorted(attributes - read - _ALWAYS_KEPT, key=str)
        if path[-1] not in _ALWAYS_KEPT_KEYS
    ]

    def is_same_without(paths: Collection[KeyPath]) -> bool:
        fewer = take_apart(keywords, without=paths)
        try:
            actual = _seeded_answer(module, fewer.build(_copies(fewer)))
            torch.testing.assert_close(actual, expected, equal_nan=True)
        except Exception:  # Whatever went wrong, the module needs one of them.
            return False
        return True

    # Nothing shows whether an integer was read, so the module has to be run without it.
    if not candidates or is_same_without(candidates):
        return set(candidates)
    unread: set[KeyPath] = set()
    for path in candidates:
        if is_same_without({*unread, path}):
            unread.add(path)
    return unread


def _seeded_answer(module: nn.Module, keywords: Mapping[str, Any]) -> Tensors:
    torch.default_generator.manual_seed(0)
    return call_directly(module, keywords)


class _ReadRecorder(TorchFunctionMode):
    """Records the id of each tensor that is used, if only for its shape."""

    def __init__(self) -> None:
        super().__init__()
        self.ids: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        # `data.to(device)` touches every tensor, and hands each back as it was.
        if not (args and result is args[0] and func in (Tensor.to, Tensor.cpu)):
            leaves = tree_leaves((args, kwargs))
            self.ids.update(id(leaf) for leaf in leaves if isinstance(leaf, Tensor))
        return result


def _like_the_first(first: Arguments, other: Arguments, name: str) -> Arguments:
    """Return `other` with just the leaves of `first`, or say how the two differ."""
    if missing := [leaf for leaf in first.leaves if leaf not in other.leaves]:
        raise ExportError(f"{name} has no {missing[0]}, which the example has")
    for key, leaf in other.leaves.items():
        if key not in first.leaves and not leaf.in_data:
            raise ExportError(f"{name} has {key}, which the example lacks")
    for key, leaf in first.leaves.items():
        wanted, given = _describe(leaf.value), _describe(other.leaves[key].value)
        if given != wanted:
            raise ExportError(f"{key} is {wanted} in the example, but {given} in {name}")
    for key, value in first.constants.items():
        if isinstance(value, float | bool) and other.constants.get(key) != value:
            raise ExportError(
                f"{key} is {value} in the example, but {other.constants.get(key)} in {name}; "
                "only tensors and integers can vary, so pass it as a tensor"
            )
    leaves = {key: other.leaves[key] for key in first.leaves}
    return Arguments(leaves, other.constants, other.sparse_matrices, other.build)


def _describe(value: Tensor | int) -> str:
    if isinstance(value, int):
        return "an integer"
    return f"a {value.dim()}-dimensional {str(value.dtype).removeprefix('torch.')} tensor"
