"""Runs a job on Ray Data: cuts the input into pieces, and hands them to `ShardWriter` actors."""

import json
import logging
import pickle
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ...base.errors import InputError, ModelError
from ...base.paths import display_name
from ..precision import Precision
from ..session import Device
from .graph_job import GraphJob
from .journal import Checkpoint, Journal
from .ray_connection import connect_to_ray
from .running import final_status
from .shard_writer import COUNTS_PREFIX, SHARDS, ShardWriter
from .status import JobStatus, OnProgress

log = logging.getLogger(__name__)


class ClusterJob:
    """A job whose inputs and output have the same paths on every node of a cluster."""

    def __init__(
        self,
        job: GraphJob,
        model: Path,
        device: Device,
        threads: int | None,
        journal: Journal,
        precision: Precision = "fp32",
    ) -> None:
        if not journal.inputs.can_be_read_again:
            raise InputError("--ray cannot read standard input or a pipe")
        if journal.out.exists():
            raise InputError(f"{journal.out} exists; with --ray it becomes a new folder of shards")
        self._model = model.read_bytes()
        self._device: Device = device
        self._threads = threads or 1
        self._precision: Precision = precision
        self._journal, self._folder = journal, journal.folder.absolute()
        self._pieces = job.split()

    def run(self, address: str, resume: bool, on_progress: OnProgress | None) -> JobStatus:
        """Write the shards that are missing, publish their folder, and return the final counts."""
        finished: set[int] = set()
        empty_files = dict.fromkeys(self._journal.inputs.paths)
        done = failed = 0
        with self._journal.open(resume), closing(self._finish_pieces(address)) as numbers:
            (self._folder / SHARDS).mkdir(exist_ok=True)
            for number in numbers:
                if number in finished:
                    continue
                finished.add(number)
                counts = json.loads((self._folder / f"{COUNTS_PREFIX}{number}").read_bytes())
                done += counts["done"]
                failed += counts["failed"]
                for path in self._pieces[number].paths if counts["done"] else ():
                    empty_files.pop(path, None)
                self._journal.inputs.check_if_due()
                if on_progress is not None:
                    share, errors = len(finished) / len(self._pieces), counts.get("errors", ())
                    on_progress(JobStatus(done - failed, failed, share, tuple(errors)))
            for path in empty_files:
                log.warning("%s holds no graphs", display_name(path))
            if done:
                self._journal.publish(self._folder / SHARDS)
            else:
                self._journal.discard()
        return final_status(Checkpoint(done, failed))

    def _finish_pieces(self, address: str) -> Generator[int, None, None]:
        """Yield the number of each piece once its shard is there, the earlier ones first."""
        markers = self._folder.glob(f"{COUNTS_PREFIX}*")
        earlier = {int(path.name.removeprefix(COUNTS_PREFIX)) for path in markers}
        yield from earlier
        rows = [
            {"number": number, "job": pickle.dumps(piece)}
            for number, piece in enumerate(self._pieces)
            if number not in earlier
        ]
        if not rows:
            return
        with connect_to_ray(address) as ray:
            self._journal.save(Checkpoint())
            try:
                yield from _check_outcomes(self._map_pieces(ray, rows).iter_rows())
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise ModelError(f"the Ray job failed: {cause}") from None

    def _map_pieces(self, ray: Any, rows: list[dict[str, Any]]) -> Any:
        """Return the data set that runs an actor for each GPU, or else for each `threads` CPUs."""
        resources = ray.cluster_resources()
        gpus = 0 if self._device == "cpu" else int(resources.get("GPU", 0))
        if self._device == "cuda" and not gpus:
            raise ModelError("cannot use CUDA: the Ray cluster has no GPU")
        actors = min(gpus or int(resources.get("CPU", 0)) // self._threads, len(rows))
        if not actors:
            raise ModelError(f"the Ray cluster has fewer than {self._threads} CPUs")
        log.info("Ray actors: %d", actors)
        device = self._device if gpus else "cpu"
        return ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
            ShardWriter,
            batch_size=1,  # Ray insists on a number for actors that have a GPU.
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=actors, initial_size=actors),
            fn_constructor_args=(
                self._model,
                device,
                self._threads,
                self._folder,
                Path.cwd(),
                self._precision,
            ),
            **({"num_gpus": 1} if gpus else {"num_cpus": self._threads}),
        )


def _check_outcomes(rows: Iterator[dict[str, Any]]) -> Iterator[int]:
    """Yield each piece's number, raise what a worker has caught, and log the devices in use."""
    devices = set()
    for row in rows:
        outcome = pickle.loads(row["outcome"])
        if isinstance(outcome, Exception):
            raise outcome
        if outcome not in devices:
            devices.add(outcome)
            log.info("device: %s", outcome)
        yield int(row["number"])
