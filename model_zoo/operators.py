"""Gives a function a name in torch's dispatcher, so that a traced graph shows it as one op."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")

_LIBRARY = torch.library.Library("gnnserve", "FRAGMENT")


def operator(function: Callable[P, R]) -> Callable[P, R]:
    """Register `function` as `torch.ops.gnnserve.<its name>`.

    The operator is a composite. Autograd, `torch.compile` and the stock exporter see through it to
    the torch calls inside, while our exporter keeps it whole.
    """
    name = function.__name__
    _LIBRARY.define(name + torch.library.infer_schema(function, mutates_args=()))
    _LIBRARY.impl(name, function, "CompositeImplicitAutograd")
    registered = getattr(torch.ops.gnnserve, name).default

    @functools.wraps(function)
    def dispatch(*args: P.args, **kwargs: P.kwargs) -> R:
        return registered(*args, **kwargs)

    return dispatch
