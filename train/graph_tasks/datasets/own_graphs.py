"""How a user's own graphs are divided into splits, whether they are in files or in memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TypeVar

from ....base.errors import InputError
from ....graphs import Schema
from ....graphs.graph import MASKS
from ....graphs.records import Record

T = TypeVar("T")

SPLIT_NAMES = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}


class NoSuchSplitError(InputError, FileNotFoundError):
    """The data has neither graphs nor a mask for a split."""


class OwnGraphs(ABC):
    """Graphs that come in parts named after the splits, or in one part that counts as `train`."""

    @abstractmethod
    def has_part(self, split: str) -> bool:
        """Return whether some of the graphs are named after `split`."""

    @abstractmethod
    def read_part(self, split: str, schema: Schema | None) -> Iterable[Record] | None:
        """Return the graphs of one part, or `None` if there is no such part."""

    @abstractmethod
    def _lacks(self, split: str) -> str:
        """Say that there is no part for `split`, for an error message."""

    def load(self, split: str, share: float, schema: Schema | None) -> Sequence[Record]:
        """Return the first `share` of a split's graphs.

        A split with no part of its own is the training graphs that have its mask. Graphs with
        neither named parts nor masks can also be read, all together, as `test`.
        """
        part = self.read_part(split, schema)
        if part is not None:
            return first_share(list(part), share)
        training = self.read_part("train", schema)
        if training is None:
            raise InputError(self._lacks(split))
        records = list(training)
        # A record that could not be read is kept, so that its error is reported.
        mask = f"{split}_mask"
        masked = [r for r in records if not r.graph or getattr(r.graph, mask) is not None]
        if masked:
            return first_share(masked, share)
        if split == "test" and not self.has_part("train") and not have_masks(records):
            return first_share(records, share)
        raise NoSuchSplitError(f"{self._lacks(split)}, and no graph with a {mask}")


def have_masks(records: Iterable[Record]) -> bool:
    """Return whether any of the graphs has a mask for any split."""
    graphs = (record.graph for record in records if record.graph)
    return any(getattr(graph, mask) is not None for graph in graphs for mask in MASKS)


def first_share(items: Sequence[T], share: float) -> Sequence[T]:
    """Return the first `share` of the items, rounded up."""
    return items[: math.ceil(share * len(items))]
