"""Keeps an unfinished output in a folder beside the name that it will have once it is complete."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...base.atomic import write_atomically
from ...base.errors import InputError, ModelError
from ...base.paths import JOB_LOCK, JOB_STATE, UNFINISHED
from ..precision import Precision
from .input_watch import InputChangedError, InputWatch

# Version 2 adds the two keys below. A job that needs neither is stored as version 1.
FORMAT_VERSION = 2
_KEYS_OF_VERSION_2 = ("second_size", "done_by_earlier_model")


@dataclass(frozen=True)
class Checkpoint:
    """The part of a job that need not be done again. The names are those of the stored keys."""

    done: int = 0  # Inputs that were answered, the failed ones included.
    failed: int = 0
    size: int = 0  # Bytes of results.
    last_place: str | None = None  # Where the last of those inputs stands.
    second_size: int = 0  # Bytes of results for the job's second output.
    done_by_earlier_model: int = 0  # The first inputs, which a model since replaced answered.


def precision_option(precision: Precision) -> dict[str, Precision]:
    """Return a precision as an option of a `Journal`. Those of earlier versions name none."""
    return {} if precision == "fp32" else {"precision": precision}


class Journal:
    """Remembers how far a job has come, and on which model, inputs and options it was run.

    Args:
        second_out: A second file that the job writes. It is kept in the same folder until the end.
        earlier_models: The SHA-256 of each model that `model` has replaced. A job that one of them
            began may be resumed, and its checkpoint then has `done_by_earlier_model`.
    """

    def __init__(
        self,
        out: Path,
        model: Path,
        inputs: InputWatch,
        options: Mapping[str, Any],
        second_out: Path | None = None,
        earlier_models: Collection[str] = (),
    ) -> None:
        for path in filter(None, (out, second_out)):
            _check_output(path, (model, *inputs.paths))
        self.second_out = second_out
        self._earlier_models = tuple(earlier_models)
        self.out = out
        self.folder = out.with_name(out.name + UNFINISHED)
        self.results = self.folder / "results"  # What a job that writes one file has appended.
        self.second_results = self.folder / "second-results"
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
        if not (self._state_file.exists() and self.results.is_file()):
            return False
        with self.results.open("rb") as file:
            return file.read(len(header)) == header

    def save(self, checkpoint: Checkpoint) -> None:
        """Record `checkpoint`, whose results must be on disk already."""
        position = asdict(checkpoint)
        version = FORMAT_VERSION
        if not any(position[key] for key in _KEYS_OF_VERSION_2):
            position = {key: position[key] for key in position if key not in _KEYS_OF_VERSION_2}
            version = 1
        state = {"format_version": version, **self._identity, **position}
        write_atomically(self._state_file, json.dumps(state).encode())

    def publish(self, finished: Path, second_finished: Path | None = None) -> None:
        """Give the finished outputs their names, unless an input has changed since the job began.

        The second is copied, as it may belong on another disk. It goes first, so that the job can
        be resumed until `out` is there.
        """
        self.inputs.check()
        if self.second_out and second_finished:
            _copy_atomically(second_finished, self.second_out)
        finished.replace(self.out)
        self.discard()

    def was_published(self, checkpoint: Checkpoint) -> bool:
        """Whether the job was killed at its very end, after its results had become `out`."""
        if not checkpoint.size or self.results.exists() or not self.out.is_file():
            return False
        return self.out.stat().st_size == checkpoint.size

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
        counts = {key: state.get(key) for key in ("done", "failed", "size")}
        counts |= {key: state.get(key, 0) for key in _KEYS_OF_VERSION_2}
        if not all(isinstance(count, int) and count >= 0 for count in counts.values()):
            raise damaged
        begun_by = state.get("model")
        if begun_by != self._identity["model"] and begun_by in self._earlier_models:
            state["model"] = self._identity["model"]
            counts["done_by_earlier_model"] = counts["done"]
        for subject, value in self._identity.items():
            if state.get(subject) != value:
                raise InputError(f"cannot resume, as the {subject} has changed: {advice}")
        return Checkpoint(**counts, last_place=state.get("last_place"))


def _check_output(out: Path, inputs: Collection[Path]) -> None:
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: no such folder")
    if out.exists():
        for path in inputs:
            if os.path.exists(path) and out.samefile(path):  # noqa: PTH110 (it never raises)
                raise InputError(f"{out} is an input of this job, so it will not be overwritten")


def _copy_atomically(source: Path, target: Path) -> None:
    draft = target.with_name(f".{target.name}{UNFINISHED}")
    try:
        with source.open("rb") as original, draft.open("wb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(copy.fileno())
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(target)) from None
