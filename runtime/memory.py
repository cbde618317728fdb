"""Refuses a graph that cannot fit in memory, before the system kills the process for it."""

from contextlib import suppress
from pathlib import Path

from ..graphs import TooLargeError
from ..graphs.schema import EDGES, NODES, PAIRS, Arrays
from .metadata import Metadata

_SMALL = 2**28
_KERNEL_BYTES = 28  # For each edge: its sorted source and place, and a norm's four statistics.
_BODY_TEMPORARIES = 3  # Tensors as wide as the widest row that a standard-op body holds at once.


def bytes_needed(metadata: Metadata, arrays: Arrays, with_kernels: bool) -> int:
    """An estimate, from the tensors that are alive together at the model's busiest node."""
    counts = {NODES: len(arrays["x"]), EDGES: arrays["edge_index"].shape[1]}
    counts[PAIRS] = arrays["pairs"].shape[1] if "pairs" in arrays else 0
    needed = sum(size * counts.get(axis, 1) for axis, size in metadata.live_bytes.items())
    needed += _KERNEL_BYTES * counts[EDGES]
    if not with_kernels and metadata.ops:
        needed += _BODY_TEMPORARIES * 4 * metadata.widest_row * max(counts.values())
    return needed


def check_memory(needed: int) -> None:
    if needed > _SMALL and needed > (free := available_bytes()):
        raise TooLargeError(
            f"the graph needs about {needed / 2**30:.1f} GB of memory, but {free / 2**30:.1f} GB "
            "are free; it has to run whole, since graph-wise statistics need all of it"
        )


def available_bytes() -> int:
    """What the machine has free, or a container's limit if that is less."""
    import psutil

    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, limit - psutil.Process().memory_info().rss)
    return free
