"""Refuses a module that remembers its inputs. Its file would have the example built in."""

from collections.abc import Callable

import torch
from torch import nn

from ..errors import ExportError
from ..inputs.calling import Caller
from ..inputs.signature import Tensors
from ..inputs.trials import TRACED, Trials
from .comparing import TOLERANCE, relative_error


def check_stateless(trials: Trials, make_module: Callable[[], nn.Module]) -> None:
    """Hold the module that has seen the examples against a fresh copy of it, on other inputs."""
    used = trials.plan.caller
    fresh = Caller(make_module(), used.arguments, used.signature)
    # A cache of the example's edges may be just why the module failed on random graphs.
    for inputs in (trials.plan.unseen_inputs(), trials.cases[TRACED].inputs):
        if expected := _seeded_answer(fresh, inputs):
            _compare(_seeded_answer(used, inputs), expected)
            return


def _compare(actual: Tensors, expected: Tensors) -> None:
    for name, tensor in expected.items():
        if name not in actual or relative_error(actual[name].numpy(), tensor.numpy()) > TOLERANCE:
            raise ExportError(
                f"{name} depends on which graphs the module has seen before, as with a cache or a "
                "memory; a file keeps no state, so turn a cache off, and pass a memory in as an "
                "argument and return its new value"
            )


def _seeded_answer(caller: Caller, inputs: Tensors) -> Tensors:
    """Return the module's outputs, or none if it fails."""
    torch.default_generator.manual_seed(0)
    try:
        return caller.answer(inputs)
    except Exception:  # It runs the user's code, which may raise anything.
        return {}
