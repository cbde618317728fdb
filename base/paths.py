"""Turns the files, folders and globs that the user typed into a list of files."""

import glob
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .errors import InputError

log = logging.getLogger(__name__)

STDIN = Path("-")
UNFINISHED = ".partial"  # Ends the name of the folder that holds an unfinished job's results.
JOB_STATE, JOB_LOCK = ".state.json", ".lock"  # Two files in that folder.
_MAX_NAMES_SHOWN = 5


def expand(
    inputs: Iterable[str | Path], suffixes: tuple[str, ...], *, underscored_files: bool = False
) -> list[Path]:
    """Return the files that `inputs` name, and log a warning for all that is passed over.

    A file is kept, even a missing one. A folder or a glob gives its files in order of name.

    Args:
        suffixes: Inside a folder, only files that end in one of these are kept.
        underscored_files: Whether to keep a folder's files whose names start with "_". Cameras
            name photos so, but beside data such files are bookkeeping, as Spark's are.
    """
    search = _Search(suffixes, underscored_files)
    paths = [path for given in inputs for path in search.files_of(str(given))]
    for reason, skipped in search.skipped.items():
        warn_of_skipped(skipped, reason)
    return paths


def table_files(path: Path) -> list[Path]:
    """Return the files of one table: `path` itself or, if that is a folder, its part files.

    Bookkeeping such as `_SUCCESS` and checksums is left out. `part-2` comes before `part-10`.
    """
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises if a name is too long)
        return [path]
    files = []
    for entry in sorted(path.iterdir(), key=_natural_order):
        is_partition = "=" in entry.name
        is_bookkeeping = entry.name.startswith("_") and not is_partition
        if not (is_bookkeeping or entry.name.startswith(".") or entry.suffix == ".crc"):
            files += table_files(entry)
    return files


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)


def warn_of_skipped(paths: Sequence[Path], reason: str) -> None:
    """Log one line that says why `paths` were not read, and names the first few."""
    if not paths:
        return
    names = ", ".join(map(display_name, paths[:_MAX_NAMES_SHOWN]))
    if len(paths) > _MAX_NAMES_SHOWN:
        names += f" and {len(paths) - _MAX_NAMES_SHOWN:,} more"
    log.warning("not read (%s): %s", reason, names)


def display_name(path: str | os.PathLike[str]) -> str:
    """Return a path as text that JSON can hold, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


class _Search:
    """Finds input files, and keeps what it passes over under the reason."""

    def __init__(self, suffixes: tuple[str, ...], underscored_files: bool) -> None:
        self._suffixes = suffixes
        self._underscored_files = underscored_files
        self.skipped: dict[str, list[Path]] = defaultdict(list)

    def files_of(self, given: str) -> Iterator[Path]:
        is_glob = glob.escape(given) != given and not os.path.lexists(given)
        matches = sorted(glob.glob(given, recursive=True)) if is_glob else []  # noqa: PTH207
        for path in map(Path, matches or [given]):
            if _is_in_unfinished_job(path):  # A glob finds it, and so does the shell's.
                self.skipped["an unfinished job's results"].append(path)
            elif not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises if a name is too long)
                yield path
            elif not (matches and "**" in given):  # Such a glob has matched the files inside.
                found = list(self._walk(path))
                if not found and not matches:
                    kinds = ", ".join(self._suffixes)
                    raise InputError(f"{path}: the folder holds no {kinds} files")
                yield from found

    def _walk(self, folder: Path) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            is_folder = path.is_dir()
            if reason := self._reason_to_skip(path, is_folder):
                self.skipped[reason].append(path)
            elif is_folder:
                yield from self._walk(path)
            else:
                yield path

    def _reason_to_skip(self, path: Path, is_folder: bool) -> str | None:
        if path.name.startswith("."):
            return "hidden"
        if path.name.startswith("_") and (is_folder or not self._underscored_files):
            return "the name starts with _"
        if path.name.endswith(UNFINISHED):
            return "an unfinished job's results"
        if is_folder:
            return "a link to a folder" if path.is_symlink() else None
        return None if path.name.lower().endswith(self._suffixes) else "another kind of file"


def _is_in_unfinished_job(path: Path) -> bool:
    if UNFINISHED not in str(path):
        return False
    folders = (folder for folder in (path, *path.parents) if folder.name.endswith(UNFINISHED))
    return any((folder / name).exists() for folder in folders for name in (JOB_STATE, JOB_LOCK))
