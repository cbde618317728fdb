"""A run folder on disk: the recipe, the checkpoints and the metrics of one training."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from ..base.atomic import write_atomically
from ..base.errors import InputError, ModelError
from .recipe import Recipe, check_recipe

# Format 2 added `data_digest` and `inherited` to run.json, and the best weights to `LAST`.
# It also added the slot for unknown categories, the names of targets, and molecules.
FORMAT_VERSION = 2
RECORD = "run.json"
BEST = "best.safetensors"
LAST = "last.safetensors"
_LOCK = ".lock"


def holds_files(folder: Path) -> bool:
    """Return whether anything is at `folder`, apart from the hidden files that a crash leaves."""
    if not folder.is_dir():
        return folder.exists()
    return any(not path.name.startswith((_LOCK, f".{RECORD}")) for path in folder.iterdir())


@dataclass(frozen=True)
class Run:
    """One training, and the files in its folder.

    Attributes:
        spec: What the model's inputs and outputs mean, as its task found in the data. It is
            stored under the key `facts`.
        data_digest: A hash of the training and validation data, which resuming must meet again.
        inherited: What a fine-tuning has to remember of the run that it started from.
    """

    folder: Path
    recipe: Recipe
    spec: dict[str, Any]
    data_digest: str | None = None
    inherited: dict[str, Any] | None = None

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the run in `folder`, which may be of this format or any earlier one."""
        path = folder / RECORD
        if not path.is_file():
            raise InputError(f"{folder}: not a run folder, as it has no {RECORD}")
        try:
            record = json.loads(path.read_bytes())
            version = record["format_version"]
            is_newer = version > FORMAT_VERSION
            recipe, spec = (None, {}) if is_newer else (record["recipe"], record["facts"])
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{path}: the file is damaged ({error!r})") from None
        if is_newer:
            raise ModelError(f"{path}: run format {version} needs a newer gnnserve")
        recipe = check_recipe(recipe, str(path))
        return cls(folder, recipe, spec, record.get("data_digest"), record.get("inherited"))

    @contextmanager
    def claim(self, is_new: bool) -> Iterator[None]:
        """Keep every other training out of the folder, and create the run if it `is_new`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{self.folder} is being trained by another process") from None
        try:
            # Another training may have come and gone while this one was reading its data.
            if is_new:
                self._create()
            elif Run.open(self.folder) != self:
                raise InputError(f"{self.folder} has been replaced by another run meanwhile")
            yield
        finally:
            lock.release()

    def _create(self) -> None:
        if holds_files(self.folder):
            raise InputError(
                f"{self.folder} is no longer empty, as another process has written to it: "
                "choose another --out"
            )
        record = {
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe.model_dump(),
            "facts": self.spec,
            "data_digest": self.data_digest,
            "inherited": self.inherited,
        }
        self.write(RECORD, json.dumps(record).encode())

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def save(self, checkpoint: str, tensors: Mapping[str, Tensor], notes: Any) -> None:
        """Write tensors to a checkpoint, with `notes` as JSON in the same file."""
        on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        self.write(checkpoint, safetensors.torch.save(on_cpu, {"notes": json.dumps(notes)}))

    def load(self, checkpoint: str) -> tuple[dict[str, Tensor], Any]:
        """Return a checkpoint's tensors and notes."""
        path = self.folder / checkpoint
        if not path.exists():
            raise InputError(f"{self.folder}: no checkpoint yet, as no epoch has finished")
        try:
            with safetensors.safe_open(path, "pt") as file:
                notes = json.loads(file.metadata()["notes"])
            return safetensors.torch.load(path.read_bytes()), notes
        except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise ModelError(f"{path}: the checkpoint is damaged ({error})") from None

    def load_best(self, model: nn.Module) -> nn.Module:
        """Give `model` the weights of the best epoch, and return it ready for inference."""
        weights, _ = self.load(BEST)
        try:
            model.load_state_dict(weights)
        except RuntimeError:
            raise ModelError(f"{self.folder / BEST}: the weights do not fit {RECORD}") from None
        return model.eval()

    def save_history(self, history: Sequence[Mapping[str, float]]) -> None:
        """Write `metrics.jsonl`, with a line for each epoch."""
        self.write("metrics.jsonl", "".join(json.dumps(row) + "\n" for row in history).encode())

    def write(self, name: str, data: bytes) -> None:
        """Write a file of the run. A crash leaves the old file or the new one, never a part."""
        write_atomically(self.folder / name, data)
