"""Reads `layouts.toml`, and sets its lines on a page."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from .draft import Draft
from .marked_text import Text, filled
from .typesetting import Placed, width_of

Layout = dict[str, Any]
Values = Mapping[str, str | Text]


@cache
def _layouts() -> dict[str, list[Layout]]:
    return tomllib.loads(Path(__file__).with_name("layouts.toml").read_text("utf-8"))


def draw_layout(draft: Draft, kind: str) -> Layout:
    """Return a random layout of a kind, such as "till_items"."""
    layouts = _layouts()[kind]
    shares = [
        layout.get("share", 1) * (4 if draft.wording.code in layout.get("common_in", ()) else 1)
        for layout in layouts
    ]
    return draft.random.choices(layouts, shares)[0]


def set_line(draft: Draft, template: str, values: Values) -> list[Placed]:
    """Return the cells of a line such as `L0 [name]|R100 [amount]`, with the values filled in."""
    cells = []
    for cell in template.split("|"):
        anchor, _, content = cell.partition(" ")
        text = filled(draft.wording.expand(content), values)
        start = int(anchor[1:]) * draft.page.width / 100
        cells.append(Placed(start - width_of(text) if anchor[0] == "R" else start, text))
    return cells


def print_line(draft: Draft, template: str, values: Values) -> None:
    """Print one line of a layout."""
    draft.page.place(set_line(draft, template, values))
