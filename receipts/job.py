"""Reads the fields of many receipts into one output: what `gnnserve extract` does."""

import errno
import hashlib
import logging
import os
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..base.errors import InputError
from ..base.paths import STDIN, display_name, expand, warn_of_skipped
from ..runtime.jobs.formats import JsonLines, OutputFormat, suffix_of
from ..runtime.jobs.input_watch import InputWatch
from ..runtime.jobs.journal import Checkpoint, Journal, precision_option
from ..runtime.jobs.predicting import PathLike, as_list
from ..runtime.jobs.running import write_to_file, write_to_stdout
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


def extract_files(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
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

    `out`, `resume`, `on_progress` and the errors are as for `predict_files`. With `draw`, each
    receipt is also saved in that folder with its fields outlined.
    """
    if resume and out is None:
        raise InputError("--resume needs --out")
    out = None if out is None else Path(out)
    suffix = suffix_of(out)
    extractor = Extractor(model, device, threads, date_order=date_order, precision=precision)
    paths = _find_documents(as_list(inputs))
    watch = InputWatch(paths)
    job = ReceiptJob(extractor, paths, None if draw is None else Path(draw))
    if out is None:
        return write_to_stdout(job, job.output(suffix), watch, on_progress)
    options = {"date_order": date_order} if date_order else {}
    journal = Journal(out, extractor.model.path, watch, options | precision_option(precision))
    output = job.output(suffix)
    if resume and suffix != ".jsonl":
        # A table that an earlier release began is finished with the columns that it has.
        earlier = job.output(suffix, late_columns=False)
        output = earlier if journal.results_start_with(earlier.header()) else output
    return write_to_file(job, output, journal, resume, on_progress)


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
    """An `AnswerSource` of the receipts in `paths`. It saves their drawings in `drawings`."""

    def __init__(self, extractor: Extractor, paths: Sequence[Path], drawings: Path | None) -> None:
        self._extractor, self._paths, self._drawings = extractor, paths, drawings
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
        for path in self._paths[start.done :]:
            self._read_count += 1
            yield [self._answer(path)]

    def output(self, suffix: str, late_columns: bool = True) -> OutputFormat:
        """Return the format for an output with that suffix. `late_columns` follow `error`."""
        if suffix == ".jsonl":
            return JsonLines()
        from ..runtime.jobs.table_formats import table_format

        return table_format(suffix, partial(self._to_table, late_columns=late_columns))

    def _answer(self, path: Path) -> ReceiptAnswer:
        name = display_name(path)
        try:
            data = read_bytes(path)
            document = self._extractor.read(data, name)
            receipt = self._extractor.extract(document)
        except InputError as error:
            cause = str(error) if str(error).startswith(f"{name}:") else f"{name}: {error}"
            return ReceiptAnswer(name, Receipt(name, {}), cause)
        self._save_drawing(path, data, document, receipt)
        return ReceiptAnswer(name, receipt)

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

    def _to_table(self, answers: Sequence[ReceiptAnswer], late_columns: bool) -> Any:
        """Return a row for each receipt, with every field's value, printed text and confidence."""
        import pyarrow as pa

        parts = {"value": pa.string(), "text": pa.string(), "confidence": pa.float64()}
        parts_of_kind = {"date": {"ambiguous": pa.bool_()}, "amount": {"currency": pa.string()}}
        table = {"id": pa.array([str(answer.receipt.id) for answer in answers], pa.string())}
        for name, kind in self._extractor.fields.items():
            fields = [answer.receipt.fields.get(name) for answer in answers]
            for part, dtype in (parts | parts_of_kind.get(kind, {})).items():
                column = name if part == "value" else f"{name}_{part}"
                table[column] = pa.array([getattr(field, part, None) for field in fields], dtype)
        table["error"] = pa.array([answer.error for answer in answers], pa.string())
        if late_columns:
            # One of the user's own fields may have taken a name, and then keeps it.
            for column, cells in self._late_columns(answers).items():
                table[f"receipt_{column}" if column in table else column] = cells
        return pa.table(table)

    def _late_columns(self, answers: Sequence[ReceiptAnswer]) -> dict[str, Any]:
        """Return the columns that come last, so that the first release's keep their positions."""
        import pyarrow as pa

        receipts = [answer.receipt for answer in answers]
        columns = {}
        for name, kind in self._extractor.fields.items():
            if kind == "amount":
                fields = [receipt.fields.get(name) for receipt in receipts]
                flags = [field and field.currency_inferred for field in fields]
                columns[f"{name}_currency_inferred"] = pa.array(flags, pa.bool_())
        warnings = ["; ".join(receipt.warnings) or None for receipt in receipts]
        return columns | {"warnings": pa.array(warnings, pa.string())}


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
