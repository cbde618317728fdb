"""Writes a stream of answers to standard output or to a file, counting as it goes."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from ...base.errors import InputError
from .formats import Answer, JsonLines

if TYPE_CHECKING:
    from .journal import Journal

# Given how many inputs to skip, the answers to the rest, in order and in lists of any length.
Answers = Callable[[int], Iterable[Sequence[Answer]]]
# Hears of each list, with the numbers of inputs answered and failed so far.
Observer = Callable[[Sequence[Answer], int, int], None]

_SAVE_INTERVAL = 1.0


def write(
    answers: Answers, output: JsonLines, observe: Observer, journal: "Journal | None", resume: bool
) -> None:
    if journal is None:
        _write_to_stdout(answers, output, observe)
    else:
        _write_to_file(answers, output, observe, journal, resume)


def _write_to_stdout(answers: Answers, output: JsonLines, observe: Observer) -> None:
    done = failed = 0
    for some in answers(0):
        sys.stdout.buffer.write(output.encode(some))
        sys.stdout.buffer.flush()
        done, failed = done + len(some), failed + _failures(some)
        observe(some, done, failed)


def _write_to_file(
    answers: Answers, output: JsonLines, observe: Observer, journal: "Journal", resume: bool
) -> None:
    """The journal only ever counts results that are on disk, and resuming cuts off the rest."""
    if journal.out.is_dir():
        raise InputError(f"{journal.out} is a folder")
    with journal.open(resume):
        tally, path = journal.tally, journal.folder / "results"
        with path.open("ab") as file:
            if file.tell() < tally.size:
                raise InputError(f"cannot resume, as {path} was cut short: delete {journal.folder}")
            file.truncate(tally.size)
            file.seek(0, os.SEEK_END)
            file.write(b"" if tally.size else output.header())
            observe([], tally.done, tally.failed)

            def save() -> float:
                file.flush()
                os.fsync(file.fileno())
                tally.size = file.tell()
                journal.save()
                return time.monotonic()

            saved = time.monotonic()
            for some in answers(tally.done):
                file.write(output.encode(some))
                tally.done, tally.failed = tally.done + len(some), tally.failed + _failures(some)
                if time.monotonic() - saved > _SAVE_INTERVAL:
                    saved = save()
                observe(some, tally.done, tally.failed)
            save()
        if not tally.done or (tally.done == tally.failed and journal.out.exists()):
            journal.discard()  # An earlier output is worth more than one with no results.
            return
        journal.publish(output.finish(path))


def _failures(answers: Sequence[Answer]) -> int:
    return sum(answer.error is not None for answer in answers)
