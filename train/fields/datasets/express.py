"""ExpressExpense's photos of US restaurant bills, with a redistributor's `answers.jsonl`.

Those answers are model-labelled and noisy, so only the bills whose sums hold are used.
"""

import math
from pathlib import Path
from typing import Any

from ....base.errors import InputError
from ....base.json_text import parse_json
from .examples import Example
from .scan_cache import read_cached

_TEXTS = ("company", "address", "date")
_AMOUNTS = ("subtotal", "tax", "tip", "total")
_UNLABELLED = frozenset({"number"})


def load_examples(root: Path) -> list[Example]:
    """Return the bills whose answers can be trusted."""
    path = root / "answers.jsonl"
    try:
        records = [parse_json(line) for line in path.read_bytes().splitlines() if line.strip()]
        return [_example(root, record) for record in records if _adds_up(record)]
    except (OSError, LookupError, TypeError) as error:
        raise InputError(f"{path}: cannot be read as ExpressExpense's answers ({error})") from None


def _adds_up(record: dict[str, Any]) -> bool:
    items = sum(item.get("amount") or 0 for item in record.get("items") or ())
    subtotal, tax, tip, total = (record.get(name) or 0 for name in _AMOUNTS)
    are_equal = [(items, subtotal or items), (items + tax + tip, total)]
    return total > 0 and all(math.isclose(one, other, abs_tol=0.011) for one, other in are_equal)


def _example(root: Path, record: dict[str, Any]) -> Example:
    answers = {name: record[name] for name in _TEXTS if record.get(name)}
    # These answers give 0 for an amount that is not printed.
    answers |= {name: f"{record[name]:.2f}" for name in _AMOUNTS if record.get(name)}
    items = [
        {column: str(cell) for column, cell in item.items() if cell}
        for item in record["items"]
        if item.get("amount")
    ]
    path = root / record["file"]
    tables = {"items": items, "discounts": []}
    return Example(str(path), read_cached(path), answers, tables, _UNLABELLED, record["currency"])
