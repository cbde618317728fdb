"""LSTMs and GRUs over a free number of steps.

torch traces these by unrolling them, which would fix that number. Each operator here has the
signature of torch's own, and stays one node of the graph.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_OPTIONS = (
    "Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, "
    "bool bidirectional, bool batch_first"
)
_library = torch.library.Library("gnnserve", "FRAGMENT")
_library.define(f"lstm(Tensor input, Tensor[] hx, {_OPTIONS}) -> (Tensor, Tensor, Tensor)")
_library.define(f"gru(Tensor input, Tensor hx, {_OPTIONS}) -> (Tensor, Tensor)")


def _empty_results(sequences: Tensor, states: Any, *options: Any) -> tuple[Tensor, ...]:
    """Return tensors with the shapes of the outputs at every step, and of the last states."""
    states = [states] if isinstance(states, Tensor) else states
    directions = 2 if options[-2] else 1
    outputs = sequences.new_empty(*sequences.shape[:2], directions * states[0].size(2))
    return outputs, *(state.new_empty(state.shape) for state in states)


def _register(name: str) -> Callable[..., Any]:
    """Define the operator `name`, and return what to trace in place of torch's function."""
    original = getattr(torch, name)

    def compute(*args: Any) -> tuple[Tensor, ...]:
        return tuple(tensor.contiguous() for tensor in original(*args))

    def substitute(sequences: Tensor, *args: Any) -> Any:
        batch_first = args[-1]
        if isinstance(sequences.size(1 if batch_first else 0), int):
            return original(sequences, *args)
        return getattr(torch.ops.gnnserve, name)(sequences, *args)

    _library.impl(name, compute, "CPU")
    torch.library.register_fake(f"gnnserve::{name}", _empty_results, lib=_library)
    return substitute


lstm = _register("lstm")
gru = _register("gru")
