"""A run folder: the recipe, the checkpoints and the metrics of one training."""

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

FORMAT_VERSION = 1
BEST, LAST = "best.safetensors", "last.safetensors"
_LOCK = ".lock"


@dataclass(frozen=True)
class Run:
    """`facts` holds what the model's inputs and outputs mean, beyond what the recipe says."""

    folder: Path
    recipe: Recipe
    facts: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> Self:
        path = folder / "run.json"
        if not path.is_file():
            raise InputError(f"{folder}: not a run folder, as it has no run.json")
        try:
            record = json.loads(path.read_bytes())
            version, recipe, facts = record["format_version"], record["recipe"], record["facts"]
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{path}: the file is damaged ({error!r})") from None
        if version != FORMAT_VERSION:
            raise InputError(f"{path}: run format {version} needs a newer gnnserve")
        return cls(folder, check_recipe(recipe, str(path)), facts)

    @staticmethod
    def is_taken(folder: Path) -> bool:
        """Whether anything is there but our own hidden files, which a crash may leave."""
        if not folder.is_dir():
            return folder.exists()
        return any(not path.name.startswith((_LOCK, ".run.json")) for path in folder.iterdir())

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Create the run if it is new, and keep any second training out of it meanwhile."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.folder / _LOCK, timeout=0):
                record = {"recipe": self.recipe.model_dump(), "facts": self.facts}
                text = json.dumps({"format_version": FORMAT_VERSION, **record})
                self.write("run.json", text.encode())
                yield
        except Timeout:
            raise InputError(f"{self.folder} is being trained by another process") from None

    def has(self, checkpoint: str) -> bool:
        return (self.folder / checkpoint).exists()

    def save(self, checkpoint: str, tensors: Mapping[str, Tensor], notes: Any) -> None:
        """Write tensors, and `notes` as JSON beside them in the same file."""
        on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        self.write(checkpoint, safetensors.torch.save(on_cpu, {"notes": json.dumps(notes)}))

    def load(self, checkpoint: str) -> tuple[dict[str, Tensor], Any]:
        path = self.folder / checkpoint
        if not path.exists():
            raise InputError(f"{self.folder}: no checkpoint yet, as no epoch has finished")
        try:
            with safetensors.safe_open(path, "pt") as file:
                notes = json.loads(file.metadata()["notes"])
            return safetensors.torch.load(path.read_bytes()), notes
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise ModelError(f"{path}: the checkpoint is damaged ({error})") from None

    def load_best(self, model: nn.Module) -> nn.Module:
        """`model` with the chosen weights, ready for inference."""
        try:
            model.load_state_dict(self.load(BEST)[0])
        except RuntimeError:
            raise ModelError(f"{self.folder / BEST}: the weights do not fit run.json") from None
        return model.eval()

    def save_history(self, history: Sequence[Mapping[str, float]]) -> None:
        self.write("metrics.jsonl", "".join(json.dumps(row) + "\n" for row in history).encode())

    def write(self, name: str, data: bytes) -> None:
        """A crash leaves the old file or the new one, never a part."""
        write_atomically(self.folder / name, data)
