"""Writes a job's answers to standard output, or to a file in a way that can be resumed."""

import os
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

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
        try:
            sys.stdout.buffer.write(output.encode(chunk))
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise ModelError(f"standard output: {error.strerror}") from None
        position = _advance(position, chunk, 0)
        _report(position, chunk, source, on_progress)
        inputs.check_if_due()
    inputs.check()
    return final_status(position)


def write_to_file(
    source: AnswerSource,
    output: OutputFormat,
    journal: Journal,
    resume: bool,
    on_progress: OnProgress | None,
) -> JobStatus:
    """Append the answers in the journal's folder, publish them, and return the final counts."""
    if journal.out.is_dir():
        raise InputError(f"{journal.out} is a folder")
    with journal.open(resume) as start:
        results = journal.results
        with results.open("ab") as file:
            if file.tell() < start.size:
                raise InputError(
                    f"cannot resume, as {results} was cut short: delete {journal.folder}"
                )
            file.truncate(start.size)  # What follows the checkpoint may end in half an answer.
            file.seek(0, os.SEEK_END)
            if not start.size:
                file.write(output.header())
            end = _append_answers(source, output, journal, file, start, on_progress)
        if end.done > end.failed or (end.done and not journal.out.exists()):
            journal.publish(_flush_to_disk(output.finish(results)))
        else:  # An earlier output is worth more than one with no results.
            journal.discard()
    return final_status(end)


def final_status(end: Checkpoint) -> JobStatus:
    """Return the status of a job that has ended, or raise `InputError` if it had no input."""
    if not end.done:
        raise InputError("the input holds nothing to answer")
    return JobStatus(end.done - end.failed, end.failed, 1.0)


def _append_answers(
    source: AnswerSource,
    output: OutputFormat,
    journal: Journal,
    file: BinaryIO,
    position: Checkpoint,
    on_progress: OnProgress | None,
) -> Checkpoint:
    """Append all answers after `position`. Whatever stops the job, keep those that were written."""

    def save(checkpoint: Checkpoint) -> None:
        file.flush()
        os.fsync(file.fileno())
        journal.save(checkpoint)

    _report(position, [], source, on_progress)
    saved_at = time.monotonic()
    try:
        with closing(source.answers(position)) as chunks:
            for chunk in chunks:
                file.write(output.encode(chunk))
                position = _advance(position, chunk, file.tell())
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


def _advance(position: Checkpoint, chunk: Sequence[Answer], size: int) -> Checkpoint:
    failed = sum(answer.error is not None for answer in chunk)
    return Checkpoint(position.done + len(chunk), position.failed + failed, size, chunk[-1].place)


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


def _flush_to_disk(path: Path) -> Path:
    with path.open("ab") as file:
        os.fsync(file.fileno())
    return path
