"""Replaces the neighbour searches of torch-cluster and pyg-lib with an operator that exports.

Those libraries leave two choices open: which neighbours survive `max_num_neighbors`, and which of
equally near points `knn` takes. The operator always takes the lowest-numbered ones.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from types import FunctionType
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from .segment_ops import count_of

LIMIT_MAY_CUT = (
    "if a point has more than max_num_neighbors neighbours, the file keeps the lowest-numbered, "
    "and torch-cluster or pyg-lib on a CPU keeps others; to match those, raise the limit"
)
_CUT_BY_LIMIT = (
    "some points of your examples have more than max_num_neighbors neighbours, so the file was "
    "checked against the module with that choice of neighbours"
)
_TIED = (
    "some points have a tie for their last nearest neighbour: the file takes the lowest-numbered, "
    "and torch-cluster or pyg-lib may take another"
)
_MAX_DISTANCES = 2**22  # How many the operator holds at once, when it runs in torch.
_PYG_LAYERS = ("edge_conv", "gravnet_conv", "x_conv")  # These call pyg-lib's `knn` directly.

_open_choices: ContextVar[set[str]] = ContextVar("open_choices")


@contextmanager
def searches_replaced() -> Iterator[set[str]]:
    """Make `radius`, `knn`, `radius_graph` and `knn_graph` call our operator, traced or not.

    Yields a set that gains a sentence whenever a search meets a choice that the libraries leave
    open. pyg-lib need not be installed.
    """
    # A model may import it only inside `forward`. A build for another torch raises OSError.
    with suppress(ImportError, OSError):
        import_module("torch_cluster")
    with ExitStack() as stack:
        for library in ("torch_cluster", "torch_geometric.nn.pool"):
            for ours in (radius, knn, radius_graph, knn_graph):
                theirs = getattr(sys.modules.get(library), ours.__name__, None)
                if isinstance(theirs, FunctionType):
                    stack.enter_context(_redirected(theirs, ours))
        stack.enter_context(patch.object(torch.ops.pyg, "knn", _pyg_lib_knn, create=True))
        stack.enter_context(patch.object(torch.ops.pyg, "radius", _pyg_lib_radius, create=True))
        for name in _PYG_LAYERS:
            layer_module = sys.modules.get(f"torch_geometric.nn.conv.{name}")
            if hasattr(layer_module, "index2ptr"):
                stack.enter_context(patch.object(layer_module, "index2ptr", _BatchForPtr))
        choices: set[str] = _open_choices.get(set())
        stack.callback(_open_choices.reset, _open_choices.set(choices))
        yield choices


@contextmanager
def _redirected(function: FunctionType, replacement: Callable[..., Tensor]) -> Iterator[None]:
    """Swap a function's code, so that the change reaches every module that has imported it."""

    def forward(*args: Any, _replacement: Callable[..., Tensor], **kwargs: Any) -> Tensor:
        return _replacement(*args, **kwargs)

    code, defaults = function.__code__, function.__kwdefaults__
    function.__code__, function.__kwdefaults__ = forward.__code__, {"_replacement": replacement}
    try:
        yield
    finally:
        function.__code__, function.__kwdefaults__ = code, defaults


# The next four have the arguments of their namesakes in torch-cluster and PyG.


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    return _search(x, y, batch_x, batch_y, max_num_neighbors, r=r)


def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    return _search(x, y, batch_x, batch_y, k, cosine=cosine)


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    return _as_edges(_search(x, x, batch, batch, max_num_neighbors, r=r, skip_self=not loop), flow)


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    return _as_edges(_search(x, x, batch, batch, k, cosine=cosine, skip_self=not loop), flow)


def _as_edges(pairs: Tensor, flow: str) -> Tensor:
    assert flow in ("source_to_target", "target_to_source"), f"there is no flow {flow!r}"
    return torch.stack([pairs[1], pairs[0]]) if flow == "source_to_target" else pairs


@dataclass
class _BatchForPtr:
    """Stands for `index2ptr(batch)`, which the search would only have to turn back into `batch`."""

    batch: Tensor
    size: int | None = None


_Ptr = Tensor | _BatchForPtr | None


def _batch_of(ptr: _Ptr, points: Tensor) -> Tensor | None:
    if not isinstance(ptr, Tensor):
        return None if ptr is None else ptr.batch
    ends = ptr[1:].long()
    graphs_ending = ends.new_zeros(points.shape[0] + 1).index_add(0, ends, torch.ones_like(ends))
    return graphs_ending.cumsum(0).narrow(0, 0, points.shape[0])


def _pyg_lib_knn(
    x: Tensor,
    y: Tensor,
    ptr_x: _Ptr = None,
    ptr_y: _Ptr = None,
    k: int = 1,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    return _search(x, y, _batch_of(ptr_x, x), _batch_of(ptr_y, y), k, cosine=cosine)


def _pyg_lib_radius(
    x: Tensor,
    y: Tensor,
    ptr_x: _Ptr = None,
    ptr_y: _Ptr = None,
    r: float = 1.0,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    batches = _batch_of(ptr_x, x), _batch_of(ptr_y, y)
    return _search(x, y, *batches, max_num_neighbors, r=r, skip_self=ignore_same_index)


def _search(
    x: Tensor,
    y: Tensor,
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    limit: int,
    *,
    r: float | None = None,
    cosine: bool = False,
    skip_self: bool = False,
) -> Tensor:
    """Call our search op with torch-cluster's arguments. With no `r`, it finds the nearest."""

    def as_points(values: Tensor) -> Tensor:
        return (values.unsqueeze(1) if values.dim() == 1 else values).detach()

    def as_batch(batch: Tensor | None, points: Tensor) -> Tensor:
        return (
            points.new_zeros(points.shape[0], dtype=torch.long) if batch is None else batch.long()
        )

    x, y = as_points(x), as_points(y)
    batch_x, batch_y = as_batch(batch_x, x), as_batch(batch_y, y)
    if cosine:  # Between unit vectors, a smaller angle is a smaller distance.
        x, y = (points / points.square().sum(1, keepdim=True).sqrt() for points in (x, y))
    elif x.dtype == torch.float64:
        x, y = _near_the_origin(x, y, batch_x, batch_y)
    squared_radius = None if r is None else float(r) ** 2
    limit = min(int(limit), 2**31 - 2)
    return neighbour_search(
        x.float(), y.float(), batch_x, batch_y, limit, skip_self, squared_radius
    )


def _near_the_origin(
    x: Tensor, y: Tensor, batch_x: Tensor, batch_y: Tensor
) -> tuple[Tensor, Tensor]:
    """Move each graph to the origin. Map coordinates would lose their metres in float32."""
    graphs = count_of(torch.cat([batch_x, batch_y]))
    finite = torch.where(x.isfinite(), x, torch.inf)
    corners = x.new_zeros(graphs, x.size(1)).scatter_reduce(
        0, batch_x.unsqueeze(1).expand_as(x), finite, "amin", include_self=False
    )
    return x - corners[batch_x], y - corners[batch_y]


@torch.library.custom_op("gnnserve::neighbour_search", mutates_args=())
def neighbour_search(
    x: Tensor,
    y: Tensor,
    batch_x: Tensor,
    batch_y: Tensor,
    limit: int,
    skip_self: bool,
    squared_radius: float | None,
) -> Tensor:
    """Return the pairs of the op `RadiusSearch`, or of `NearestSearch` if there is no radius.

    This compares every pair of points in a graph. It is what export checks the file against.
    """
    found = [batch_x.new_zeros(2, 0)]
    for graph in batch_y.unique():
        (points,) = torch.where(batch_x == graph)
        (queries,) = torch.where(batch_y == graph)
        for some in queries.split(_MAX_DISTANCES // (len(points) + 1) + 1):
            scores = _squared_distances(y[some], x[points])
            if squared_radius is not None:
                scores = torch.where(scores < squared_radius, 0.0, torch.inf)
            if skip_self:
                scores[some[:, None] == points] = torch.inf
            scores, order = scores.sort(stable=True)
            if 0 < limit < len(points):
                last, next_best = scores[:, limit - 1], scores[:, limit]
                if (last.isfinite() & (last == next_best)).any():
                    _open_choices.get(set()).add(_TIED if squared_radius is None else _CUT_BY_LIMIT)
            rows, ranks = torch.where(scores[:, :limit].isfinite())
            found.append(torch.stack([some[rows], points[order[rows, ranks]]]))
    pairs = torch.cat(found, dim=1)
    return pairs[:, pairs[0].argsort(stable=True)]


@neighbour_search.register_fake
def _(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(2, torch.library.get_ctx().new_dynamic_size(), dtype=torch.long)


def _squared_distances(queries: Tensor, points: Tensor) -> Tensor:
    """Add one dimension after another, which rounds exactly as the kernel does."""
    total = queries.new_zeros(len(queries), len(points))
    for query_column, point_column in zip(queries.T, points.T, strict=True):
        total += (query_column[:, None] - point_column).square()
    return total
