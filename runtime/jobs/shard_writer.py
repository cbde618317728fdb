"""The Ray actor of a job: it holds a `Predictor`, and writes a shard for each piece of input.

A shard appears under its name only when it is complete, and a piece that is retried writes the same
shard again. So a lost worker loses and repeats nothing.
"""

import json
import os
import pickle
import traceback
import uuid
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...base.errors import InputError, ModelError
from ..precision import Precision
from ..predictor import Predictor
from ..session import Device
from .graph_job import GraphJob, GraphRun
from .journal import Checkpoint

SHARDS = "shards"  # The folder, inside the journal's, that becomes the output.
COUNTS_PREFIX = "counts-"  # A file with this name and a piece's number says that the piece is done.
_MAX_ERRORS_REPORTED = 20


class ShardWriter:
    """A callable for `map_batches`, whose rows hold a piece's `number` and its pickled `job`."""

    def __init__(
        self,
        model: bytes,
        device: Device,
        threads: int,
        folder: Path,
        cwd: Path,
        precision: Precision = "fp32",
    ) -> None:
        self._model, self._threads = model, threads
        self._device: Device = device
        self._precision: Precision = precision
        self._folder, self._cwd = folder, cwd

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Return the numbers, each with the device that was used or the exception, pickled.

        Ray would wrap an exception that is raised, and hide whose fault it was.
        """
        outcomes = []
        for number, job in zip(batch["number"], batch["job"], strict=True):
            try:
                self._write_shard(number, pickle.loads(job))
                outcome = self._predictor.model.device
            except (InputError, ModelError, OSError) as error:
                outcome = error
            except MemoryError:
                outcome = ModelError("a Ray worker ran out of memory")
            except Exception as error:
                outcome = RuntimeError(f"on a Ray worker, {error!r}")
                outcome.add_note(traceback.format_exc())
            outcomes.append(pickle.dumps(outcome))
        return {"number": batch["number"], "outcome": outcomes}

    @cached_property
    def _predictor(self) -> Predictor:
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "model.onnx")
            path.write_bytes(self._model)
            return Predictor(path, self._device, self._threads, precision=self._precision)

    def _write_shard(self, number: int, job: GraphJob) -> None:
        os.chdir(self._cwd)  # Paths stay as the user gave them, since default ids are made of them.
        run = GraphRun(job, self._predictor)
        done, errors, failed = 0, [], 0
        draft = self._folder / f"draft-{uuid.uuid4().hex}"
        with draft.open("wb") as file:
            file.write(run.output.header())
            for answers in run.answers(Checkpoint()):
                file.write(run.output.encode(answers))
                new_errors = [answer.error for answer in answers if answer.error is not None]
                done += len(answers)
                failed += len(new_errors)
                errors = (errors + new_errors)[:_MAX_ERRORS_REPORTED]
        run.output.finish(draft).replace(self._folder / SHARDS / f"part-{number:06}{job.suffix}")
        draft.write_text(json.dumps({"done": done, "failed": failed, "errors": errors}))
        draft.replace(self._folder / f"{COUNTS_PREFIX}{number}")
