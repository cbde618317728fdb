"""Swaps sparse tensors for stand-ins while a module is traced."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from ..errors import ExportError
from ..tracing import frames
from ..tracing.torch_private import outside_the_trace, registered_tensors, tree_leaves
from .functions import CONSTRUCTORS, METHODS, coo_tensor
from .parts import is_sparse
from .stand_in import SparseSum, StandIn
from .torch_sparse_substitutes import traceable_torch_sparse


class SparseMode(TorchFunctionMode):
    """Answers each torch function that makes or takes a sparse tensor, and passes on the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._stand_ins: Any = WeakIdKeyDictionary()  # For real tensors. None for a dense one.

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, _name_of(func)
        given = [self._swapped(each) for each in tree_leaves((args, kwargs))]
        if name not in CONSTRUCTORS and not any(isinstance(e, StandIn | SparseSum) for e in given):
            return func(*args, **kwargs)
        args = [self._swapped(each) for each in args]
        kwargs = {key: self._swapped(each) for key, each in kwargs.items()}
        try:
            if any(isinstance(each, SparseSum) for each in given):
                if name != "to_dense":
                    raise NotImplementedError("the sum along an axis must be made dense first")
                return args[0].dense
            function = CONSTRUCTORS.get(name) or METHODS.get(name)
            if function is None:
                raise NotImplementedError("work on its indices() and values(), or on to_dense()")
            return function(*args, **kwargs)
        except NotImplementedError as advice:
            message = f"`{name}` of a sparse tensor cannot be exported: {advice}"
            raise ExportError(message + frames.place_of()) from None

    def _swapped(self, value: Any) -> Any:
        """Return the stand-in for a real sparse tensor, and anything else as it is."""
        if type(value) not in (Tensor, nn.Parameter):
            return value
        if value not in self._stand_ins:
            with outside_the_trace():
                needs_one = is_sparse(value)
            self._stand_ins[value] = StandIn.of_real(value) if needs_one else None
        stand_in = self._stand_ins[value]
        return value if stand_in is None else stand_in


def _name_of(function: Any) -> str:
    """Return the name of a function, or that of the property which it reads."""
    name = getattr(function, "__name__", "")
    return getattr(function.__self__, "__name__", "") if name == "__get__" else name


@contextmanager
def traceable_sparse(module: nn.Module) -> Iterator[None]:
    """Prepare for `torch.export` to trace `module`. Its `forward` must also run in `SparseMode`.

    torch would make inputs of sparse buffers and parameters, so they become plain attributes.
    """
    with ExitStack() as stack:
        stack.enter_context(traceable_torch_sparse())
        # This old constructor, which much code still calls, is hidden from function modes.
        stack.enter_context(patch.object(torch.sparse, "FloatTensor", coo_tensor))
        for part in module.modules():
            for registered in registered_tensors(part):
                matrices = {name: each for name, each in registered.items() if is_sparse(each)}
                if matrices:
                    dense = {
                        name: each for name, each in registered.items() if name not in matrices
                    }
                    stack.enter_context(patch.dict(registered, dense, clear=True))
                    stack.enter_context(patch.dict(vars(part), matrices))
        yield
