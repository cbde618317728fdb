"""CORD-r: Indonesian receipts as OCR text, in `train.jsonl.gz`, `val.jsonl.gz` and `test.jsonl.gz`.

Its labels are entities, each a list of characters. A sum's entity includes its caption, and the
entities of one item are not grouped, so rows are rebuilt here. Company, address and date were
blanked out of the pictures.
"""

import gzip
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ....base.errors import InputError
from ....base.json_text import parse_json
from ....receipts.decoding.numbers import number_spans
from ....receipts.document import Box, Document
from .examples import Example, Row

_FIELDS = {
    "total.total_price": "total",
    "sub_total.subtotal_price": "subtotal",
    "sub_total.tax_price": "tax",
    "sub_total.service_price": "tip",
    "sub_total.discount_price": "discount",
}
_UNLABELLED = frozenset({"company", "address", "date", "number", "due_date"})
# The labels of each column, for a dish and for an extra that comes with it.
_COLUMNS = {
    "description": ("menu.nm", "menu.sub.nm"),
    "quantity": ("menu.cnt", "menu.sub.cnt"),
    "unit_price": ("menu.unitprice", "menu.sub.unitprice"),
    "amount": ("menu.price", "menu.sub.price"),
}


class _Entity(NamedTuple):
    middle: float  # Its height on the page.
    text: str


def load_split(root: Path, split: str) -> list[Example]:
    """Return the receipts of one published split."""
    path = root / f"{split}.jsonl.gz"
    try:
        return [
            _example(parse_json(line)) for line in gzip.decompress(path.read_bytes()).splitlines()
        ]
    except (OSError, EOFError, InputError, LookupError, TypeError) as error:
        raise InputError(f"{path}: cannot be read as CORD-r ({error})") from None


def _example(record: dict[str, Any]) -> Example:
    boxes = tuple(Box(segment["text"], tuple(segment["box"])) for segment in record["document"])
    entities = _entities(record)
    answers, unlabelled = {}, set(_UNLABELLED)
    for label, name in _FIELDS.items():
        numbers = [_last_number(entity.text) for entity in entities[label]]
        if len(numbers) == 1 and numbers[0]:
            answers[name] = numbers[0].strip("-") if name == "discount" else numbers[0]
        elif numbers or name == "total" or (name == "discount" and entities["menu.discountprice"]):
            unlabelled.add(name)
    tables = {"items": _items(entities)}
    return Example(str(record["uid"]), Document(boxes), answers, tables, frozenset(unlabelled))


def _entities(record: dict[str, Any]) -> dict[str, list[_Entity]]:
    """Return the entities of each label, from the top of the page down."""
    characters = {
        character["id"]: (segment["id"], character)
        for segment in record["document"]
        for character in segment["words"]
    }
    entities = defaultdict(list)
    for entity in record["label_entities"]:
        if own := [characters[number] for number in entity["word_idx"]]:
            pieces = groupby(own, key=lambda pair: pair[0])
            text = " ".join("".join(c["text"] for _, c in piece) for _, piece in pieces)
            middle = mean((c["box"][1] + c["box"][3]) / 2 for _, c in own)
            entities[entity["label"]].append(_Entity(middle, " ".join(text.split())))
    return defaultdict(list, {label: sorted(own) for label, own in entities.items()})


def _items(entities: dict[str, list[_Entity]]) -> list[Row]:
    """Give each amount the other cells that are nearest to it, and return the rows in order."""
    rows: list[tuple[float, Row]] = []
    for level in (0, 1):
        amounts = entities[_COLUMNS["amount"][level]]
        own: list[Row] = [{} for _ in amounts]
        for column, labels in _COLUMNS.items():
            cells = entities[labels[level]]
            # A squared distance keeps the cells in the order of the amounts.
            offsets = np.subtract.outer([a.middle for a in amounts], [c.middle for c in cells])
            for row, cell in zip(*linear_sum_assignment(offsets**2), strict=True):
                text = cells[cell].text
                if text := text if column == "description" else _last_number(text):
                    own[row][column] = text
        rows += [(amount.middle, row) for amount, row in zip(amounts, own, strict=True)]
    priced = [pair for pair in rows if pair[1].get("amount", "").strip("0.,")]
    return [row for _, row in sorted(priced, key=lambda pair: pair[0])]


def _last_number(text: str) -> str:
    spans = list(number_spans(text))
    return text[slice(*spans[-1])] if spans else ""
