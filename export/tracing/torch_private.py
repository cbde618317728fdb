"""Every private or experimental name of torch that export uses.

torch may move these in any release. With all of them here, an upgrade means reading one file, and
`tests/export/tracing/test_torch_private.py` says which one has moved.
"""

from contextlib import AbstractContextManager
from typing import Any

from torch import _check as assume
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.fx.experimental import _config as shapes_config
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.symbolic_shapes import (
    GuardOnDataDependentSymNode,
    ShapeEnv,
    free_unbacked_symbols,
    uninteresting_files,
)
from torch.onnx._internal.exporter._building import OpRecorder
from torch.onnx._internal.exporter._core import TorchTensor, torch_dtype_to_onnx_dtype
from torch.onnx._internal.exporter._registration import ONNXRegistry
from torch.onnx._internal.exporter._tensors import SymbolicTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

__all__ = [
    "GuardOnDataDependentSymNode",
    "ONNXRegistry",
    "OpOverload",
    "OpRecorder",
    "ShapeEnv",
    "SymbolicTensor",
    "TorchDispatchMode",
    "TorchTensor",
    "assume",
    "decomposition_table",
    "free_unbacked_symbols",
    "shapes_config",
    "torch_dtype_to_onnx_dtype",
    "tree_leaves",
    "tree_map",
    "uninteresting_files",
]


def operator_name(function: Any) -> str:
    """Return `library::name` for an operator of `torch.ops`, and "" for any other function."""
    return getattr(function, "_qualified_op_name", "")


def schema_of(operator: OpOverload) -> Any:
    """Return an operator's signature, with the names and types of its arguments."""
    return operator._schema


def symbol_of(size: Any) -> Any:
    """Return the sympy symbol that torch gave a size, even if it has since been replaced."""
    return size.node._expr


def shape_env_of(program: ExportedProgram) -> ShapeEnv:
    """Return torch's record of what it knows of the sizes in `program`."""
    name = next(iter(program.graph_signature.user_inputs))
    first_input = next(node for node in program.graph.nodes if node.name == name)
    return first_input.meta["val"].fake_mode.shape_env


def sizes_may_be_0_or_1() -> AbstractContextManager[None]:
    """Return a context in which torch does not take every free size to be at least 2."""
    return shapes_config.patch(backed_size_oblivious=True)  # pyright: ignore


def record_whole_stacks() -> None:
    """Make the running trace keep every frame of a node's stack, not only those of `forward`."""
    mode: Any = get_proxy_mode()
    mode.tracer._record_forward_stack_traces_only = False
