"""Refuses a graph that cannot fit in memory, before the system kills the process for it."""

import math

from ..base.memory import available_bytes
from ..graphs import TooLargeError
from ..graphs.schema import PAIRS, Arrays
from .metadata import Metadata

_ALWAYS_FREE_BYTES = 2**28  # A graph that needs less is not worth asking the system about.
_KERNEL_BYTES_PER_EDGE = 28  # Its sorted source and position, and a norm's four statistics.
_BODY_TEMPORARIES = 3  # Tensors as wide as the widest row that a standard-op body holds at once.


def bytes_needed(metadata: Metadata, arrays: Arrays, with_kernels: bool) -> int:
    """Estimate a graph's memory from the tensors that are alive at the model's busiest node."""
    schema = metadata.schema
    sizes = schema.sizes(arrays)
    needed = 0
    for axes, row_bytes in metadata.live_bytes.items():
        needed += row_bytes * math.prod(sizes.get(axis, 1) for axis in axes.split(" * "))
    needed += _KERNEL_BYTES_PER_EDGE * sum(sizes[a] for a in schema.axes.edges if a != PAIRS)
    if not with_kernels and metadata.ops:
        needed += _BODY_TEMPORARIES * 4 * metadata.widest_row * max(sizes.values())
    # A length may be merely stated, and merging then makes an int64 for each of its rows.
    return max(needed, 8 * max(sizes.values()))


def check_memory(needed: int) -> None:
    if needed > _ALWAYS_FREE_BYTES and needed > (free := available_bytes()):
        raise TooLargeError(
            f"the graph needs about {needed / 2**30:.1f} GB of memory, but {free / 2**30:.1f} GB "
            "are free; it has to run whole, since graph-wise statistics need all of it"
        )
