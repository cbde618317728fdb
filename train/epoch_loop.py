"""The loop over epochs and steps, which every task shares."""

import copy
import math
import time
from collections.abc import Callable
from random import Random
from typing import Any

import torch
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from torch import Tensor, nn

from ..base.errors import InputError, ModelError
from ..model_zoo.fused import fused_steps
from .processes import Processes
from .recipe import Training
from .run_folder import BEST, LAST, Run
from .schedule import Schedule
from .task import LOWER_IS_BETTER, Metrics, TrainingData

# An epoch can be quicker than writing its checkpoint, so not every epoch is saved.
_SAVE_INTERVAL_SECONDS = 5.0


class _Loss(nn.Module):
    """The model and its loss as one module, as DistributedDataParallel sees only `forward`."""

    def __init__(self, model: nn.Module, data: TrainingData, processes: Processes) -> None:
        super().__init__()
        self.model, self.data, self.processes = model, data, processes

    def forward(self, batch: Any) -> Tensor:
        return self.data.loss(self.model, batch, self.processes)


class EpochLoop:
    """Trains a model, and keeps the weights of the epoch that does best on validation.

    Each epoch is seeded by its number, so a resumed run ends where an unbroken one would.
    Several processes all draw the same batches, and each works on its share of every batch. They
    end each epoch in the same state, so the first one's checkpoint serves for all.

    Attributes:
        metric: The name of the validation metric that chooses the best epoch.
        history: For each finished epoch, its training loss and its validation metrics.
    """

    def __init__(
        self, run: Run, data: TrainingData, model: nn.Module, processes: Processes
    ) -> None:
        self._run = run
        self._processes = processes
        self._data = data
        self._model = model
        self._settings = run.recipe.training
        if not self._has_checkpoint():
            data.initialise(model)
        # This copy is what is validated and saved. Without averaging it equals the model.
        self._averaged = copy.deepcopy(model).eval().requires_grad_(False)
        self._best_weights: dict[str, Tensor] = {}
        self._optimizer = _make_optimizer(model, self._settings)
        self.history: list[Metrics] = []
        self.metric = self._choose_metric()

    def fit(self) -> Metrics:
        """Train to the end, and return the best epoch's entry of `history`.

        The first process must have claimed the run.
        """
        if self._has_checkpoint():
            self._restore()
        # This must be freed before the process group is. As the group's last owner, it would
        # hold the GIL while it waits for gloo's threads, which may need the GIL to end.
        loss_of = self._processes.averaging_gradients(
            _Loss(self._model, self._data, self._processes)
        )
        epochs, steps = self._settings.epochs, self._data.steps_per_epoch
        columns = (*Progress.get_default_columns(), TimeElapsedColumn())
        last_saved = -math.inf
        console = Console(stderr=True, quiet=not self._processes.is_first)
        with Progress(*columns, console=console) as progress:
            bar = progress.add_task("", total=epochs * steps, completed=len(self.history) * steps)
            while not self._schedule().finished:
                self._run_epoch(loss_of, after_step=lambda: progress.advance(bar))
                score = self.history[-1][self.metric]
                status = f"epoch {len(self.history)}/{epochs}  validation {self.metric} {score:.4g}"
                progress.update(bar, description=status)
                if time.monotonic() - last_saved > _SAVE_INTERVAL_SECONDS:
                    self._save_last()
                    last_saved = time.monotonic()
                    if not progress.console.is_terminal:
                        progress.console.print(status)
        self._save_last()
        return self._best_epoch()

    def _has_checkpoint(self) -> bool:
        return self._processes.on_first(lambda: self._run.has(LAST))

    def _choose_metric(self) -> str:
        metric = self._settings.metric
        if metric is None:
            return self._data.default_metric
        known = self._data.validate(self._averaged, self._processes)
        if metric in known:
            return metric
        for name in known:
            if name.casefold() == metric.casefold():
                return name
        raise InputError(f"training.metric is {metric!r}, not one of {', '.join(known)}")

    def _run_epoch(self, loss_of: nn.Module, after_step: Callable[[], None]) -> None:
        """Train for one epoch, validate, and add the result to `history`."""
        epoch = len(self.history) + 1
        started = time.process_time()
        train_loss = self._train_epoch(epoch, loss_of, after_step)
        metrics = self._data.validate(self._averaged, self._processes)
        self._check_finite(sum(metrics.values()))
        row = {"epoch": epoch, "train_loss": round(train_loss, 6), **metrics}
        row["cpu_seconds"] = round(self._processes.total(time.process_time() - started), 3)
        self.history.append(row)
        if self._best_epoch() is row:
            self._best_weights = copy.deepcopy(self._averaged.state_dict())
            self._save_best()

    def _train_epoch(self, epoch: int, loss_of: nn.Module, after_step: Callable[[], None]) -> float:
        """Take one epoch's steps, and return their mean loss."""
        random = Random(f"{self._settings.seed}/{epoch}")
        # Processes draw the same numbers, unless dropout calls for each to have its own.
        offset = self._processes.rank if self._run.recipe.model.dropout else 0
        torch.manual_seed(random.getrandbits(63) + offset)
        self._model.train()
        schedule = self._schedule()
        first_step = (epoch - 1) * self._data.steps_per_epoch + 1
        total_loss = 0.0
        for step, batch in enumerate(self._data.batches(random), first_step):
            with fused_steps():
                own_loss = loss_of(batch)
            self._optimizer.zero_grad()
            # The processes' parts of the loss add up, but their gradients are averaged.
            (own_loss * self._processes.count).backward()
            loss = self._processes.total(own_loss.item())
            max_norm = self._settings.clip or math.inf
            norm = nn.utils.clip_grad_norm_(self._model.parameters(), max_norm, foreach=True)
            self._check_finite(loss + norm.item())
            for group in self._optimizer.param_groups:
                group["lr"] = schedule.learning_rate(step)
            self._optimizer.step()
            if self._settings.averaging:
                self._update_average(step)
            total_loss += loss
            after_step()
        if not self._settings.averaging:
            self._averaged.load_state_dict(self._model.state_dict())
        # Batch-wise norm has kept other running statistics in each process.
        self._processes.copy_from_first([*self._model.buffers(), *self._averaged.buffers()])
        return total_loss / self._data.steps_per_epoch

    def _update_average(self, step: int) -> None:
        """Update the moving average of the weights. In the first steps it forgets faster."""
        decay = min(self._settings.averaging, step / (step + 9))
        current = self._model.state_dict()
        for name, averaged in self._averaged.state_dict().items():
            averaged.lerp_(current[name], 1 - decay)

    def _check_finite(self, value: float) -> None:
        if math.isfinite(value):
            return
        self._processes.on_first(lambda: self._run.save_history(self.history))
        epoch = len(self.history) + 1
        message = f"the loss is {value} in epoch {epoch}: try a lower training.learning_rate"
        if self._run.has(BEST):
            message += f"; the best checkpoint so far is kept in {self._run.folder}"
        raise ModelError(message)

    def _scores(self) -> list[float]:
        """Return each epoch's validation score, signed so that higher is better."""
        sign = -1 if self.metric in LOWER_IS_BETTER else 1
        return [sign * row[self.metric] for row in self.history]

    def _schedule(self) -> Schedule:
        return Schedule(self._settings, self._data.steps_per_epoch, self._scores())

    def _best_epoch(self) -> Metrics:
        """Return the best entry of `history`: of equal ones the latest, which has settled most."""
        scores = self._scores()
        return self.history[max(reversed(range(len(scores))), key=scores.__getitem__)]

    def _save_best(self) -> None:
        if not self._processes.is_first:
            return
        notes = {name: value for name, value in self._best_epoch().items() if name != "cpu_seconds"}
        self._run.save(BEST, self._best_weights, notes)

    def _save_last(self) -> None:
        """Save all that resuming needs in one file, under names such as `model/head.0.bias`."""
        if not self._processes.is_first:
            return
        groups = {
            "model": self._model.state_dict(),
            "averaged": self._averaged.state_dict(),
            "best": self._best_weights,
        }
        for parameter_number, state in self._optimizer.state_dict()["state"].items():
            groups[str(parameter_number)] = state
        tensors = {
            f"{group}/{name}": tensor
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        self._run.save(LAST, tensors, self.history)
        self._run.save_history(self.history)

    def _restore(self) -> None:
        """Go back to the epoch that `_save_last` saved."""
        tensors, self.history = self._processes.on_first(lambda: self._run.load(LAST))
        groups: dict[str, dict[str, Tensor]] = {}
        for path, tensor in tensors.items():
            group, name = path.split("/")
            groups.setdefault(group, {})[name] = tensor
        self._model.load_state_dict(groups.pop("model"))
        self._averaged.load_state_dict(groups.pop("averaged"))
        if "best" in groups:
            # `BEST` may be from a later epoch, which the resumed run need not reach again.
            self._best_weights = groups.pop("best")
            self._save_best()
        else:  # Format 1.
            self._best_weights, _ = self._processes.on_first(lambda: self._run.load(BEST))
        state = {int(parameter_number): state for parameter_number, state in groups.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})


def _make_optimizer(model: nn.Module, settings: Training) -> torch.optim.Optimizer:
    """Return Adam or AdamW, with weight decay on the matrices only."""
    matrices = [parameter for parameter in model.parameters() if parameter.dim() > 1]
    vectors = [parameter for parameter in model.parameters() if parameter.dim() <= 1]
    return torch.optim.Adam(
        [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}],
        weight_decay=settings.weight_decay,
        decoupled_weight_decay=settings.optimizer == "adamw",
        fused=True,
    )
