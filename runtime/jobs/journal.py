"""Keeps an unfinished output in a folder beside the name that it will have once it is complete."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...base.atomic import write_atomically
from ...base.errors import InputError, ModelError
from ...base.paths import JOB_LOCK, JOB_STATE, UNFINISHED
from ..precision import Precision
from .input_watch import InputChangedError, InputWatch

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """The part of a job that need not be done again. The names are those of the stored keys."""

    done: int = 0  # Inputs that were answered, the failed ones included.
    failed: int = 0
    size: int = 0  # Bytes of results.
    last_place: str | None = None  # Where the last of those inputs stands.


def precision_option(precision: Precision) -> dict[str, Precision]:
    """Return a precision as an option of a `Journal`. Those of earlier versions name none."""
    return {} if precision == "fp32" else {"precision": precision}


class Journal:
    """Remembers how far a job has come, and on which model, inputs and options it was run."""

    def __init__(
        self, out: Path, model: Path, inputs: InputWatch, options: Mapping[str, Any]
    ) -> None:
        if not out.parent.is_dir():
            raise InputError(f"{out.parent}: no such folder")
        if out.exists():
            for path in (model, *inputs.paths):
                if os.path.exists(path) and out.samefile(path):  # noqa: PTH110 (it never raises)
                    raise InputError(
                        f"{out} is an input of this job, so it will not be overwritten"
                    )
        self.out = out
        self.folder = out.with_name(out.name + UNFINISHED)
        self.results = self.folder / "results"  # What a job that writes one file has appended.
        self.inputs = inputs
        self._state_file = self.folder / JOB_STATE
        self._identity = {
            "model": hashlib.sha256(model.read_bytes()).hexdigest(),
            "input": inputs.fingerprint(),
            "command": repr(sorted(options.items())),
        }

    @contextmanager
    def open(self, resume: bool) -> Iterator[Checkpoint]:
        """Start or resume the job, lock out any second process, and yield where to go on from.

        A fault of the machine inside the block leaves it as a `ModelError` that says how to go on.
        """
        from filelock import FileLock, Timeout  # A job that writes to standard output needs none.

        resumable = self.inputs.can_be_read_again
        if resume and not resumable:
            raise InputError("a job that reads standard input or a pipe cannot be resumed")
        self.folder.mkdir(exist_ok=True)
        try:
            lock = FileLock(self.folder / JOB_LOCK, timeout=0).acquire()
        except Timeout:
            raise InputError(f"another process is writing {self.out}") from None
        try:
            with lock, self._explaining_faults("; add --resume to finish" if resumable else ""):
                has_begun = resumable and self._state_file.exists()
                yield self._load(resume) if has_begun else Checkpoint()
        except InputChangedError:
            self.discard()
            raise
        finally:
            if not self._state_file.exists():  # The job is finished, or has nothing to keep.
                shutil.rmtree(self.folder, ignore_errors=True)

    def results_start_with(self, header: bytes) -> bool:
        """Whether there is an unfinished job whose results have this header."""
        if not self.results.is_file():
            return False
        with self.results.open("rb") as file:
            return file.read(len(header)) == header

    def save(self, checkpoint: Checkpoint) -> None:
        """Record `checkpoint`, whose results must be on disk already."""
        state = {"format_version": FORMAT_VERSION, **self._identity, **asdict(checkpoint)}
        write_atomically(self._state_file, json.dumps(state).encode())

    def publish(self, finished: Path) -> None:
        """Give the finished output its name, unless an input has changed since the job began."""
        self.inputs.check()
        finished.replace(self.out)
        self.discard()

    def discard(self) -> None:
        """Forget the job. Its folder is deleted when `open`'s block ends."""
        self._state_file.unlink(missing_ok=True)

    @contextmanager
    def _explaining_faults(self, advice: str) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            raise type(error)(f"{error}{advice}") from None
        except MemoryError:
            raise ModelError(f"the machine ran out of memory{advice}") from None
        except BrokenPipeError:
            raise
        except OSError as error:
            is_ours = not error.filename or UNFINISHED in str(error.filename)
            path = self.out if is_ours else error.filename
            raise ModelError(f"{path}: {error.strerror or error}{advice}") from None

    def _load(self, resume: bool) -> Checkpoint:
        advice = f"to start again, delete {self.folder}"
        if not resume:
            raise InputError(f"{self.out} has an unfinished job: add --resume, or {advice}")
        damaged = InputError(f"cannot resume, as {self.folder} is damaged: {advice}")
        try:
            state = json.loads(self._state_file.read_bytes())
            is_newer = state["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise damaged from None
        if is_newer:
            raise InputError(f"{self.folder} was written by a newer gnnserve")
        counts = [state.get(key) for key in ("done", "failed", "size")]
        if not all(isinstance(count, int) and count >= 0 for count in counts):
            raise damaged
        for subject, value in self._identity.items():
            if state.get(subject) != value:
                raise InputError(f"cannot resume, as the {subject} has changed: {advice}")
        return Checkpoint(state["done"], state["failed"], state["size"], state.get("last_place"))
