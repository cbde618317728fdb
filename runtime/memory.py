"""Refuses a graph that cannot fit in memory, before the system kills the process for it."""

import math
from collections.abc import Mapping

from ..base.memory import available_bytes
from ..graphs import TooLargeError
from ..graphs.schema import PAIRS
from .metadata import Metadata

_ALWAYS_FREE_BYTES = 2**28  # A graph that needs less is not worth asking the system about.
_KERNEL_BYTES_PER_EDGE = 28  # Its sorted source and position, and a norm's four statistics.
_BODY_TEMPORARIES = 3  # Tensors as wide as the widest row that a standard-op body holds at once.
_FLOAT_BYTES, _INDEX_BYTES = 4, 8


def bytes_needed(metadata: Metadata, sizes: Mapping[str, int], with_kernels: bool) -> int:
    """Estimate the memory for a graph whose axes have the lengths `sizes`.

    It counts the tensors that are alive together at the model's busiest node.
    """
    longest = max(sizes.values(), default=0)
    edges = sum(sizes[axis] for axis in metadata.schema.axes.edges if axis != PAIRS)
    needed = _KERNEL_BYTES_PER_EDGE * edges
    for axes, row_bytes in metadata.live_bytes.items():
        needed += row_bytes * math.prod(sizes.get(axis, 1) for axis in axes.split(" * "))
    if not with_kernels and metadata.ops:
        needed += _BODY_TEMPORARIES * _FLOAT_BYTES * metadata.widest_row * longest
    # A length may be merely stated, and merging then makes an index for each of its rows.
    return max(needed, _INDEX_BYTES * longest)


def rows_that_always_fit(metadata: Metadata, with_kernels: bool) -> int:
    """Return a number of rows up to which a graph's memory need not be estimated."""
    rows = 2**20
    while rows:
        sizes = dict.fromkeys(metadata.schema.axes.names, rows)
        if bytes_needed(metadata, sizes, with_kernels) <= _ALWAYS_FREE_BYTES:
            break
        rows //= 2
    return rows


def check_memory(needed: int) -> None:
    """Raise a `TooLargeError` if fewer than `needed` bytes are free."""
    if needed > _ALWAYS_FREE_BYTES and needed > (free := available_bytes()):
        raise TooLargeError(
            f"the graph needs about {needed / 2**30:.1f} GB of memory, but {free / 2**30:.1f} GB "
            "are free; it has to run whole, since graph-wise statistics need all of it"
        )
