"""Notices an input file that changes while a job reads it."""

import hashlib
import stat
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...base.errors import InputError
from ...base.paths import STDIN, display_name

_MIN_CHECK_SECONDS = 1.0
_MAX_CHECK_SHARE = 0.01  # Of a job's time. One may have a million files, on a slow file system.


class InputChangedError(InputError):
    """The results so far may mix two versions of an input."""


class _Stamp(NamedTuple):
    is_file: bool
    size: int = 0
    modified_ns: int = 0
    # These two also show a file that was replaced by one of the same size and modification time.
    inode: int = 0
    changed_ns: int = 0


class InputWatch:
    """Remembers the state of `paths`. Make it before any of them is read.

    Attributes:
        can_be_read_again: False if an input is a stream, such as standard input or a named pipe.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self._stamps = [_stamp(path) for path in paths]
        self._next_check = time.monotonic() + _MIN_CHECK_SECONDS
        self.can_be_read_again = not any(stamp and not stamp.is_file for stamp in self._stamps)

    def fingerprint(self) -> str:
        """Return a hash of the names, sizes and modification times, which survives a move."""
        described = [
            (str(path), stamp.size, stamp.modified_ns) if stamp and stamp.is_file else (str(path),)
            for path, stamp in zip(self.paths, self._stamps, strict=True)
        ]
        return hashlib.sha256(repr(described).encode()).hexdigest()

    def check(self) -> None:
        """Raise `InputChangedError` if any file has been changed, made or deleted."""
        began = time.monotonic()
        for path, stamp in zip(self.paths, self._stamps, strict=True):
            if _stamp(path) != stamp:
                raise InputChangedError(
                    f"{display_name(path)} changed while the job ran, so the results cannot be "
                    "trusted: run the job again"
                )
        now = time.monotonic()
        self._next_check = now + max(_MIN_CHECK_SECONDS, (now - began) / _MAX_CHECK_SHARE)

    def check_if_due(self) -> None:
        """Call `check` now and then, so that a long job that cannot succeed stops early."""
        if time.monotonic() > self._next_check:
            self.check()


def _stamp(path: Path) -> _Stamp | None:
    """Return `None` for a file that is not there."""
    if path == STDIN:
        return _Stamp(is_file=False)
    try:
        status = path.stat()
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return _Stamp(is_file=False)
    return _Stamp(True, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)
