"""How much more memory this process can take."""

import math
from contextlib import suppress
from pathlib import Path


def available_bytes() -> int:
    """Return what the machine has free, or what is left of a container's limit if that is less."""
    import psutil

    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # There is no container, or its limit is "max".
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, limit - psutil.Process().memory_info().rss)
    return free


def reservable_bytes() -> float:
    """Return what is left under `ulimit -d` and `-v`, which also count pages never touched."""
    import psutil

    process = psutil.Process()
    if not hasattr(process, "rlimit"):
        return math.inf
    memory = process.memory_info()
    left = math.inf
    for resource, used in ((psutil.RLIMIT_DATA, memory.data), (psutil.RLIMIT_AS, memory.vms)):
        limit, _ = process.rlimit(resource)
        if limit != psutil.RLIM_INFINITY:
            left = min(left, limit - used)
    return left
