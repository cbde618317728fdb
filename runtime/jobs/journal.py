"""An unfinished output, in a folder beside the name that it will have once it is whole."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...base.atomic import write_atomically
from ...base.errors import InputError
from ...base.paths import STDIN, UNFINISHED

FORMAT_VERSION = 1
_STATE = ".state.json"


@dataclass
class Tally:
    done: int = 0
    failed: int = 0
    size: int = 0  # Bytes of results that are safely on disk.


class Journal:
    """Remembers how far a job has come, and what it was run on."""

    def __init__(
        self, out: Path, model: Path, inputs: Sequence[Path], options: Mapping[str, Any]
    ) -> None:
        if not out.parent.is_dir():
            raise InputError(f"{out.parent}: no such folder")
        if out.exists() and any(path.exists() and out.samefile(path) for path in (model, *inputs)):
            raise InputError(f"{out} is an input of this job, so it will not be overwritten")
        self.out, self.folder = out, out.with_name(out.name + UNFINISHED)
        self.tally, self._repeatable = Tally(), STDIN not in inputs
        self._identity = {
            "model": hashlib.sha256(model.read_bytes()).hexdigest(),
            "input": hashlib.sha256(repr([_stamp(path) for path in inputs]).encode()).hexdigest(),
            "command": repr(sorted(options.items())),
        }

    @contextmanager
    def open(self, resume: bool) -> Iterator[None]:
        """Start the job or take it up, and hold off any second process."""
        if resume and not self._repeatable:
            raise InputError("a job that reads standard input cannot be resumed")
        self.folder.mkdir(exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock", timeout=0).acquire()
        except Timeout:
            raise InputError(f"another process is writing {self.out}") from None
        try:
            with lock:
                if (self.folder / _STATE).exists() and self._repeatable:
                    self._take_up(resume)
                yield
        finally:
            if not (self.folder / _STATE).exists():  # Finished, or never begun.
                shutil.rmtree(self.folder, ignore_errors=True)

    def save(self) -> None:
        state = {"format_version": FORMAT_VERSION, **self._identity, **asdict(self.tally)}
        write_atomically(self.folder / _STATE, json.dumps(state).encode())

    def publish(self, whole: Path) -> None:
        """Give the finished output its name. A crash in between only means starting again."""
        self.discard()
        whole.replace(self.out)

    def discard(self) -> None:
        (self.folder / _STATE).unlink(missing_ok=True)

    def _take_up(self, resume: bool) -> None:
        afresh = f"to start again, delete {self.folder}"
        if not resume:
            raise InputError(f"{self.out} has an unfinished job: add --resume, or {afresh}")
        try:
            state = json.loads((self.folder / _STATE).read_bytes())
            if state["format_version"] > FORMAT_VERSION:
                raise NotImplementedError
            changed = [what for what, value in self._identity.items() if state[what] != value]
            self.tally = Tally(state["done"], state["failed"], state["size"])
        except NotImplementedError:
            raise InputError(f"{self.folder} was written by a newer gnnserve") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"cannot resume, as {self.folder} is damaged: {afresh}") from None
        if changed:
            raise InputError(f"cannot resume, as the {changed[0]} has changed: {afresh}")


def _stamp(path: Path) -> tuple[Any, ...]:
    if not path.is_file():
        return (str(path),)
    return str(path), path.stat().st_size, path.stat().st_mtime_ns
