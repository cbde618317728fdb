"""The processes that train one model together under `torchrun`, or the one that trains alone."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from ..base.errors import InputError, ModelError

T = TypeVar("T")
R = TypeVar("R")

# The others wait for the first process while it reads the data, which may mean hours of OCR.
_MAX_WAIT = timedelta(hours=12)


@dataclass(frozen=True)
class Processes:
    """This process, as number `rank` of `count`.

    Apart from `share`, each method waits for the others, so all must call them in the same order.
    """

    rank: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        """Whether this is the process that reads and writes the run folder, and that reports."""
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """Return the items that this process works on."""
        return items[self.rank :: self.count]

    def gather(self, value: T) -> list[T]:
        """Return each process's `value`, in the order of their ranks."""
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values

    def map(self, work: Callable[[Sequence[T]], list[R]], items: Sequence[T]) -> list[R]:
        """Give each process's share of the items to `work`, and return all results in order."""
        parts = self.gather(work(self.share(items)))
        return [parts[index % self.count][index // self.count] for index in range(len(items))]

    def total(self, value: float) -> float:
        """Return the sum of `value` over the processes."""
        if self.count == 1:
            return value
        tensor = torch.tensor(value, dtype=torch.float64)
        distributed.all_reduce(tensor)
        return tensor.item()

    def on_first(self, work: Callable[[], T]) -> T:
        """Call `work` in the first process alone. Every process gets its result, or its error."""
        if self.count == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.is_first:
            try:
                outcome[0] = work()
            except (InputError, ModelError, OSError) as error:
                outcome[1] = error
        distributed.broadcast_object_list(outcome, src=0)
        result, error = outcome
        if error is not None:
            raise error
        return result

    def first_then_others(self, work: Callable[[], T]) -> T:
        """Return this process's own result of `work`, which the first process finishes first."""
        results = []
        self.on_first(lambda: results.append(work()))
        return results[0] if self.is_first else work()

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite the tensors with those of the first process."""
        if self.count > 1:
            for tensor in tensors:
                distributed.broadcast(tensor, src=0)

    def averaging_gradients(self, module: nn.Module) -> nn.Module:
        """Return `module` such that a backward pass gives the mean of all processes' gradients."""
        if self.count == 1:
            return module
        # The edge states that the last GatedGCN layer makes are never read, for example.
        return DistributedDataParallel(module, find_unused_parameters=True)


ALONE = Processes()


@contextmanager
def joined_processes(device: torch.device) -> Iterator[Processes]:
    """Join the other processes of `torchrun`, or of a process group that the caller has made."""
    with ExitStack() as stack:
        if not distributed.is_initialized():
            if not distributed.is_torchelastic_launched():
                yield ALONE
                return
            _start_group(device)
            stack.callback(distributed.destroy_process_group)
        processes = Processes(distributed.get_rank(), distributed.get_world_size())
        if not processes.is_first:  # It would say all that the first one says.
            log = logging.getLogger("gnnserve")
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
        try:
            yield processes
        except RuntimeError as error:
            # gloo raises plain RuntimeErrors, which name its source file.
            if not isinstance(error, distributed.DistError) and "gloo" not in str(error).lower():
                raise
            raise ModelError(
                f"process {processes.rank} has lost contact with another: start all of them "
                f"again with --resume ({str(error).splitlines()[0]:.200})"
            ) from None


def _start_group(device: torch.device) -> None:
    backend = "gloo"
    if device.type == "cuda":
        local_rank, devices = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
        if local_rank >= devices:
            raise InputError(
                f"each process needs a GPU of its own, and this machine has {devices}: "
                "lower --nproc-per-node, or pass --device cpu"
            )
        torch.cuda.set_device(local_rank)
        backend = "cpu:gloo,cuda:nccl"
    distributed.init_process_group(backend, timeout=_MAX_WAIT)
