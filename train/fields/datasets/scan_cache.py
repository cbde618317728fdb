"""Reads training documents, and keeps what OCR made of each scan for the next run."""

import hashlib
from dataclasses import astuple
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ....base.errors import InputError
from ....base.json_text import parse_json, to_json
from ....graphs.readers import display_name
from ....receipts.document import Box, Document
from ....receipts.readers.files import parse_file, read_bytes
from ....receipts.readers.signatures import scan_kind

_SETTINGS_VERSION = 2  # Raise it whenever our OCR would read a scan differently.


def read_cached(path: Path) -> Document:
    """Read a document. A scan goes through OCR only if its result is not in the user's cache."""
    data, name = read_bytes(path), display_name(path)
    if not scan_kind(data):
        return parse_file(data, name)
    folder = user_cache_path("gnnserve") / f"ocr-{version('rapidocr')}-{_SETTINGS_VERSION}"
    cache_file = folder / f"{hashlib.sha256(data).hexdigest()}.json"
    try:
        rows = parse_json(cache_file.read_bytes())
    except (OSError, InputError):  # Not there yet, or cut short.
        document = parse_file(data, name, _ocr)
        folder.mkdir(parents=True, exist_ok=True)
        cache_file.write_bytes(to_json([astuple(box) for box in document.boxes]))
        return document
    boxes = tuple(
        Box(text, tuple(corners), page, tuple(upright), doubt)
        for text, corners, page, upright, doubt in rows
    )
    return Document(boxes, name)


@cache
def _ocr() -> Any:
    import torch

    from ....receipts.readers.ocr import Ocr

    return Ocr(torch.get_num_threads())
