"""Writes a file so that a crash leaves the old contents or the new, and never a part."""

import os
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` to a hidden file beside `path`, flush it to disk, and rename it to `path`."""
    draft = path.with_name(f".{path.name}.partial")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
