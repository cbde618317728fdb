"""From what the user typed to a list of files."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import InputError

STDIN = Path("-")
UNFINISHED = ".partial"


def expand(inputs: Iterable[str | Path], suffixes: tuple[str, ...]) -> list[Path]:
    """Files stay, even missing ones. A folder or a glob gives its files in order of name.

    Inside a folder only names that end in one of `suffixes` count.
    """
    paths = []
    for given in map(str, inputs):
        is_pattern = not Path(given).exists() and glob.escape(given) != given
        matches = sorted(glob.glob(given, recursive=True)) if is_pattern else []  # noqa: PTH207
        for path in map(Path, matches or [given]):
            if not path.is_dir():
                paths.append(path)
            elif not (matches and "**" in given):
                found = list(_walk(path, suffixes))
                if not found:
                    raise InputError(f"{path}: the folder holds no {', '.join(suffixes)} files")
                paths += found
    return paths


def display_name(path: str | os.PathLike[str]) -> str:
    """A path as text that JSON can hold, even if the file system's bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _walk(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "_")) or path.name.endswith(UNFINISHED):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path, suffixes)
        elif path.name.lower().endswith(suffixes):
            yield path
