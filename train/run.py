"""A run folder: the recipe, the checkpoints and the metrics of one training."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
from torch import Tensor, nn

from .recipe import Recipe, check_recipe

FORMAT_VERSION = 1
BEST, LAST = "best.safetensors", "last.safetensors"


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
            raise ValueError(f"{folder}: not a run folder, as it has no run.json")
        try:
            record = json.loads(path.read_bytes())
            version, recipe, facts = record["format_version"], record["recipe"], record["facts"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path}: the file is damaged ({error!r})") from None
        if version != FORMAT_VERSION:
            raise ValueError(f"{path}: run format {version} needs a newer gnnserve")
        return cls(folder, check_recipe(recipe, str(path)), facts)

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        recipe = self.recipe.model_dump()
        record = {"format_version": FORMAT_VERSION, "recipe": recipe, "facts": self.facts}
        self._write("run.json", json.dumps(record, indent=2).encode())

    def has(self, checkpoint: str) -> bool:
        return (self.folder / checkpoint).exists()

    def save(self, checkpoint: str, tensors: Mapping[str, Tensor], notes: Any) -> None:
        """Write tensors, and `notes` as JSON beside them in the same file."""
        on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        self._write(checkpoint, safetensors.torch.save(on_cpu, {"notes": json.dumps(notes)}))

    def load(self, checkpoint: str) -> tuple[dict[str, Tensor], Any]:
        path = self.folder / checkpoint
        if not path.exists():
            raise ValueError(f"{self.folder}: no checkpoint yet, as no epoch has finished")
        try:
            with safetensors.safe_open(path, "pt") as file:
                notes = json.loads(file.metadata()["notes"])
            return safetensors.torch.load(path.read_bytes()), notes
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise ValueError(f"{path}: the checkpoint is damaged ({error})") from None

    def load_best(self, model: nn.Module) -> nn.Module:
        """`model` with the chosen weights, ready for inference."""
        try:
            model.load_state_dict(self.load(BEST)[0])
        except RuntimeError:
            raise ValueError(f"{self.folder / BEST}: the weights do not fit run.json") from None
        return model.eval()

    def save_history(self, history: Sequence[Mapping[str, float]]) -> None:
        self._write("metrics.jsonl", "".join(json.dumps(row) + "\n" for row in history).encode())

    def _write(self, name: str, data: bytes) -> None:
        """A crash leaves the old file or the new one, never a part."""
        partial = self.folder / f".{name}.partial"
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.folder / name)
