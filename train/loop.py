"""The training loop: AdamW on a cosine schedule, keeping the best epoch on validation."""

import copy
import math
import time
from collections.abc import Iterator
from random import Random
from typing import Any, Protocol

import torch
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from torch import Tensor, nn

from .run import BEST, LAST, Run

_WARM_UP = 0.04
_CLIP = 2.0


class Task(Protocol):
    """The data, the loss and the measure of one kind of problem."""

    steps_per_epoch: int

    def batches(self, random: Random) -> Iterator[Any]: ...

    def loss(self, model: nn.Module, batch: Any) -> Tensor: ...

    def validate(self, model: nn.Module) -> tuple[float, dict[str, float]]:
        """The score that chooses the checkpoint, where higher is better, and metrics to record."""
        ...


class Trainer:
    """Every epoch is seeded by its number, so a resumed run ends where an unbroken one would."""

    def __init__(self, run: Run, task: Task, model: nn.Module) -> None:
        self._run, self._task, self._model = run, task, model
        self._settings = settings = run.recipe.training
        self._averaged = copy.deepcopy(model).eval().requires_grad_(False)
        matrices = [p for p in model.parameters() if p.dim() > 1]
        vectors = [p for p in model.parameters() if p.dim() <= 1]
        self._optimizer = torch.optim.AdamW(
            [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}],
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self._history: list[dict[str, float]] = []
        if run.has(LAST):
            self._restore()

    def fit(self) -> dict[str, float]:
        """Train to the last epoch, and return the row of `metrics.jsonl` for the best one."""
        epochs, steps = self._settings.epochs, self._task.steps_per_epoch
        columns = (*Progress.get_default_columns(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True)) as progress:
            done = len(self._history)
            bar = progress.add_task("training", total=epochs * steps, completed=done * steps)
            for epoch in range(done + 1, epochs + 1):
                began, total = time.process_time(), 0.0
                for loss in self._train_epoch(epoch):
                    total += loss
                    progress.advance(bar)
                score, metrics = self._task.validate(self._averaged)
                row = {"epoch": epoch, "loss": round(total / steps, 6), "score": score} | metrics
                self._history.append(row | {"cpu_seconds": round(time.process_time() - began, 1)})
                self._save()
                progress.console.print(
                    f"epoch {epoch}/{epochs}  loss {row['loss']:.4f}  validation {score:.2f}"
                )
        self._run.save_history(self._history)
        return self._best()

    def _train_epoch(self, epoch: int) -> Iterator[float]:
        random = Random(f"{self._settings.seed}/{epoch}")
        torch.manual_seed(random.getrandbits(63))
        self._model.train()
        first = (epoch - 1) * self._task.steps_per_epoch + 1
        for step, batch in enumerate(self._task.batches(random), first):
            loss = self._task.loss(self._model, batch)
            self._optimizer.zero_grad()
            loss.backward()
            gradient = nn.utils.clip_grad_norm_(self._model.parameters(), _CLIP)
            if not math.isfinite(loss.item() + gradient.item()):
                raise ValueError(
                    f"training diverged in epoch {epoch}: try a lower training.learning_rate. "
                    f"Any earlier checkpoint in {self._run.folder} is kept"
                )
            for group in self._optimizer.param_groups:
                group["lr"] = self._learning_rate(step)
            self._optimizer.step()
            self._average(step)
            yield loss.item()

    def _learning_rate(self, step: int) -> float:
        done = (step - 0.5) / (self._settings.epochs * self._task.steps_per_epoch)
        factor = min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        return self._settings.learning_rate * factor

    def _average(self, step: int) -> None:
        """Validation and export use a moving average of the weights, short at first."""
        share = 1 - min(self._settings.averaging, step / (step + 9))
        pairs = zip(self._averaged.state_dict().values(), self._model.state_dict().values(), strict=True)
        for averaged, current in pairs:
            averaged.lerp_(current, share)

    def _best(self) -> dict[str, float]:
        """Of equal epochs the latest, which has settled most."""
        return max(reversed(self._history), key=lambda row: row["score"])

    def _save(self) -> None:
        if self._best() is self._history[-1]:
            self._run.save(BEST, self._averaged.state_dict(), self._history[-1])
        parts = {"model": self._model.state_dict(), "averaged": self._averaged.state_dict()}
        parts |= {str(number): part for number, part in self._optimizer.state_dict()["state"].items()}
        tensors = {f"{name}/{key}": t for name, part in parts.items() for key, t in part.items()}
        self._run.save(LAST, tensors, self._history)
        self._run.save_history(self._history)

    def _restore(self) -> None:
        tensors, self._history = self._run.load(LAST)
        parts: dict[str, dict[str, Tensor]] = {}
        for path, tensor in tensors.items():
            name, key = path.split("/")
            parts.setdefault(name, {})[key] = tensor
        self._model.load_state_dict(parts.pop("model"))
        self._averaged.load_state_dict(parts.pop("averaged"))
        state = {int(number): part for number, part in parts.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
