"""Jens Walter's `my-receipts`: scans from 19 countries, as `YEAR/COUNTRY/.../NAME.pdf`.

The set has no labels of its own. Ours are in `my_receipts.jsonl`, and are model-labelled. Each
line is as in a user's `answers.jsonl`, with the receipt's `shop`, `currency` and `split`. No shop
is in two splits.
"""

from pathlib import Path

from ....base.errors import InputError
from ....base.json_text import parse_json
from .answer_rows import read_answers
from .examples import Example
from .scan_cache import read_cached

ANSWERS = Path(__file__).with_name("my_receipts.jsonl")


def load_split(root: Path, split: str) -> list[Example]:
    """Return the receipts of one split, each named by its path within `root`."""
    examples = []
    for line in ANSWERS.read_bytes().splitlines():
        record = parse_json(line)
        name, shop, currency, own_split = map(record.pop, ("file", "shop", "currency", "split"))
        if own_split != split:
            continue
        if not (root / name).is_file():
            raise InputError(f"{root}: {name} is missing, and it has answers")
        answers = read_answers(record)
        fields = {field: text for field, text in answers.fields.items() if text}
        document = read_cached(root / name)
        examples.append(
            Example(name, document, fields, answers.tables, answers.unlabelled, currency, shop)
        )
    return examples
