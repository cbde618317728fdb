"""The same job on Ray Data: each actor holds a `Predictor`, and writes a shard for each piece.

A shard appears under its name only when it is whole, and a retried piece writes the same shard
again, so a lost worker loses and repeats nothing.
"""

import json
import logging
import os
import pickle
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...base.errors import InputError, ModelError
from ...graphs.readers import STDIN
from ..predictor import Predictor
from ..session import Device
from .graph_answers import answer_records
from .graph_job import GraphJob
from .journal import Journal
from .running import Observer
from .table_formats import Parquet

log = logging.getLogger(__name__)

_TABLE_PARTS = 8


class _ShardWriter:
    def __init__(self, model: bytes, device: Device, threads: int, folder: Path, cwd: Path) -> None:
        with TemporaryDirectory() as scratch:
            Path(scratch, "model.onnx").write_bytes(model)
            self._predictor = Predictor(Path(scratch, "model.onnx"), device, threads)
        self._folder = folder
        os.chdir(cwd)  # Paths stay as the user gave them, since default ids are made of them.

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        for number, job in zip(batch["number"], batch["job"], strict=True):
            self._write(number, pickle.loads(job))
        return {"number": batch["number"]}

    def _write(self, number: int, job: GraphJob) -> None:
        output, counts = job.output(self._predictor), {"done": 0, "failed": 0}
        draft = self._folder / f"draft-{uuid.uuid4().hex}"
        with draft.open("wb") as file:
            file.write(output.header())
            records = job.records(self._predictor.schema)
            for answers in answer_records(self._predictor, records, job.embeddings):
                file.write(output.encode(answers))
                counts["done"] += len(answers)
                counts["failed"] += sum(answer.error is not None for answer in answers)
        # All shards need one schema, so no shard may decide by itself that ids are integers.
        whole = output.finish(draft, False) if isinstance(output, Parquet) else draft
        whole.replace(self._folder / "shards" / f"part-{number:06}{job.suffix}")
        draft.write_text(json.dumps(counts))
        draft.replace(self._folder / f"counts-{number}")


class ClusterJob:
    """Inputs and output must be at the same paths on every node, as on a shared file system."""

    def __init__(
        self, job: GraphJob, model: Path, device: Device, threads: int | None, journal: Journal
    ) -> None:
        if STDIN in job.paths:
            raise InputError("--ray cannot read standard input")
        if journal.out.exists():
            raise InputError(f"{journal.out} exists; with --ray it becomes a new folder of shards")
        self._model, self._threads, self._journal = model, threads or 1, journal
        self._device: Device = device
        self._jobs, self._finished = job.split(_TABLE_PARTS), set()

    def share_done(self) -> float:
        return len(self._finished) / len(self._jobs)

    def run(self, address: str, resume: bool, observe: Observer) -> None:
        folder, done, failed = self._journal.folder.absolute(), 0, 0
        with self._journal.open(resume):
            (folder / "shards").mkdir(exist_ok=True)
            for number in self._finish_pieces(address, folder):
                if number not in self._finished:
                    self._finished.add(number)
                    counts = json.loads((folder / f"counts-{number}").read_bytes())
                    done, failed = done + counts["done"], failed + counts["failed"]
                    observe([], done, failed)
            self._journal.publish(folder / "shards")

    def _finish_pieces(self, address: str, folder: Path) -> Iterator[int]:
        """The number of each piece, once its shard is there."""
        earlier = {int(path.name.removeprefix("counts-")) for path in folder.glob("counts-*")}
        yield from earlier
        items = [
            {"number": number, "job": pickle.dumps(job)}
            for number, job in enumerate(self._jobs)
            if number not in earlier
        ]
        if not items:
            return
        with _connected(address) as ray:
            self._journal.save()
            resources = ray.cluster_resources()
            gpus = 0 if self._device == "cpu" else int(resources.get("GPU", 0))
            if self._device == "cuda" and not gpus:
                raise ModelError("cannot use CUDA: the Ray cluster has no GPU")
            actors = min(gpus or int(resources.get("CPU", 0)) // self._threads, len(items))
            if not actors:
                raise ModelError(f"the Ray cluster has fewer than {self._threads} CPUs")
            device = "cuda" if gpus else "cpu"
            log.info("Ray actors: %d, on %s", actors, device)
            model = self._model.read_bytes()
            pieces = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
                _ShardWriter,
                batch_size=None,
                compute=ray.data.ActorPoolStrategy(
                    min_size=1, max_size=actors, initial_size=actors
                ),
                fn_constructor_args=(model, device, self._threads, folder, Path.cwd()),
                **({"num_gpus": 1} if gpus else {"num_cpus": self._threads}),
            )
            try:
                yield from (int(row["number"]) for row in pieces.iter_rows())
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise ModelError(f"the Ray job failed, and can be resumed: {cause}") from None


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    with TemporaryDirectory(prefix="gnnserve-") as home:
        quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1"}
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address == "local":
            # Even with statistics off, a new head node probes cloud metadata addresses unless it
            # finds a cluster configuration at home, and may post one report.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            quiet |= {"HOME": home, "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9"}
            quiet |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # It then binds loopback only.
            options |= {"_node_ip_address": "127.0.0.1", "include_dashboard": False}
        os.environ.update(quiet)
        import ray
        import ray.data

        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        try:
            ray.init(address, **options)
        except (ConnectionError, RuntimeError) as error:
            raise ModelError(f"cannot reach Ray at {address}: {error}") from None
        try:
            yield ray
        finally:
            ray.shutdown()
