"""Chooses the text of every field and of every table's cell, from a model's outputs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from numpy.typing import NDArray

from ..encoding.layout import Layout
from .blocks import company_of_address, within_block
from .cells import Cell, find_cells
from .choice import Candidates, Choice, find_candidates
from .rows import Row, group_rows
from .sums import SUMS, settle_sums, value_of
from .values import Kind
from .whole_amounts import whole_amount

# A model with these fields reads receipts. A user's own may read documents that have no price.
_RECEIPT_MODEL_FIELDS = {"company", "date", "total", "subtotal"}
_PRICE = re.compile(r"\d[.,]\d\d(?![.,]?\d)|[$€£¥₹]")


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
    if "company" in candidates and (address := choices.get("address")):
        choices["company"] = company_of_address(layout, candidates["company"], address)
    for name, choice in choices.items():
        if choice and kinds[name] == "text":
            choices[name] = within_block(layout, choice)
    of_sums = {name: candidates[name] for name in SUMS if kinds.get(name) == "amount"}
    cells = find_cells(layout, outputs["cells"])
    of_sums, cells = _with_whole_amounts(layout, of_sums, cells)
    sums = settle_sums(layout, of_sums, group_rows(cells, edge_index, outputs["links"]))
    has_sum = any(sums.choices.values()) or any(sums.tables.values())
    # A letter or a form has a heading and a date too.
    if kinds.keys() >= _RECEIPT_MODEL_FIELDS and not has_sum and not _PRICE.search(layout.text):
        return Reading(dict.fromkeys(kinds), sums.tables)
    return Reading(choices | sums.choices, sums.tables, sums.balanced)


def _with_whole_amounts(
    layout: Layout, sums: Mapping[str, Candidates], cells: list[Cell]
) -> tuple[dict[str, Candidates], list[Cell]]:
    """Widen each amount over its sign. A tax in brackets is an aside, unless it is refunded."""
    total = sums["total"].best if "total" in sums else None
    value = total and value_of(layout, "total", whole_amount(layout, total))
    is_refund = value is not None and value < 0

    def widened(name: str, choice: Choice) -> Choice:
        return whole_amount(layout, choice, is_refund or name in ("total", "subtotal", "items"))

    widened_sums = {
        name: replace(own, choices=[widened(name, choice) for choice in own.choices])
        for name, own in sums.items()
    }
    widened_cells = [
        replace(cell, choice=widened(cell.table, cell.choice)) if cell.column == "amount" else cell
        for cell in cells
    ]
    return widened_sums, widened_cells
