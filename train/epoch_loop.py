"""The one training loop, which keeps the epoch that does best on validation."""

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

from ..base.errors import InputError, ModelError
from .graph_tasks.metrics import LOWER_IS_BETTER
from .run_folder import BEST, LAST, Run
from .schedule import Schedule

Row = dict[str, float]
_SAVE_INTERVAL = 5.0  # Seconds. An epoch can be quicker than writing its checkpoint.


class Task(Protocol):
    """The data, the loss and the measures of one kind of problem."""

    steps_per_epoch: int
    metric: str  # The measure that chooses the checkpoint, unless the recipe names another.
    facts: dict[str, Any]

    def prepare(self, model: nn.Module) -> None: ...

    def batches(self, random: Random) -> Iterator[Any]: ...

    def loss(self, model: nn.Module, batch: Any) -> Tensor: ...

    def validate(self, model: nn.Module) -> Row: ...


class Trainer:
    """Every epoch is seeded by its number, so a resumed run ends where an unbroken one would."""

    def __init__(self, run: Run, task: Task, model: nn.Module) -> None:
        self._run, self._task, self._model = run, task, model
        self._settings = settings = run.recipe.training
        self.metric = settings.metric or task.metric
        self._averaged = copy.deepcopy(model).eval().requires_grad_(False)
        if settings.metric and self.metric not in (known := task.validate(self._averaged)):
            raise InputError(f"training.metric is {self.metric!r}, not one of {', '.join(known)}")
        matrices = [p for p in model.parameters() if p.dim() > 1]
        vectors = [p for p in model.parameters() if p.dim() <= 1]
        self._optimizer = torch.optim.Adam(
            [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}],
            weight_decay=settings.weight_decay,
            decoupled_weight_decay=settings.optimizer == "adamw",
            fused=True,
        )
        self.history: list[Row] = []
        if run.has(LAST):
            self._restore()

    def fit(self) -> Row:
        """Train to the end, and return the row of `metrics.jsonl` for the best epoch."""
        epochs, steps = self._settings.epochs, self._task.steps_per_epoch
        columns = (*Progress.get_default_columns(), TimeElapsedColumn())
        saved = -math.inf
        with Progress(*columns, console=Console(stderr=True)) as progress:
            bar = progress.add_task("", total=epochs * steps, completed=len(self.history) * steps)
            while not (schedule := Schedule(self._settings, steps, self._scores())).finished:
                epoch, began, total = len(self.history) + 1, time.process_time(), 0.0
                for loss in self._train_epoch(epoch, schedule):
                    total += loss
                    progress.advance(bar)
                metrics = self._task.validate(self._averaged)
                self._check_finite(metrics[self.metric], epoch)
                seconds = round(time.process_time() - began, 3)
                row = {"epoch": epoch, "train_loss": round(total / steps, 6)} | metrics
                self.history.append(row | {"cpu_seconds": seconds})
                if self._best() is self.history[-1]:
                    self._run.save(BEST, self._averaged.state_dict(), row)
                status = f"epoch {epoch}/{epochs}  validation {self.metric} {row[self.metric]:.4g}"
                progress.update(bar, description=status)
                if time.monotonic() - saved > _SAVE_INTERVAL:
                    self._save()
                    saved = time.monotonic()
                    if not progress.console.is_terminal:
                        progress.console.print(status)
        self._save()
        return self._best()

    def _train_epoch(self, epoch: int, schedule: Schedule) -> Iterator[float]:
        random = Random(f"{self._settings.seed}/{epoch}")
        torch.manual_seed(random.getrandbits(63))
        self._model.train()
        first = (epoch - 1) * self._task.steps_per_epoch + 1
        for step, batch in enumerate(self._task.batches(random), first):
            loss = self._task.loss(self._model, batch)
            self._optimizer.zero_grad()
            loss.backward()
            limit = self._settings.clip or math.inf
            gradient = nn.utils.clip_grad_norm_(self._model.parameters(), limit, foreach=True)
            self._check_finite(loss.item() + gradient.item(), epoch)
            for group in self._optimizer.param_groups:
                group["lr"] = schedule.learning_rate(step)
            self._optimizer.step()
            if self._settings.averaging:  # A moving average of the weights, short at first.
                self._average(1 - min(self._settings.averaging, step / (step + 9)))
            yield loss.item()
        if not self._settings.averaging:
            self._averaged.load_state_dict(self._model.state_dict())

    def _check_finite(self, value: float, epoch: int) -> None:
        if not math.isfinite(value):
            self._run.save_history(self.history)
            kept = f"the best checkpoint so far is kept in {self._run.folder}"
            raise ModelError(
                f"the loss is {value} in epoch {epoch}: try a lower training.learning_rate"
                + (f"; {kept}" if self._run.has(BEST) else "")
            )

    def _average(self, share: float) -> None:
        current = self._model.state_dict()
        for name, averaged in self._averaged.state_dict().items():
            averaged.lerp_(current[name], share)

    def _scores(self) -> list[float]:
        sign = -1 if self.metric in LOWER_IS_BETTER else 1
        return [sign * row[self.metric] for row in self.history]

    def _best(self) -> Row:
        """Of equal epochs the latest, which has settled most."""
        return self.history[max((score, at) for at, score in enumerate(self._scores()))[1]]

    def _save(self) -> None:
        parts = {"model": self._model.state_dict(), "averaged": self._averaged.state_dict()}
        parts |= {
            str(number): part for number, part in self._optimizer.state_dict()["state"].items()
        }
        tensors = {f"{name}/{key}": t for name, part in parts.items() for key, t in part.items()}
        self._run.save(LAST, tensors, self.history)
        self._run.save_history(self.history)

    def _restore(self) -> None:
        tensors, self.history = self._run.load(LAST)
        parts: dict[str, dict[str, Tensor]] = {}
        for path, tensor in tensors.items():
            name, key = path.split("/")
            parts.setdefault(name, {})[key] = tensor
        self._model.load_state_dict(parts.pop("model"))
        self._averaged.load_state_dict(parts.pop("averaged"))
        state = {int(number): part for number, part in parts.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
