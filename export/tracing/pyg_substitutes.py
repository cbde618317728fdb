"""What tracing knows of PyG's own code, where that reads values in ways that cannot be followed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from . import frames, torch_private

_GRAPH_LIBRARIES = ("torch_geometric", "torch_scatter", "torch_cluster", "torch_sparse")

# Branches where one side is right for every input: the function, part of the line, and that side.
_ALWAYS_RIGHT = [
    ("coalesce", "mask.all()", False),  # It drops repeated edges, whether or not there are any.
    ("to_dense_adj", ">= max_num_nodes", True),  # It drops edges that are out of range, likewise.
    ("NeighborEmbedding.forward", "mask.all()", False),  # It drops self-loops, likewise.
    ("map_index", "<= THRESHOLD", True),  # It uses a table. The other side only saves memory.
]


def side_that_is_always_right(frame: FrameType) -> bool | None:
    """Return the side to take if `frame` is at a branch of PyG's that needs no proof."""
    if frames.package_of(frame) != "torch_geometric":
        return None
    for function, code, side in _ALWAYS_RIGHT:
        if frame.f_code.co_qualname == function and code in frames.source_line(frame):
            return side
    return None


def only_skips_empty_tensors(frame: FrameType) -> bool:
    """Whether a test for an empty tensor at `frame` is known to change no result.

    These libraries make that test to keep `max()` or a kernel from an empty tensor.
    """
    return frames.package_of(frame) in _GRAPH_LIBRARIES


def _hetero_linear(self: Any, x: Tensor, type_vec: Tensor) -> Tensor:
    """Stand in for `HeteroLinear.forward`, which branches on whether the rows are sorted."""
    out = x.new_zeros(x.size(0), self.out_channels)
    for kind in range(self.num_types):
        rows = (type_vec == kind).nonzero().view(-1)
        out = out.index_add(0, rows, x.index_select(0, rows) @ self.weight[kind])
    return out if self.bias is None else out + self.bias[type_vec]


def _hgt_sources(
    self: Any, k_dict: dict[str, Tensor], v_dict: dict[str, Tensor], edge_index_dict: dict[Any, Any]
) -> tuple[Tensor, Tensor, dict[Any, Any]]:
    """Return `HGTConv`'s keys and values for each edge type's sources, and where each type starts.

    PyG's sends all rows through one `HeteroLinear`, with a type for each edge type and head. Which
    rows have which type is known beforehand, so each block of rows is multiplied directly.
    """
    keys, values, starts, rows = [], [], {}, 0
    for edge_type in edge_index_dict:
        first, step = self.edge_types_map[edge_type], len(self.edge_types)
        for blocks, by_type, linear in ((keys, k_dict, self.k_rel), (values, v_dict, self.v_rel)):
            by_head = by_type[edge_type[0]].transpose(0, 1)
            blocks.append((by_head @ linear.weight[first::step]).transpose(0, 1))
        starts[edge_type] = rows
        rows = rows + k_dict[edge_type[0]].size(0)
    return torch.cat(keys), torch.cat(values), starts


def _sort_aggregation(
    self: Any,
    x: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    dim_size: int | None = None,
    dim: int = -2,
    max_num_elements: int | None = None,
) -> Tensor:
    """Stand in for `SortAggregation.forward`, which branches on whether any graph has k nodes."""
    dense, is_node = self.to_dense_batch(x, index, ptr, dim_size, dim, 0.0, max_num_elements)
    graphs, _, width = dense.shape
    keys = dense[:, :, -1].masked_fill(~is_node, -torch.inf)
    keys = torch.cat([keys, keys.new_full((graphs, self.k), -torch.inf)], dim=1)
    dense = torch.cat([dense, dense.new_zeros(graphs, self.k, width)], dim=1)
    highest = keys.topk(self.k, dim=1).indices
    return dense.gather(1, highest.unsqueeze(2).expand(-1, -1, width)).flatten(1)


def _traced_once(normalise: Callable[..., Any]) -> Callable[..., Any]:
    """Return `gcn_norm` with a memory. Each layer calls it alike, and it is slow to trace."""
    results: dict[Any, tuple[Any, Any]] = {}

    def describe(argument: Any) -> Any:
        if isinstance(argument, Tensor):
            return id(argument), torch_private.version_of(argument)
        return repr(argument)

    def remembering(edge_index: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(edge_index, Tensor) or edge_index.is_floating_point():  # It is sparse.
            return normalise(edge_index, *args, **kwargs)
        arguments = (edge_index, *args, *kwargs.values())
        key = (*kwargs, *map(describe, arguments))
        if key not in results:  # The arguments are kept, so that no other tensor gets their ids.
            results[key] = arguments, normalise(edge_index, *args, **kwargs)
        return tuple(tensor.clone() for tensor in results[key][1])

    return remembering


@contextmanager
def traceable_pyg() -> Iterator[None]:
    """Put the versions above in place of PyG's, if the module uses PyG at all."""
    with ExitStack() as stack:
        if pyg := sys.modules.get("torch_geometric"):
            gcn = pyg.nn.conv.gcn_conv
            replacements = [
                (gcn, "gcn_norm", _traced_once(gcn.gcn_norm)),
                # Left to itself, PyG times two ways to the same result on the data.
                (pyg.backend, "use_segment_matmul", False),
                (pyg.nn.HeteroLinear, "forward", _hetero_linear),
                (pyg.nn.HGTConv, "_construct_src_node_feat", _hgt_sources),
                (pyg.nn.SortAggregation, "forward", _sort_aggregation),
            ]
            for owner, name, replacement in replacements:
                stack.enter_context(patch.object(owner, name, replacement))
        yield
