"""Writes a job's answers to standard output, or to a file in a way that can be resumed."""

import os
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from ...base.errors import InputError, ModelError
from .formats import Answer, OutputFormat
from .input_watch import InputWatch
from .journal import Checkpoint, Journal
from .status import JobStatus, OnProgress

_SAVE_SECONDS = 1.0


class AnswerSource(Protocol):
    """The work of a job."""

    def answers(self, start: Checkpoint) -> Generator[Sequence[Answer], None, None]:
        """Yield the answers to the inputs that follow `start`, in order and in chunks."""
        ...

    def share_read(self) -> float | None:
        """Return the share of the inputs that has been read, if that can be known."""
        ...


def write_to_stdout(
    source: AnswerSource, output: OutputFormat, inputs: InputWatch, on_progress: OnProgress | None
) -> JobStatus:
    """Write each chunk of answers as soon as it is there, and return the final counts."""
    position = Checkpoint()
    for chunk in source.answers(position):
        print_bytes(output.encode(chunk))
        position = _advance(position, chunk)
        _report(position, chunk, source, on_progress)
        inputs.check_if_due()
    inputs.check()
    return final_status(position)


def print_bytes(data: bytes) -> None:
    """Write to standard output at once. Any fault but a closed pipe is a `ModelError`."""
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ModelError(f"standard output: {error.strerror}") from None


def write_to_file(
    source: AnswerSource,
    output: OutputFormat,
    journal: Journal,
    resume: bool,
    on_progress: OnProgress | None,
    second_output: OutputFormat | None = None,
) -> JobStatus:
    """Append the answers in the journal's folder, publish them, and return the final counts.

    `second_output` is the format of the journal's `second_out`. One checkpoint covers both files.
    """
    for path in (journal.out, journal.second_out):
        if path and path.is_dir():
            raise InputError(f"{path} is a folder")
    with journal.open(resume) as start:
        if journal.was_published(start):
            journal.discard()
            return final_status(start)
        with ExitStack() as stack:
            first = _Results(journal.results, output, start.size, stack)
            second = None
            if second_output is not None:
                second = _Results(journal.second_results, second_output, start.second_size, stack)
            end = _append_answers(source, first, second, journal, start, on_progress)

        def is_worth_writing(path: Path | None) -> bool:
            """An earlier output is worth more than one with no results."""
            return end.done > end.failed or bool(end.done and path and not path.exists())

        if is_worth_writing(journal.out):
            second = second if is_worth_writing(journal.second_out) else None
            journal.publish(first.finish(), second and second.finish())
        else:
            journal.discard()
    return final_status(end)


class _Results:
    """A file in the journal's folder, which is open until `stack` ends. It goes on at `size`."""

    def __init__(self, path: Path, output: OutputFormat, size: int, stack: ExitStack) -> None:
        self._path, self._output = path, output
        self._file = stack.enter_context(path.open("ab"))
        if self._file.tell() < size:
            raise InputError(f"cannot resume, as {path} was cut short: delete {path.parent}")
        self._file.truncate(size)  # What follows the checkpoint may end in half an answer.
        self._file.seek(0, os.SEEK_END)
        if not size:
            self._file.write(output.header())

    def append(self, answers: Sequence[Answer]) -> int:
        """Write the answers, and return the file's new size."""
        self._file.write(self._output.encode(answers))
        return self._file.tell()

    def flush_to_disk(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

    def finish(self) -> Path:
        """Return the finished file, which is safely on disk. Call it after `stack` has ended."""
        finished = self._output.finish(self._path)
        with finished.open("ab") as file:
            os.fsync(file.fileno())
        return finished


def final_status(end: Checkpoint) -> JobStatus:
    """Return the status of a job that has ended, or raise `InputError` if it had no input."""
    if not end.done:
        raise InputError("the input holds nothing to answer")
    return JobStatus(end.done - end.failed, end.failed, 1.0)


def _append_answers(
    source: AnswerSource,
    first: _Results,
    second: _Results | None,
    journal: Journal,
    position: Checkpoint,
    on_progress: OnProgress | None,
) -> Checkpoint:
    """Append all answers after `position`. Whatever stops the job, keep those that were written."""

    def save(checkpoint: Checkpoint) -> None:
        first.flush_to_disk()
        if second:
            second.flush_to_disk()
        journal.save(checkpoint)

    _report(position, [], source, on_progress)
    saved_at = time.monotonic()
    try:
        with closing(source.answers(position)) as chunks:
            for chunk in chunks:
                size = first.append(chunk)
                second_size = second.append(chunk) if second else 0
                position = _advance(position, chunk, size, second_size)
                journal.inputs.check_if_due()
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    save(position)
                    saved_at = time.monotonic()
                _report(position, chunk, source, on_progress)
    except OSError:
        raise  # What the file holds is in doubt, so the last checkpoint stands.
    except BaseException:
        if position.done:
            journal.inputs.check()
            with suppress(OSError):
                save(position)
        raise
    save(position)
    return position


def _advance(
    position: Checkpoint, chunk: Sequence[Answer], size: int = 0, second_size: int = 0
) -> Checkpoint:
    return replace(
        position,
        done=position.done + len(chunk),
        failed=position.failed + sum(answer.error is not None for answer in chunk),
        size=size,
        second_size=second_size,
        last_place=chunk[-1].place,
    )


def _report(
    position: Checkpoint,
    chunk: Sequence[Answer],
    source: AnswerSource,
    on_progress: OnProgress | None,
) -> None:
    if on_progress is not None:
        errors = tuple(answer.error for answer in chunk if answer.error is not None)
        done = position.done - position.failed
        on_progress(JobStatus(done, position.failed, source.share_read(), errors))
