"""Chooses the text of every field and of every table's cell, from a model's outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from numpy.typing import NDArray

from ..encoding.layout import Layout
from .blocks import within_block
from .cells import find_cells
from .choice import Choice, find_candidates
from .numbers import with_sign
from .rows import Row, group_rows
from .sums import SUMS, settle_sums
from .values import Kind


@dataclass(frozen=True, slots=True)
class Reading:
    """Where in a layout's text each field and each cell is. Only some models read tables."""

    choices: dict[str, Choice | None]
    tables: dict[str, list[Row]] = field(default_factory=dict)
    balanced: bool | None = None


def choose_reading(
    layout: Layout, edge_index: NDArray, outputs: Mapping[str, NDArray], kinds: Mapping[str, Kind]
) -> Reading:
    """Return the best reading, given the outputs of a `FieldTagger` by name."""
    reads_tables = "cells" in outputs
    candidates = find_candidates(layout, outputs["output"], kinds, pools_dates=reads_tables)
    choices = {name: own.best for name, own in candidates.items()}
    if not reads_tables:
        return Reading(choices)
    for name, choice in choices.items():
        if choice and kinds[name] == "text":
            choices[name] = within_block(layout, choice)
    tables = group_rows(find_cells(layout, outputs["cells"]), edge_index, outputs["links"])
    of_sums = {name: candidates[name] for name in SUMS if kinds.get(name) == "amount"}
    # In brackets, a tax is more often an aside than a refund.
    for name in of_sums.keys() & {"total", "subtotal"}:
        signed = [_with_sign(layout, choice) for choice in of_sums[name].choices]
        of_sums[name] = replace(of_sums[name], choices=signed)
    sums = settle_sums(layout, of_sums, tables)
    return Reading(choices | sums.choices, sums.tables, sums.balanced)


def _with_sign(layout: Layout, choice: Choice) -> Choice:
    start, stop = with_sign(layout.text, choice.start, choice.stop)
    return replace(choice, start=start, stop=stop)
