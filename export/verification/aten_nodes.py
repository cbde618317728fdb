"""Reads the nodes of a traced program: their op, their operands and their indices."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from ..tracing.torch_private import OpOverload, schema_of, tree_leaves

_SHAPE_ONLY = {"new_zeros", "new_ones", "new_full", "new_empty", "expand_as", "type_as"}
# Ops whose arguments begin with (tensor, dim, index).
INDEXED_ALONG_A_DIM = {
    *("index_select", "index_add", "index_copy", "index_fill", "index_reduce"),
    *("gather", "scatter", "scatter_add", "scatter_reduce"),
}
INDEXED_BY_A_LIST = {"index", "index_put", "unsafe_index", "unsafe_index_put"}


def op_name(node: Node) -> str:
    """Return `index_add` for `aten.index_add_.default`, and "" for a node that is no op."""
    is_op = isinstance(node.target, OpOverload)
    return node.target.overloadpacket.__name__.strip("_") if is_op else ""  # pyright: ignore


def is_integer(node: Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, Tensor) and not value.is_floating_point() and value.dtype != torch.bool


def arguments_of(node: Node) -> Iterable[tuple[Any, Any]]:
    """Return each parameter of an op's schema, with the value that it is given or defaults to."""
    assert isinstance(node.target, OpOverload)
    parameters = schema_of(node.target).arguments
    rest = [node.kwargs.get(p.name, p.default_value) for p in parameters[len(node.args) :]]
    return zip(parameters, [*node.args, *rest], strict=True)


def value_operands(node: Node) -> Iterator[Node]:
    """Yield the operands whose values an op uses, and not those that only give it a shape."""
    if not isinstance(node.target, OpOverload):
        yield from node.all_input_nodes
        return
    name = op_name(node)
    takes_shape_of = {"expand_as": 1, "type_as": 1}.get(name, 0)
    for position, (parameter, value) in enumerate(arguments_of(node)):
        is_template = position == takes_shape_of and (name in _SHAPE_ONLY or name.endswith("_like"))
        if not is_template and "int" not in str(parameter.type).lower():
            yield from (leaf for leaf in tree_leaves(value) if isinstance(leaf, Node))


def indices_of(name: str, node: Node) -> Iterator[tuple[int, Node]]:
    """Yield each integer index of an op, with the axis of the first operand that it is for."""
    args: Any = node.args
    if name in INDEXED_ALONG_A_DIM and (rank := args[0].meta["val"].dim()):
        yield args[1] % rank, args[2]
    elif name == "embedding":
        yield 0, args[1]
    elif name in INDEXED_BY_A_LIST:
        dim = 0
        for index in args[1]:
            if index is not None and not is_integer(index):  # A mask covers several axes.
                dim += index.meta["val"].dim()
                continue
            if index is not None:
                yield dim, index
            dim += 1
