"""Reads graphs from JSON and JSON Lines, as our graph records or as NetworkX's node-link data."""

import codecs
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from itertools import count
from typing import Any, BinaryIO

from ...base.errors import InputError, TooLargeError
from ...base.json_text import parse_json
from ...base.memory import available_bytes, reservable_bytes
from ..conversion import from_node_link
from ..records import Record
from ..schema import Schema
from .keys import top_level_keys

MAX_BYTES = 2**30  # In one line, or in one JSON file.
_READ_BYTES = 2**24  # Text shorter than this is parsed with no look at the free memory.
_ADVICE = "use Parquet or .npz"

# The memory that parsing takes: orjson's own tree, the Python objects, and then NumPy's arrays.
_BYTES_PER_VALUE, _BYTES_PER_LIST, _BYTES_PER_OBJECT = 64, 112, 256
_RESERVED_PER_CHARACTER = 12  # orjson reserves this for its tree, and touches only what it needs.

ByteStream = BinaryIO | BufferedIOBase


def read_json_lines(
    file: ByteStream, name: str, schema: Schema | None, line_numbers: Iterable[int] | None = None
) -> Iterator[Record]:
    """Yield a record for each line that is not blank, until `file` or `line_numbers` ends."""
    input_keys = top_level_keys(schema)
    for number in count(1) if line_numbers is None else line_numbers:
        line = file.readline(MAX_BYTES + 1)
        if not line:
            return
        if len(line) > MAX_BYTES and not line.endswith(b"\n"):
            skip_rest_of_line(file)
        text = line.removeprefix(codecs.BOM_UTF8)
        if len(line) <= MAX_BYTES and (not text or text.isspace()):
            continue
        place = f"{name}:{number}"
        try:
            _check_size(line, "the line")
            record = _to_record(place, parse_json(text), schema, input_keys)
        except InputError as error:
            record = Record.failed(place, error)
        yield record


def read_json(file: ByteStream, name: str, schema: Schema | None) -> Iterator[Record]:
    """Yield the records of a graph, a list of graphs, or `{"graphs": [...]}`, numbered from 1."""
    text = bytearray()
    # `read(n)` allocates n bytes however short the file is, so it is read in parts.
    while len(text) <= MAX_BYTES and (part := file.read(_READ_BYTES)):
        text += part
    text = bytes(text)
    _check_size(text, "the file")
    try:
        value = parse_json(text)
    except InputError as error:
        if "after document" in str(error):
            raise InputError(f"{error}; name JSON Lines .jsonl") from None
        raise
    input_keys = top_level_keys(schema)
    if isinstance(value, dict) and "graphs" not in input_keys:
        value = value.get("graphs", value)
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        yield _to_record(f"{name}:{number}", item, schema, input_keys)


def skip_rest_of_line(file: ByteStream) -> int:
    """Read past the next line break without keeping the text. Return the number of bytes read."""
    skipped = 0
    while part := file.readline(_READ_BYTES):
        skipped += len(part)
        if part.endswith(b"\n"):
            break
    return skipped


def _check_size(text: bytes, subject: str) -> None:
    """Refuse text past the limit, or whose values cannot fit: then orjson ends the process."""
    if len(text) > MAX_BYTES:
        limit = f"{MAX_BYTES >> 30} GB of JSON at a time"
        raise TooLargeError(f"{subject} is past the limit of {limit}; {_ADVICE}")
    if len(text) < _READ_BYTES:
        return
    needed = len(text) + _BYTES_PER_VALUE * text.count(b",")
    needed += _BYTES_PER_LIST * text.count(b"[") + _BYTES_PER_OBJECT * text.count(b"{")
    reserved = needed + _RESERVED_PER_CHARACTER * len(text)
    for size, free in ((needed, available_bytes()), (reserved, reservable_bytes())):
        if size > free:
            raise TooLargeError(
                f"{subject} needs about {size / 2**30:.1f} GB of memory to parse, "
                f"but {free / 2**30:.1f} GB are free; {_ADVICE}"
            )


def _to_record(place: str, value: Any, schema: Schema | None, input_keys: set[str]) -> Record:
    is_node_link = (
        isinstance(value, dict)
        and "nodes" in value
        and "edge_index" not in value
        and input_keys.isdisjoint(value)  # A model may have an input named `nodes`.
    )
    return from_node_link(place, value, schema) if is_node_link else Record.of(place, value)
