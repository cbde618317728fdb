"""Reads the fields of many receipts into one output: what `gnnserve extract` does."""

import errno
import hashlib
import logging
import os
import sys
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..base.errors import InputError
from ..base.paths import STDIN, display_name, expand, warn_of_skipped
from ..runtime.jobs.formats import JsonLines, OutputFormat, suffix_of
from ..runtime.jobs.input_watch import InputWatch
from ..runtime.jobs.journal import Checkpoint, Journal, precision_option
from ..runtime.jobs.predicting import PathLike, as_list
from ..runtime.jobs.running import print_bytes, write_to_file, write_to_stdout
from ..runtime.jobs.status import JobStatus, OnProgress
from ..runtime.precision import Precision
from ..runtime.session import Device
from .decoding.dates import DateOrder
from .document import Document
from .extractor import Extractor, Receipt
from .readers.files import ANSWER_TABLES, DOCUMENT_SUFFIXES, read_bytes

log = logging.getLogger(__name__)

_DRAWING_SUFFIX = ".fields.png"
_MAX_NAME_BYTES = 255
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)

# The SHA-256 of each model that was once shipped. The present one finishes the jobs they began.
EARLIER_SHIPPED_MODELS = (
    "d3eb0ba2efd139ae3bf378bc31e0db6031f97c8f299711313f1d760ea1fedfd7",
    "7884d15af43b867b4f2fded12bc35431499480a7b4de08efebe6474e63f3718f",
)
_NEWER_MODEL = "read by a newer model than this job's first rows"


def extract_files(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    items: PathLike | None = None,
    model: PathLike | None = None,
    resume: bool = False,
    date_order: DateOrder | None = None,
    draw: PathLike | None = None,
    device: Device = "auto",
    threads: int | None = None,
    precision: Precision = "fp32",
    on_progress: OnProgress | None = None,
) -> JobStatus:
    """Read receipts from files, folders or globs as a resumable job, and return the final counts.

    `out`, `resume`, `on_progress` and the errors are as for `predict_files`. With `items`, that
    file gets a row for each item. With `draw`, each receipt is also saved in that folder with its
    fields outlined.
    """
    if resume and out is None and items is None:
        raise InputError("--resume needs --out or --items")
    out = None if out is None else Path(out)
    items = None if items is None else Path(items)
    suffix, items_suffix = suffix_of(out), suffix_of(items)
    if out and items and _is_same_file(out, items):
        raise InputError(f"--out and --items both name {items}, but each needs a file of its own")
    extractor = Extractor(model, device, threads, date_order=date_order, precision=precision)
    if items and not extractor.reads_tables:
        raise InputError(
            f"--items needs a model that reads items, and {extractor.model.path} does not"
        )
    paths = _find_documents(as_list(inputs))
    watch = InputWatch(paths)
    drawings = None if draw is None else Path(draw)
    job = ReceiptJob(extractor, paths, drawings, also_prints=bool(items) and out is None)

    options: dict[str, Any] = {"date_order": date_order} if date_order else {}
    options |= precision_option(precision)
    if out is None:
        if items is None:
            return write_to_stdout(job, JsonLines(), watch, on_progress)
        journal = Journal(items, extractor.model.path, watch, options | {"items": "alone"})
        return write_to_file(job, _item_output(items_suffix), journal, resume, on_progress)

    if items:
        options["items"] = items_suffix
    earlier_models = EARLIER_SHIPPED_MODELS if model is None else ()
    journal = Journal(out, extractor.model.path, watch, options, items, earlier_models)
    output = _receipt_output(extractor, suffix, journal)
    item_output = _item_output(items_suffix) if items else None
    return write_to_file(job, output, journal, resume, on_progress, item_output)


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _receipt_output(extractor: Extractor, suffix: str, journal: Journal) -> OutputFormat:
    """Return the format of `out`. A table that was begun keeps the columns that it has."""
    if suffix == ".jsonl":
        return JsonLines()
    from ..runtime.jobs.table_formats import table_format  # PyArrow is slow to import.
    from .job_tables import FIRST_FIELDS, ReceiptTable

    present = table_format(suffix, ReceiptTable(extractor.fields, extractor.reads_tables))
    earlier_tables = [
        ReceiptTable(extractor.fields, ends_at_error=True),
        ReceiptTable(FIRST_FIELDS),
        ReceiptTable(FIRST_FIELDS, ends_at_error=True),
    ]
    for output in (present, *(table_format(suffix, table) for table in earlier_tables)):
        if journal.results_start_with(output.header()):
            return output
    return present


def _item_output(suffix: str) -> OutputFormat:
    from ..runtime.jobs.table_formats import table_format
    from .job_tables import item_table

    return table_format(suffix, item_table)


@dataclass(frozen=True, slots=True)
class ReceiptAnswer:
    """A receipt, which has only its id if there is an error."""

    place: str
    receipt: Receipt
    error: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the answer's line of JSON Lines."""
        if self.error:
            return {"id": self.receipt.id, "error": self.error}
        return self.receipt.to_json()


class ReceiptJob:
    """An `AnswerSource` of the receipts in `paths`.

    It saves their drawings in `drawings`. With `also_prints`, it writes each answer to standard
    output too.
    """

    def __init__(
        self,
        extractor: Extractor,
        paths: Sequence[Path],
        drawings: Path | None,
        also_prints: bool = False,
    ) -> None:
        self._extractor, self._paths, self._drawings = extractor, paths, drawings
        self._also_prints = also_prints
        self._read_count = 0
        if drawings is not None:
            drawings.mkdir(parents=True, exist_ok=True)
            self._common_folder = os.path.commonpath([path.parent.resolve() for path in paths])

    def share_read(self) -> float:
        """Return the share of the files that has been read."""
        return self._read_count / len(self._paths)

    def answers(self, start: Checkpoint) -> Generator[list[ReceiptAnswer], None, None]:
        """Yield the answer for each file that follows `start`. A `ModelError` is raised."""
        self._read_count = start.done
        notes = []
        if 0 < start.done_by_earlier_model < len(self._paths):
            message = (
                "warning: the shipped model has changed since this job began. The earlier one "
                "answered the inputs before %s (%d), and the present one answers the rest. For one "
                "model's answers and all of its columns, run the job again once it has finished"
            )
            first_new = display_name(self._paths[start.done_by_earlier_model])
            log.warning(message, first_new, start.done_by_earlier_model)
            notes.append(_NEWER_MODEL)
        for path in self._paths[start.done :]:
            self._read_count += 1
            answer = self._answer(path, notes)
            if self._also_prints:
                self._print(answer)
            yield [answer]

    def _print(self, answer: ReceiptAnswer) -> None:
        try:
            print_bytes(JsonLines().encode([answer]))
        except BrokenPipeError:  # `| head` has what it wanted, but the job's file is still wanted.
            self._also_prints = False
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), sys.stdout.fileno())

    def _answer(self, path: Path, notes: Sequence[str]) -> ReceiptAnswer:
        name = display_name(path)
        try:
            data = read_bytes(path)
            document = self._extractor.read(data, name)
            receipt = self._extractor.extract(document)
        except InputError as error:
            cause = str(error) if str(error).startswith(f"{name}:") else f"{name}: {error}"
            return ReceiptAnswer(name, Receipt(name, {}), cause)
        self._save_drawing(path, data, document, receipt)
        return ReceiptAnswer(name, replace(receipt, warnings=[*receipt.warnings, *notes]))

    def _save_drawing(self, path: Path, data: bytes, document: Document, receipt: Receipt) -> None:
        """Save one drawing, or warn that it cannot be. Only a fault of the disk stops the job."""
        if self._drawings is None:
            return
        from .drawing import draw

        # The inputs' own folders and suffixes keep any two drawings apart.
        folder = self._drawings / path.parent.resolve().relative_to(self._common_folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            draw(data, document, receipt).save(folder / _drawing_name(path), compress_level=3)
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and error.errno in _DISK_FAULTS:
                raise
            log.warning("%s was read, but not drawn: %s", display_name(path), error)


def _find_documents(inputs: Sequence[str]) -> list[Path]:
    """Return the files to read. Drawings and training answers count only if they are named."""
    named = set(map(Path, inputs))
    paths, skipped = [], []
    for path in expand(inputs, DOCUMENT_SUFFIXES, underscored_files=True):
        is_ours = path.name.endswith(_DRAWING_SUFFIX) or path.name.lower() in ANSWER_TABLES
        if is_ours and path not in named:
            skipped.append(path)
        else:
            paths.append(path)
    if not paths:
        raise InputError(f"found nothing to read but answers, or drawings (NAME{_DRAWING_SUFFIX})")
    warn_of_skipped(skipped, "a drawing, or answers for training")
    return paths


def _drawing_name(path: Path) -> str:
    """Return the name of a file's drawing. One that is too long is cut, and ends in a hash."""
    name = os.fsencode("stdin" if path == STDIN else path.name)
    room = _MAX_NAME_BYTES - len(_DRAWING_SUFFIX)
    if len(name) <= room:
        return os.fsdecode(name) + _DRAWING_SUFFIX
    ending = "-" + hashlib.sha256(name).hexdigest()[:12]
    return name[: room - len(ending)].decode(errors="ignore") + ending + _DRAWING_SUFFIX
