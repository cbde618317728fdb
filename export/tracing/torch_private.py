"""Every private or experimental name of torch that export uses.

torch may move these in any release. With all of them here, an upgrade means reading one file, and
`tests/export/tracing/test_torch_private.py` says which one has moved.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import sympy
import torch
from torch import _assert_async as check_when_run  # pyright: ignore
from torch import _check as assume
from torch._decomp import decomposition_table
from torch._guards import detect_fake_mode
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.export._trace import _export
from torch.fx.experimental import _config as shapes_config
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.symbolic_shapes import (
    GuardOnDataDependentSymNode,
    ShapeEnv,
    free_unbacked_symbols,
)
from torch.onnx._internal.exporter import _core as onnx_exporter
from torch.onnx._internal.exporter._building import OpRecorder
from torch.onnx._internal.exporter._core import TorchTensor, torch_dtype_to_onnx_dtype
from torch.onnx._internal.exporter._registration import ONNXRegistry
from torch.onnx._internal.exporter._tensors import SymbolicTensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import key_get, tree_leaves, tree_map
from torch.utils._sympy.functions import Max, Min
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

__all__ = [
    "GuardOnDataDependentSymNode",
    "Max",
    "Min",
    "ONNXRegistry",
    "OpOverload",
    "OpRecorder",
    "ShapeEnv",
    "SymbolicTensor",
    "TorchDispatchMode",
    "TorchTensor",
    "assume",
    "check_when_run",
    "decomposition_table",
    "free_unbacked_symbols",
    "onnx_exporter",
    "shapes_config",
    "sym_sqrt_in_graphs",
    "torch_dtype_to_onnx_dtype",
    "tree_leaves",
    "tree_map",
]

sym_sqrt_in_graphs: Any = torch._sym_sqrt  # pyright: ignore

# The node that `check_when_run` leaves in a graph, and those by which torch checks its own beliefs.
CHECK = torch.ops.aten._assert_async.msg
OWN_CHECKS = (
    torch.ops.aten._assert_scalar.default,
    torch.ops.aten._assert_tensor_metadata.default,
    torch.ops.aten.sym_constrain_range_for_size.default,
)
READ_SCALAR = (torch.ops.aten.item.default, torch.ops.aten._local_scalar_dense.default)


def operator_name(function: Any) -> str:
    """Return `library::name` for an operator of `torch.ops`, and "" for any other function."""
    return getattr(function, "_qualified_op_name", "")


def schema_of(operator: OpOverload) -> Any:
    """Return an operator's signature, with the names and types of its arguments."""
    return operator._schema


def version_of(tensor: torch.Tensor) -> int:
    """Return a number that grows whenever the tensor, or a view of it, is written to."""
    return tensor._version


def expression_of(number: Any) -> Any:
    """Return what torch now knows a symbolic number to be, as a sympy expression."""
    return number.node.expr


def shape_env_of(traced: Any) -> ShapeEnv:
    """Return torch's record of the sizes in a trace, from one of its tensors or numbers."""
    if not isinstance(traced, torch.Tensor):
        return traced.node.shape_env
    fake_mode: Any = detect_fake_mode([traced])
    return fake_mode.shape_env


def known_value(shape_env: ShapeEnv, expression: Any) -> Any:
    """Return the value of `expression` if what torch knows settles it, and None otherwise."""
    return expression if expression.is_number else shape_env._maybe_evaluate_static(expression)


def value_within(condition: Any, smallest: int, largest: int) -> bool | None:
    """Return the value of `condition` if interval arithmetic settles it, and None otherwise."""
    ranges = dict.fromkeys(condition.free_symbols, ValueRanges(smallest, largest))
    bounds = bound_sympy(condition, ranges)
    return bool(bounds.lower) if bounds.is_singleton() else None


def answer_questions(shape_env: ShapeEnv, answer: Callable[[Any, Callable[[], Any]], Any]) -> None:
    """Have `answer(symbolic, ask_torch)` called whenever a symbolic number must become a plain one.

    `symbolic` is the `SymBool`, `SymInt` or `SymFloat`. `ask_torch()` gives torch's own answer,
    which is the example's value if there is one, and which torch then holds to be always true.
    """

    def evaluate(node: Any, *args: Any, **kwargs: Any) -> Any:
        def ask_torch() -> Any:
            return ShapeEnv.evaluate_sym_node(shape_env, node, *args, **kwargs)

        kinds = {bool: torch.SymBool, int: torch.SymInt, float: torch.SymFloat}
        return sympy.sympify(answer(kinds[node.pytype](node), ask_torch))

    shape_env.evaluate_sym_node = evaluate  # pyright: ignore


def value_in_example(symbolic: Any) -> Any:
    """Return a symbolic number's value in the example, or None if it comes from tensors' values."""
    return None if free_unbacked_symbols(symbolic) else symbolic.node.hint


@contextmanager
def sizes_may_be_0_or_1() -> Iterator[None]:
    """Stop torch from taking every free size to be at least 2."""
    make_symbol = symbolic_shapes.make_symbol  # pyright: ignore

    # Of a positive symbol, sympy itself would answer `size == 0`, and the branch would go unseen.
    def make_nonnegative_symbol(*args: Any, positive: bool | None = None, **kwargs: Any) -> Any:
        return make_symbol(*args, **({"nonnegative": True} if positive else {}), **kwargs)

    with (
        shapes_config.patch(backed_size_oblivious=True),  # pyright: ignore
        patch.object(symbolic_shapes, "make_symbol", make_nonnegative_symbol),
    ):
        yield


@contextmanager
def single_rows_broadcast(is_usually_true: Callable[[Any], bool | None]) -> Iterator[None]:
    """Let `x[:1]` broadcast. Its length is `min(1, len(x))`, which torch does not take for 1."""
    guess = symbolic_shapes._guard_or

    def guess_that_a_slice_has_one_row(question: Any, default: bool) -> bool:
        if isinstance(question, torch.SymBool):
            condition = question.node.expr
            asks_for_one = isinstance(condition, sympy.Eq | sympy.Ne) and condition.rhs == 1
            is_of_a_slice = asks_for_one and condition.has(Min, Max)
            if is_of_a_slice and is_usually_true(sympy.Eq(*condition.args)):
                return isinstance(condition, sympy.Eq)
        return guess(question, default)

    with patch.object(symbolic_shapes, "_guard_or", guess_that_a_slice_has_one_row):
        yield


@contextmanager
def unknown_sizes_may_become_known() -> Iterator[None]:
    """Let a second trace of a program work out a size that the first could only give a name.

    That happens to the length of `x[:n]` when a later op shows that n is not negative.
    """
    rebind = symbolic_shapes.rebind_unbacked

    def rebind_those_still_unknown(shape_env: Any, node: torch.fx.Node, result: Any) -> None:
        node.meta["unbacked_bindings"] = {
            symbol: path
            for symbol, path in (node.meta.get("unbacked_bindings") or {}).items()
            if _is_still_unknown(key_get(result, path))
        }
        rebind(shape_env, node, result)

    with patch.object(symbolic_shapes, "rebind_unbacked", rebind_those_still_unknown):
        yield


def _is_still_unknown(size: Any) -> bool:
    if not isinstance(size, torch.SymInt):
        return True
    return isinstance(size.node._expr, sympy.Symbol | sympy.Piecewise)


@contextmanager
def outside_the_trace() -> Iterator[None]:
    """Compute on real tensors in the midst of a trace, without recording anything."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


def export_below_autograd(module: torch.nn.Module, *args: Any, **options: Any) -> ExportedProgram:
    """Export as `torch.export.export` does, but record autograd's ops, backward ones included.

    torch calls `forward` twice for this, and records the second call.
    """
    return _export(module, *args, pre_dispatch=False, **options)


def record_whole_stacks() -> None:
    """Make the running trace keep every frame of a node's stack, not only those of `forward`."""
    if mode := get_proxy_mode():
        mode.tracer._record_forward_stack_traces_only = False  # pyright: ignore


def stored_entries(matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the indices and values of a COO tensor, whether or not it is coalesced."""
    return matrix._indices(), matrix._values()


def registered_tensors(module: torch.nn.Module) -> list[dict[str, Any]]:
    """Return the dicts in which `module` keeps its own buffers and its own parameters."""
    return [module._buffers, module._parameters]
